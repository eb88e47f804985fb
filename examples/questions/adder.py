"""An agent that can add up a file, and nothing else."""

import re
from pathlib import Path

from seatrial import Env, World

world = World("files")


@world.tool(writes=False)
def read_file(_: None, path: str) -> str:
    """Read an attached file."""
    return (Path(__file__).parent / Path(path).name).read_text()


async def agent(env: Env) -> str:
    attached = re.search(r"The attached file is at: (.+)", env.prompt)
    if attached is None:
        return "I don't know."
    amounts = await env.call("read_file", {"path": attached[1]})
    return f"FINAL ANSWER: {sum(map(int, amounts.split())):,}"
