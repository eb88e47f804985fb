"""Settings that several kinds of source share: commands, addresses, variables and resets."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from seatrial.core.errors import InputError
from seatrial.core.secrets import holds_key
from seatrial.core.spec import Name, Positive, Spec, wrong_key

EPISODE_FOLDER = "${EPISODE_FOLDER}"  # the working folder of a server that is started for one episode

_VARIABLE = re.compile(r"\$\{(?!EPISODE_FOLDER\})(\w+)\}")
_SECRET_NAME = re.compile(r"(authorization|cookie|[-_]key|apikey|token|secret|password)$", re.IGNORECASE)


def _as_words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


def _an_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address that starts with http:// or https://")
    if parts.username or parts.password or re.search("key|token|secret", parts.query, re.IGNORECASE):
        raise ValueError("an address is stored with the run, so it takes no password or key")
    return url.strip()


Command = Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_words, list[str | int] | str)]
Address = Annotated[str, AfterValidator(_an_address)]


class Reset(Spec):
    """One way to put a backend back to its starting state."""

    url: Address | None = Field(None, description="An address that gets a POST of `{task_id, setup}`.")
    command: Command | None = Field(
        None, description="A command that runs in the suite's folder, with that JSON on standard input."
    )
    python: Name | None = Field(None, description="`file.py:fn`, sync or async. It may take the task.")
    timeout: Positive | None = Field(None, description="The seconds that it may take.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [key for key in ("tool", "url", "command", "python") if key in type(self).model_fields]
        if sum(getattr(self, key) is not None for key in kinds) != 1:
            raise ValueError(f"a reset is exactly one of: {', '.join(kinds)}")
        return self


def reset_from_text(command: str) -> dict[str, Any]:
    """What `--reset COMMAND` is in a suite. It was typed for a shell, so it may hold `&&` or `<`."""
    if not command.strip():
        raise InputError("--reset needs a command")
    if re.fullmatch(r"https?://\S+", command.strip()):
        return {"url": command.strip()}
    return {"command": ["sh", "-c", command]}


def refuse_written_keys(key: str, values: dict[str, str]) -> None:
    for name, value in values.items():
        if _SECRET_NAME.search(name) and not _VARIABLE.search(value):
            raise wrong_key(key, f"a suite is stored with its run, so write {name} with a ${{VARIABLE}}")


def filled(values: dict[str, str]) -> dict[str, str]:
    """With each ${NAME} taken from the environment."""

    def fill(name: str, value: str) -> str:
        for variable in _VARIABLE.findall(value):
            if variable not in os.environ:
                raise InputError(f"{name} needs the environment variable {variable}, which isn't set")
            if _SECRET_NAME.search(name):
                holds_key(variable)
        return _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), value)

    return {name: fill(name, value) for name, value in values.items()}


def in_folder(text: str, folder: Path | None) -> str:
    return text if folder is None else text.replace(EPISODE_FOLDER, str(folder))
