"""What a suite file may say of its world."""

from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Union

from pydantic import Discriminator, Field, GetPydanticSchema, Tag

from seatrial.core.spec import Name, ShortForm, Spec
from seatrial.suite.spec.models import LanguageModel
from seatrial.worlds.enterpriseops.settings import GymSettings
from seatrial.worlds.spec import SourceSpec, StateAndReset

# Each kind of source, by the key that names it in a suite. The schema and the loader follow from this table.
_SPECS = {
    "python": "seatrial.worlds.spec:PythonSpec",
    "wrap": "seatrial.worlds.wrapping.spec:WrapSpec",
    "mcp": "seatrial.worlds.mcp.spec:McpSpec",
    "mcp_servers": "seatrial.worlds.mcp.listed_servers:McpServersSpec",
    "http": "seatrial.worlds.http.spec:HttpSpec",
}
SOURCE_KINDS: dict[str, type[SourceSpec]] = {key: resolve_name(spec) for key, spec in _SPECS.items()}


def _as_gym_settings(written: Any) -> Any:
    return {"tasks": written} if isinstance(written, str | list) else written


class GymSpec(GymSettings):
    judge: LanguageModel | None = Field(None, description="The model that scores `response_check` verifiers.")


class EnterpriseOpsSpec(Spec):
    enterpriseops: Annotated[GymSpec, ShortForm(_as_gym_settings, list[str] | str)] = Field(
        description="EnterpriseOps-Gym: its settings, or just where its tasks are."
    )


class Tau2Settings(Spec):
    domain: Name = Field(description="The benchmark's domain, such as `retail`, `airline`, `telecom` or `mock`.")
    split: Name = Field("base", description="The domain's split of tasks.")
    user: LanguageModel | Literal[False] = Field(
        description="The simulated user's model. With false, the agent is handed the user's whole scenario."
    )
    judge: LanguageModel | Literal[False] | None = Field(
        None, description="The model for NL assertions; by default the user's. With false, they are left out."
    )


class Tau2Spec(Spec):
    tau2: Tau2Settings = Field(description="A domain of tau2-bench.")


_BENCHMARKS: dict[str, type[Spec]] = {"enterpriseops": EnterpriseOpsSpec, "tau2": Tau2Spec}


def _one_of(what: str, kinds: dict[str, type[Spec]]) -> Any:
    """A reference to Python, or a mapping that has one of these keys."""

    def kind_of(written: Any) -> str | None:
        if not isinstance(written, Spec | dict):
            return "<name>"
        keys = written.model_fields_set if isinstance(written, Spec) else written
        return next((f"<{kind}>" for kind in kinds if kind in keys), None)

    choices = [Annotated[spec, Tag(f"<{kind}>")] for kind, spec in {"name": Name, **kinds}.items()]
    message = f"a {what} is file.py:name, or a mapping with one of: {', '.join(kinds)}"
    return Annotated[
        Union[*choices], Discriminator(kind_of, custom_error_type="world_kind", custom_error_message=message)
    ]


def _source_schema(_: object, handler: Any) -> Any:
    return handler.generate_schema(_one_of("source", dict(SOURCE_KINDS)))


class SourcesSpec(StateAndReset):
    sources: dict[Name, Annotated[str | SourceSpec, GetPydanticSchema(_source_schema)]] = Field(
        min_length=1, description="Several sources, each under a name of your own."
    )


def _world_schema(_: object, handler: Any) -> Any:
    return handler.generate_schema(_one_of("world", {"sources": SourcesSpec, **SOURCE_KINDS, **_BENCHMARKS}))


WorldSpec = Annotated[str | SourceSpec | SourcesSpec | EnterpriseOpsSpec | Tau2Spec, GetPydanticSchema(_world_schema)]
