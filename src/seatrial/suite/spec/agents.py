"""What a suite file may say of an agent."""

import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from seatrial.agents.scaffolds import ScaffoldSettings
from seatrial.core.condition import ErrorForm
from seatrial.core.spec import Name, Spec
from seatrial.core.values import is_number
from seatrial.models.proxied import ProxySettings
from seatrial.models.settings import Address, KeyVariable
from seatrial.worlds.traits import Names

_WAIT = "Offer it the `wait` tool when the suite has timed faults. By default, an agent with a `model` gets it."


def _as_arguments(command: Any) -> Any:
    if isinstance(command, str):
        return shlex.split(command)
    return [str(each) if is_number(each) else each for each in command] if isinstance(command, list) else command


def _as_variable(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


_VariableName = Annotated[str, Field(pattern=r"^[^=\x00]+$")]
_VariableValue = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_as_variable, str | float | bool)]


class ClaimSpec(Spec):
    """How to read a claim from an answer that makes none."""

    python: Name | None = Field(None, description="file.py:fn, called with the answer's text. It returns the claim.")
    judge: Literal[True] | None = Field(None, description="The suite's judge reads the claim.")

    @model_validator(mode="after")
    def _is_one_way(self) -> Self:
        if (self.python is not None) == ("judge" in self.model_fields_set):
            raise ValueError("a claim is read either by {python: file.py:fn} or by {judge: true}")
        return self


class _AnyAgent(Spec):
    team: dict[Name, Names] = Field({}, description="For a team of agents: each member's tools, as names or globs.")
    claim: ClaimSpec | None = Field(
        None, description="How to read a claim from a plain answer, in place of the built-in rule."
    )
    confidence: Literal["own", "ask", "judge"] | None = Field(
        None, description="Where its confidence comes from: itself, its model afterwards, or the suite's judge."
    )


class PythonAgentSpec(_AnyAgent):
    python: Name = Field(description="file.py:fn or package.module:fn, called with the episode's Env.")
    metered: bool = Field(False, description="It reports its tokens through env.record_usage, so limits can hold.")


class _OverTheWire(_AnyAgent):
    deliver: ErrorForm = Field("flagged", description="How tool errors reach it, unless a fault says otherwise.")
    wait: bool | None = Field(None, description=_WAIT)


class CommandAgentSpec(_OverTheWire):
    command: Annotated[list[str], Field(min_length=1), BeforeValidator(_as_arguments, list[str | float] | str)] = Field(
        description="A program and its arguments, started once an episode. No shell reads them."
    )
    cwd: Name | None = Field(None, description="The folder that it runs in. By default, a fresh and empty one.")
    env: dict[_VariableName, _VariableValue] = Field(
        {}, description="More environment variables. In a value, ${NAME} stands for another's."
    )
    stdin: bool = Field(True, description="Whether the prompt goes to its standard input.")

    @field_validator("command")
    @classmethod
    def _can_be_started(cls, command: list[str]) -> list[str]:
        if not command[0] or any("\0" in each for each in command):
            raise ValueError("expected a program and its arguments, as in [python, agent.py]")
        return command


class ServiceAgentSpec(_OverTheWire):
    url: Address = Field(description="A running service on this machine, which is sent one POST an episode.")
    token_env: KeyVariable | None = Field(None, description="The environment variable that holds its bearer token.")


class ProxiedPythonSpec(PythonAgentSpec, ProxySettings):
    wait: bool | None = Field(None, description=_WAIT)


class ProxiedCommandSpec(CommandAgentSpec, ProxySettings):
    pass


class ProxiedServiceSpec(ServiceAgentSpec, ProxySettings):
    pass


class BuiltInAgentSpec(_AnyAgent, ScaffoldSettings):
    pass


_WITHOUT_MODEL: dict[str, type[Spec]] = {
    "python": PythonAgentSpec,
    "command": CommandAgentSpec,
    "url": ServiceAgentSpec,
}
AGENT_KINDS = (*_WITHOUT_MODEL, "model")  # the first of these keys that an agent has decides its kind


def _kind_of_agent(written: Any) -> str | None:
    keys = written.model_fields_set if isinstance(written, Spec) else written if isinstance(written, dict) else ()
    kind = next((kind for kind in AGENT_KINDS if kind in keys), None)
    # Any other key goes to the wider kind, so that a typo is compared with all the keys there are.
    proxied = kind in _WITHOUT_MODEL and any(key not in _WITHOUT_MODEL[kind].model_fields for key in keys)
    return kind and f"<{kind}{' and model' if proxied else ''}>"


AgentSpec = Annotated[
    Annotated[PythonAgentSpec, Tag("<python>")]
    | Annotated[ProxiedPythonSpec, Tag("<python and model>")]
    | Annotated[CommandAgentSpec, Tag("<command>")]
    | Annotated[ProxiedCommandSpec, Tag("<command and model>")]
    | Annotated[ServiceAgentSpec, Tag("<url>")]
    | Annotated[ProxiedServiceSpec, Tag("<url and model>")]
    | Annotated[BuiltInAgentSpec, Tag("<model>")],
    Discriminator(
        _kind_of_agent,
        custom_error_type="agent_kind",
        custom_error_message=f"an agent needs one of: {', '.join(AGENT_KINDS)}, as in {{python: agent.py:agent}}",
    ),
]
