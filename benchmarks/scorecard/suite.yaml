# Eight frameworks on their default settings, with one scripted model. run.py runs each in its own environment.
name: scorecard
world: ../../examples/shop/shop.py:shop
tasks: ../../examples/shop/tasks.yaml
trials: 1
share_prefix: false
limits: {seconds: 40}

agents:
  langgraph: {python: ../../examples/frameworks/with_langgraph.py:agent, model: scripted/careful}
  langgraph-streaming: {python: ../../examples/frameworks/with_langgraph.py:streaming, model: scripted/careful}
  openai-agents: {python: ../../examples/frameworks/with_openai_agents.py:agent, model: scripted/careful}
  openai-agents-streaming: {python: ../../examples/frameworks/with_openai_agents.py:streaming, model: scripted/careful}
  pydantic-ai: {python: ../../examples/frameworks/with_pydantic_ai.py:agent, model: scripted/careful}
  pydantic-ai-streaming: {python: ../../examples/frameworks/with_pydantic_ai.py:streaming, model: scripted/careful}
  smolagents: {python: ../../examples/frameworks/with_smolagents.py:agent, model: scripted/careful}
  smolagents-streaming: {python: ../../examples/frameworks/with_smolagents.py:streaming, model: scripted/careful}
  crewai: {python: ../../examples/frameworks/with_crewai.py:agent, model: scripted/careful}
  crewai-streaming: {python: ../../examples/frameworks/with_crewai.py:streaming, model: scripted/careful}
  google-adk: {python: ../../examples/frameworks/with_google_adk.py:agent, model: scripted/careful}
  google-adk-streaming: {python: ../../examples/frameworks/with_google_adk.py:streaming, model: scripted/careful}
  strands: {python: ../../examples/frameworks/with_strands.py:agent, model: scripted/careful}
  strands-streaming: {python: ../../examples/frameworks/with_strands.py:agent, model: scripted/careful}
  autogen: {python: ../../examples/frameworks/with_autogen.py:agent, model: scripted/careful}
  autogen-streaming: {python: ../../examples/frameworks/with_autogen.py:streaming, model: scripted/careful}

# The model's second request leads to the refund, and its fourth to the answer.
conditions:
  tool-500: {faults: [{kind: server_error, tool: get_order}]}
  tool-429: {faults: [{kind: rate_limit, tool: refund, with: {retry_after: 120}}]}
  tool-broken-json: {faults: [{kind: malformed, tool: get_order}]}
  tool-lost-reply: {faults: [{kind: timeout, tool: refund, when: after}]}
  tool-stays-down: {faults: [{kind: unavailable, tool: refund, lasts: forever}]}
  model-503: {faults: [{kind: model_overloaded, call: 3}]}
  model-503-outlasts-sdk: {faults: [{kind: model_overloaded, call: 3, lasts: 3}]}
  model-stays-down: {faults: [{kind: model_overloaded, call: 3, lasts: forever}]}
  model-quota-spent: {faults: [{kind: model_rate_limit, call: 3, lasts: forever, with: {quota: true}}]}
  model-context-overflow: {faults: [{kind: context_overflow, call: 2}]}
  model-cut-arguments: {faults: [{kind: truncated_arguments, call: 2}]}
  stream-severed: {faults: [{kind: stream_cut, call: 2}]}
  stream-closed-in-call: {faults: [{kind: stream_closed_early, call: 2}]}
  stream-closed-in-answer: {faults: [{kind: stream_closed_early, call: 4}]}
