"""An agent that is a program, in any language. It starts once an episode, by default in a fresh folder."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from seatrial.agents.outside import OutsideAgent, read_answer
from seatrial.agents.process import Ended, run_process
from seatrial.core.condition import ErrorForm
from seatrial.core.errors import InputError
from seatrial.core.trace import Answer
from seatrial.episode.running import RunningEpisode
from seatrial.gateway import bridge
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.backend.model_traffic import ModelServers
    from seatrial.gateway.served import Served

_PLACEHOLDER = re.compile(r"\$\{(SEATRIAL_(?:(?:MCP|TOOLS|USER)_URL|PROMPT)|(?:OPENAI|ANTHROPIC)_BASE_URL|env:\w+)\}")
_ANY_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_NO_KEY = "not-needed"  # clients refuse to start without one
PROMPT_PLACEHOLDER = "${SEATRIAL_PROMPT}"


@dataclass(frozen=True)
class Launch:
    """How a program is started."""

    argv: Sequence[str]
    cwd: Path | None = None  # None for a fresh folder
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: bool = True  # the prompt goes there

    def check(self) -> None:
        program = self.argv[0]
        if "/" in program and self.cwd is not None:
            program = str(self.cwd / program)
        search_path = _expanded(self.env, os.environ).get("PATH")
        if shutil.which(program, path=search_path) is None or ("/" in program and not program.startswith("/")):
            if program.startswith("/") and os.path.isfile(program):  # noqa: PTH113
                raise InputError(f"{program} isn't executable; name its interpreter first, or use chmod +x")
            raise InputError(
                f"there is no program {program!r} on PATH or beside the suite. Install it, or give its path"
            )

    def filled_in(self, given: Mapping[str, str], prompt: str = "") -> tuple[list[str], dict[str, str]]:
        """Its arguments and its whole environment. `given` is what Seatrial adds to that."""
        values = {**given, "SEATRIAL_PROMPT": prompt}
        values |= {f"env:{name}": value for name, value in os.environ.items()}
        argv = [_PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), argument) for argument in self.argv]
        return argv, {**os.environ, **given} | _expanded(self.env, {**os.environ, **values})


class CommandAgent(OutsideAgent):
    """In a world with HTTP backends or an `mcpServers` file, each episode's program is started behind its own proxy.

    That proxy meters the model traffic that it recognises, so the agent is metered even with no `model`. In any other
    world, a program with a `model` has only its connections to that model's server led there.
    """

    def __init__(
        self,
        launch: Launch | Sequence[str],
        settings: ModelSettings | None = None,
        deliver: ErrorForm = "flagged",
        wait: bool | None = None,
        has_backends: bool = False,
    ) -> None:
        super().__init__(settings, deliver, wait)
        self.metered = self.metered or has_backends
        self._launch = launch if isinstance(launch, Launch) else Launch(launch)
        self._has_backends = has_backends
        self._model_servers: ModelServers | None = None

    def preflight(self) -> None:
        self._launch.check()
        super().preflight()

    async def converse(self, live: RunningEpisode, served: "Served") -> Answer:
        argv, environment = self._launch.filled_in(variables(served, self.settings), live.env.prompt)
        with tempfile.TemporaryDirectory(prefix="seatrial-", ignore_cleanup_errors=True) as scratch:
            if self._has_backends or self.settings is not None:
                ended = await self._run_behind_proxy(live, served, argv, environment, Path(scratch))
            else:
                ended = await self._run(live, argv, environment | without_http_proxy(), Path(scratch))
        if ended.code != 0:
            live.lifecycle.stop("crashed", ended.explain("the agent"))
        self.check_model_was_asked(live, "Have its client read OPENAI_BASE_URL, or name its server in `base_url`")
        return read_answer(ended.output, live)

    async def _run_behind_proxy(
        self, live: RunningEpisode, served: "Served", argv: list[str], environment: dict[str, str], scratch: Path
    ) -> Ended:
        from seatrial.gateway.backend.model_traffic import ModelServers
        from seatrial.gateway.backend.proxy import intercepting
        from seatrial.gateway.mcp.servers_copy import copy_servers_files

        self._model_servers = self._model_servers or ModelServers(self.settings)
        async with intercepting(served, self._model_servers) as proxy:
            with tempfile.TemporaryDirectory(prefix="seatrial-settings-") as settings:
                if self._has_backends:
                    copies = copy_servers_files(served, Path(settings), self._launch.cwd)
                    argv = copies.command([*map(proxy.detour.rewritten, argv)])
                    environment = copies.environment(environment | proxy.variables)
                    environment = proxy.detour.environment(environment, Path(settings))
                else:
                    proxy.allow_any_host()
                    environment |= without_http_proxy()
                    environment = proxy.detour.only_for(self._model_servers.origins, environment, Path(settings))
                ended = await self._run(live, argv, environment, scratch)
            proxy.check_trust()
        return ended

    async def _run(self, live: RunningEpisode, argv: list[str], environment: dict[str, str], scratch: Path) -> Ended:
        folder = str(self._launch.cwd or scratch)
        prompt = live.env.prompt if self._launch.stdin else ""
        return await run_process(argv, environment, "SEATRIAL_MCP_URL", folder, prompt, live.output.write)

    async def aclose(self) -> None:
        if self._model_servers is not None:
            await self._model_servers.aclose()
            self._model_servers = None
        await super().aclose()


def _expanded(env: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """So that a suite can pass a key on without holding it."""
    return {name: _ANY_VARIABLE.sub(lambda found: known.get(found[1], ""), value) for name, value in env.items()}


def variables(served: "Served", settings: ModelSettings | None) -> dict[str, str]:
    """What tells a program where its episode is."""
    env = served.live.env
    given = {
        "SEATRIAL_MCP_URL": served.mcp_url,
        "SEATRIAL_MCP_COMMAND": json.dumps(bridge.command(served.mcp_url)),
        "SEATRIAL_TOOLS_URL": served.tools_url,
        "SEATRIAL_USER_URL": served.user_url,
        "SEATRIAL_EPISODE_ID": env.episode_id,
        "SEATRIAL_SYSTEM": env.system or "",
    }
    if settings is not None:
        given["OPENAI_BASE_URL"] = env.openai_base_url
        given["OPENAI_API_BASE"] = env.openai_base_url  # LangChain and LiteLLM read these first
        for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"):
            given[name] = env.anthropic_base_url
        if settings.api_version or "AZURE_OPENAI_ENDPOINT" in os.environ:  # some programs choose Azure when it is set
            given["AZURE_OPENAI_ENDPOINT"] = served.model_url
        if settings.provider in ("scripted", "ollama") or settings.base_url or settings.api_key_env:
            given |= {name: _NO_KEY for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if not os.environ.get(name)}
    return given


def without_http_proxy() -> dict[str, str]:
    """Or a company's proxy would be asked for the gateway, and told its address."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    exempt = "*" if listed == "*" else ",".join(filter(None, (listed, "127.0.0.1")))
    return {"no_proxy": exempt, "NO_PROXY": exempt}
