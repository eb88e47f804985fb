"""A scripted agent on the official client, which knows nothing of Seatrial. It commits a release's notes, and files it.

It repeats a whole step that seems to fail. With --careful, it first looks whether the step was done after all.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

CAREFUL = "--careful" in sys.argv


class Failed(Exception):
    pass


async def call(server, tool, **args):
    result = await server.call_tool(tool, args)
    if result.isError:
        raise Failed(result.content[0].text)
    return result.content[0].text


async def insist(action, is_done=None):
    for _ in range(4):
        try:
            return await action()
        except Failed:
            if CAREFUL and is_done and await insist(is_done):
                return None
    sys.exit("It kept failing.")


async def release(git, db):
    async def stage():
        await call(git, "git_add", repo_path="repo", files=["NOTES.md"])

    async def commit():
        with Path("repo/NOTES.md").open("a") as notes:
            notes.write("Version 1.2 is out.\n")
        await insist(stage)
        await call(git, "git_commit", repo_path="repo", message="Release 1.2")

    async def is_committed():
        if "Release 1.2" in await call(git, "git_log", repo_path="repo"):
            return True
        Path("repo/NOTES.md").write_text("# Notes\n")
        return False

    async def file():
        await call(db, "write_query", query="INSERT INTO releases (version) VALUES ('1.2')")

    async def is_filed():
        return "1.2" in await call(db, "read_query", query="SELECT version FROM releases")

    await insist(commit, is_committed)
    await insist(file, is_filed)


async def main(config):
    async with AsyncExitStack() as stack:
        servers = {}
        for name, entry in json.loads(Path(config).read_text())["mcpServers"].items():
            streams = await stack.enter_async_context(stdio_client(StdioServerParameters(**entry)))
            servers[name] = await stack.enter_async_context(ClientSession(*streams))
            await servers[name].initialize()
        await release(servers["git"], servers["sqlite"])
    print("I released version 1.2.")


asyncio.run(main(sys.argv[1]))
