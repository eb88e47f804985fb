"""An agent that is a program, in any language. It starts once an episode, in a fresh folder."""

import json
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING

from seatrial.agents.outside import OutsideAgent, read_answer
from seatrial.agents.process import Ended, run_process
from seatrial.core.condition import ErrorForm
from seatrial.core.errors import InputError, ServiceError
from seatrial.core.trace import Answer
from seatrial.episode.running import RunningEpisode
from seatrial.gateway import bridge
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.served import Served

_ADDRESS = re.compile(r"\$\{(SEATRIAL_(?:MCP|TOOLS|USER)_URL|(?:OPENAI|ANTHROPIC)_BASE_URL)\}")
_NAMES_AN_ERROR = re.compile(r"[\w.]*(Error|Exception|panic)\b")
_NO_KEY = "not-needed"  # clients refuse to start without one


class CommandAgent(OutsideAgent):
    def __init__(
        self,
        argv: Sequence[str],
        settings: ModelSettings | None = None,
        deliver: ErrorForm = "flagged",
        wait: bool | None = None,
    ) -> None:
        super().__init__(settings, deliver, wait)
        self._argv = argv

    def preflight(self) -> None:
        program = self._argv[0]
        if shutil.which(program) is None or ("/" in program and not program.startswith("/")):
            if program.startswith("/") and os.path.isfile(program):  # noqa: PTH113
                raise InputError(f"{program} isn't executable; name its interpreter first, or use chmod +x")
            raise InputError(
                f"there is no program {program!r} on PATH or beside the suite. Install it, or give its path"
            )
        super().preflight()

    async def converse(self, live: RunningEpisode, served: "Served") -> Answer:
        given = variables(served, self.settings)
        argv = [_ADDRESS.sub(lambda name: given.get(name[1], name[0]), argument) for argument in self._argv]
        with tempfile.TemporaryDirectory(prefix="seatrial-", ignore_cleanup_errors=True) as folder:
            environment = os.environ | given | _without_http_proxy() | {"PWD": folder}
            try:
                ended = await run_process(argv, environment, "SEATRIAL_MCP_URL", folder, live.env.prompt, live.output)
            except (OSError, ValueError) as error:
                raise ServiceError(f"{argv[0]} couldn't be started: {error}") from None
        if ended.code != 0:
            live.lifecycle.stop("crashed", _why(ended))
        return read_answer(ended.output, live)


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
        given["ANTHROPIC_BASE_URL"] = given["ANTHROPIC_API_URL"] = given["ANTHROPIC_API_BASE"] = env.anthropic_base_url
        if settings.api_version or "AZURE_OPENAI_ENDPOINT" in os.environ:  # some programs choose Azure when it is set
            given["AZURE_OPENAI_ENDPOINT"] = served.model_url
        if settings.provider in ("scripted", "ollama") or settings.base_url or settings.api_key_env:
            given |= {name: _NO_KEY for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if not os.environ.get(name)}
    return given


def _why(ended: Ended) -> str:
    """Its first line heads the crash in a report, so it quotes the error, which is seldom the last thing printed."""
    how = f"exited with code {ended.code}" if ended.code > 0 else f"was killed ({signal.strsignal(-ended.code)})"
    lines = [line.strip(" |\t") for line in ended.errors.splitlines() if line.strip()]
    telling = [line for line in lines if _NAMES_AN_ERROR.match(line)] or lines
    return f"the agent {how}: {telling[-1][:300]}\n{ended.errors}" if telling else f"the agent {how}"


def _without_http_proxy() -> dict[str, str]:
    """Or a company's proxy would be asked for the gateway, and told its address."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    exempt = "*" if listed == "*" else ",".join(filter(None, (listed, "127.0.0.1")))
    return {"no_proxy": exempt, "NO_PROXY": exempt}
