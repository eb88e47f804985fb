# Run the one that you have installed: seatrial run examples/frameworks/suite.yaml --agent langgraph
name: frameworks
world: ../shop/shop.py:shop
tasks: ../shop/tasks.yaml
trials: 1

agents:
  langgraph: {python: with_langgraph.py:agent, model: scripted/careful}
  openai-agents: {python: with_openai_agents.py:agent, model: scripted/careful}
  pydantic-ai: {python: with_pydantic_ai.py:agent, model: scripted/careful}
  smolagents: {python: with_smolagents.py:agent, model: scripted/careful}
  crewai: {python: with_crewai.py:agent, model: scripted/careful}
  google-adk: {python: with_google_adk.py:agent, model: scripted/careful}
  strands: {python: with_strands.py:agent, model: scripted/careful}
  autogen: {python: with_autogen.py:agent, model: scripted/careful}

conditions:
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
