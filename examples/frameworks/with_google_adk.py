"""Google's Agent Development Kit, on its default settings, through its client for Chat Completions."""

from google.adk import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner

from seatrial import Env, google_adk_tools


async def agent(env: Env, stream: bool = False) -> str:
    model = OpenAILlm(model="any", base_url=env.openai_base_url, api_key="none")
    clerk = Agent(name="clerk", model=model, instruction=env.system or "", tools=google_adk_tools(env))
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    events = await InMemoryRunner(clerk).run_debug(env.prompt, run_config=config, quiet=True)
    last = events[-1].content
    return "".join(part.text or "" for part in last.parts or ()) if last else ""


async def streaming(env: Env) -> str:
    return await agent(env, stream=True)
