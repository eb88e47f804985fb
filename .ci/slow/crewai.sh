#!/usr/bin/env bash
# CrewAI for real, and the MCP world on mcp 1.
exec bash .ci/with_frameworks.sh crewai crewai tests/agents/frameworks/test_crewai.py tests/worlds/test_mcp.py
