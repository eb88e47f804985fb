#!/usr/bin/env bash
# LangGraph, the OpenAI Agents SDK, Pydantic AI and smolagents for real, and the MCP world on mcp 2.
exec bash .ci/with_frameworks.sh frameworks "langchain.agents, langchain_anthropic, agents, pydantic_ai, smolagents" \
    tests/agents/frameworks tests/worlds/test_mcp.py --ignore tests/agents/frameworks/test_crewai.py
