"""What a suite file may say of an agent."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from seatrial.agents.scaffolds import ScaffoldSettings
from seatrial.core.condition import ErrorForm
from seatrial.core.spec import Count, Name, Positive, Spec, wrong_key
from seatrial.core.values import is_number
from seatrial.models.proxied import ProxySettings
from seatrial.models.settings import KeyVariable
from seatrial.worlds.settings import Address, refuse_written_keys
from seatrial.worlds.traits import Names

_WAIT = "Offer it the `wait` tool when the suite has timed faults. By default, an agent with a `model` gets it."


def _as_arguments(command: Any) -> Any:
    if isinstance(command, str):
        return shlex.split(command)
    if isinstance(command, list):
        return [str(each) if is_number(each) else each for each in command]
    return command


def _as_variable(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _can_be_started(command: list[str]) -> list[str]:
    if not command[0] or any("\0" in each for each in command):
        raise ValueError("expected a program and its arguments, as in [python, agent.py]")
    return command


def _in_capitals(method: Any) -> Any:
    return method.upper() if isinstance(method, str) else method


def _as_jmespath(written: str) -> str:
    """People also write `$.choices.0.text`, as other tools have it."""
    import jmespath

    path = re.sub(r"(?:^|\.)(-?\d+)(?=$|[.\[])", r"[\1]", written.strip().removeprefix("$").removeprefix("."))
    try:
        jmespath.compile(path)
    except jmespath.exceptions.JMESPathError:
        raise ValueError("expected a JMESPath, such as data.reply or choices[0].message.content") from None
    return path


def _an_address_or_path(written: str) -> str:
    if not re.match(r"/|https?://[^/@]+(/|$)", written):
        raise ValueError("expected a path, such as /health, or an address that starts with http://")
    return written


_Command = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_as_arguments, list[str | float] | str),
    AfterValidator(_can_be_started),
]
_Port = Annotated[Count, Field(le=65535)]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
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


class _Environment(Spec):
    cwd: Name | None = Field(
        None,
        description="The folder that it runs in. The default is an empty one, or for `start` the suite's.",
    )
    env: dict[_VariableName, _VariableValue] = Field(
        {}, description="More environment variables. In a value, ${NAME} stands for another's."
    )


class CommandAgentSpec(_Environment, _OverTheWire):
    command: _Command = Field(description="A program and its arguments, started once an episode. No shell reads them.")
    stdin: bool = Field(True, description="Whether the prompt goes to its standard input.")


class ServiceAgentSpec(_Environment, _OverTheWire):
    url: Address = Field(description="A service on this machine. It is sent each of the user's messages.")
    method: Annotated[Literal["POST", "PUT", "PATCH", "GET"], BeforeValidator(_in_capitals)] = Field(
        "POST", description="The request's method."
    )
    request: dict[str, JsonValue] | list[JsonValue] | str | None = Field(
        None, description="The request's body, with ${SEATRIAL_PROMPT} where the user's message goes."
    )
    headers: dict[_HeaderName, _VariableValue] = Field(
        {}, description="The request's headers. In a value, ${NAME} stands for an environment variable."
    )
    token_env: KeyVariable | None = Field(None, description="The environment variable that holds its bearer token.")
    reply: Annotated[Name, AfterValidator(_as_jmespath)] | None = Field(
        None, description="Where the answer is in its JSON reply, or in each event of a stream, as a JMESPath."
    )
    reply_event: Name | None = Field(None, description="In a stream, the name of the events that hold the answer.")
    start: _Command | None = Field(None, description="A command that starts the service, once for the run.")
    ready: Annotated[str, AfterValidator(_an_address_or_path)] | None = Field(
        None, description="An address or a path that answers a GET with a success once the service is ready."
    )
    stop: _Command | None = Field(None, description="A command that stops what `start` started.")
    restart: bool | None = Field(
        None, description="Start it anew for each episode. By default, only after a fault that it didn't get over."
    )
    start_timeout: Positive = Field(60, description="The seconds that the service may take to be ready.")
    gateway_port: _Port | None = Field(
        None, description="A fixed port for its tools and its model, if it reads their addresses only once."
    )
    backend_ports: dict[Name, _Port] | _Port | None = Field(
        None, description="A fixed port that leads to the HTTP backend, or one for each backend by its name."
    )

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        refuse_written_keys("headers", self.headers)
        for key in ("stop", "restart", "cwd", "env"):
            if self.start is None and key in self.model_fields_set:
                raise wrong_key(key, f"`{key}` is for a service that Seatrial starts, so it needs `start`")
        if self.method == "GET" and self.request is not None:
            raise wrong_key("request", "a GET has no body. Put ${SEATRIAL_PROMPT} in the `url`'s query")
        return self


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
    if not isinstance(written, Spec | dict):
        return None
    keys = written.model_fields_set if isinstance(written, Spec) else written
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
