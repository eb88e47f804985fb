"""What a suite file may say of its world."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from seatrial.core.spec import Name, Spec
from seatrial.suite.spec.models import LanguageModel
from seatrial.worlds.enterpriseops.settings import GymSettings
from seatrial.worlds.mcp.settings import McpSettings
from seatrial.worlds.traits import Traits


class WrapSpec(Traits):
    wrap: Name = Field(description="file.py:name of an agent, a compiled graph, or a list of a framework's tools.")
    state: Name | None = Field(None, description="file.py:fn, which makes or resets the state for each episode.")
    isolated: bool = Field(False, description="Whether two episodes can run at once without meeting in the tools.")
    errors: dict[str, Name] = Field({}, description="By fault kind or family, the exception to raise, as module:name.")


def _as_mcp_settings(written: Any) -> Any:
    if isinstance(written, str | list):
        return {"url" if isinstance(written, str) and written.startswith("http") else "command": written}
    return written


def _as_gym_settings(written: Any) -> Any:
    return {"tasks": written} if isinstance(written, str | list) else written


class McpSpec(Spec):
    mcp: Annotated[McpSettings, BeforeValidator(_as_mcp_settings, McpSettings | list[str] | str)] = Field(
        description="Its settings, or just its command."
    )


class GymSpec(GymSettings):
    judge: LanguageModel | None = Field(None, description="The model that scores `response_check` verifiers.")


class EnterpriseOpsSpec(Spec):
    enterpriseops: Annotated[GymSpec, BeforeValidator(_as_gym_settings, GymSpec | list[str] | str)] = Field(
        description="Its settings, or just where its tasks are."
    )


class Tau2Settings(Spec):
    domain: Name
    split: Name = "base"
    user: LanguageModel | Literal[False] = Field(
        description="The simulated user's model. With false, the agent is handed the user's whole scenario."
    )
    judge: LanguageModel | Literal[False] | None = Field(
        None, description="The model for NL assertions; by default the user's. With false, they are left out."
    )


class Tau2Spec(Spec):
    tau2: Tau2Settings


WORLD_KINDS = ("wrap", "mcp", "enterpriseops", "tau2")


def _kind_of_world(written: Any) -> str | None:
    if not isinstance(written, Spec | dict):
        return "<name>"
    keys = written.model_fields_set if isinstance(written, Spec) else written
    return next((f"<{kind}>" for kind in WORLD_KINDS if kind in keys), None)


WorldSpec = Annotated[
    Annotated[Name, Tag("<name>")]
    | Annotated[WrapSpec, Tag("<wrap>")]
    | Annotated[McpSpec, Tag("<mcp>")]
    | Annotated[EnterpriseOpsSpec, Tag("<enterpriseops>")]
    | Annotated[Tau2Spec, Tag("<tau2>")],
    Discriminator(
        _kind_of_world,
        custom_error_type="world_kind",
        custom_error_message=f"a world is file.py:name, or a mapping with one of: {', '.join(WORLD_KINDS)}",
    ),
]
