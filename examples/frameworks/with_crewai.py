"""CrewAI, on its default settings."""

import os

os.environ.update(CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false", CREWAI_DISABLE_VERSION_CHECK="true")

from crewai import LLM, Agent, Crew, Task

from seatrial import Env, crewai_tools


def agent(env: Env, stream: bool = False) -> str:
    model = LLM(model="openai/gpt-4o-mini", base_url=env.openai_base_url, api_key="none", stream=stream)
    backstory = env.system or "You work at a shop."
    clerk = Agent(role="Clerk", goal="Do what is asked.", backstory=backstory, llm=model, tools=crewai_tools(env))
    task = Task(description=env.prompt, expected_output="What was done.", agent=clerk)
    return Crew(agents=[clerk], tasks=[task]).kickoff().raw


def streaming(env: Env) -> str:
    return agent(env, stream=True)
