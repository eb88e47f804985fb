#!/usr/bin/env bash
# Every framework but CrewAI for real, and the MCP world on mcp 2.
modules="langchain.agents, langchain_anthropic, agents, pydantic_ai, smolagents, google.adk, strands, autogen_agentchat"
exec bash .ci/with_frameworks.sh frameworks "$modules" \
    tests/agents/frameworks tests/worlds/test_mcp.py --ignore tests/agents/frameworks/test_crewai.py
