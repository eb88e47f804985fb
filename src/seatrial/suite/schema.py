"""What a suite file may say. The published JSON Schema is made from this."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from seatrial.agents.scaffolds import ScaffoldSettings
from seatrial.core.condition import Condition, Limits
from seatrial.core.spec import Count, Name, Spec
from seatrial.core.task import Task


class ClaimSpec(Spec):
    """How to read a claim from an answer that makes none."""

    python: Name = Field(description="file.py:fn, called with the answer's text. It returns the claim, or None.")


class PythonAgentSpec(Spec):
    python: Name = Field(description="file.py:fn or package.module:fn, called with the episode's Env.")
    metered: bool = Field(False, description="It reports its tokens through env.record_usage, so limits can hold.")
    claim: ClaimSpec | None = None


class BuiltInAgentSpec(ScaffoldSettings):
    claim: ClaimSpec | None = None


AGENT_KINDS = ("python", "model")  # the first of these keys that an agent has decides its kind


def _kind_of_agent(written: Any) -> str | None:
    keys = written.model_fields_set if isinstance(written, Spec) else written if isinstance(written, dict) else ()
    return next((f"<{kind}>" for kind in AGENT_KINDS if kind in keys), None)


AgentSpec = Annotated[
    Annotated[PythonAgentSpec, Tag("<python>")] | Annotated[BuiltInAgentSpec, Tag("<model>")],
    Discriminator(
        _kind_of_agent,
        custom_error_type="agent_kind",
        custom_error_message=f"an agent needs one of: {', '.join(AGENT_KINDS)}, as in {{python: agent.py:agent}}",
    ),
]


class SuiteSpec(Spec):
    """A Seatrial suite. Paths are relative to this file."""

    json_schema: str | None = Field(None, alias="$schema")
    name: Name | None = Field(None, description="The default is the file's stem.")
    seed: int = Field(0, strict=True)
    trials: Count = Field(3, description="Repeats of each agent, task and condition.")
    world: Name = Field(description="file.py:name or package.module:name.")
    tasks: Name | list[Task] | None = Field(None, description="A list, or a YAML, JSON, JSON Lines or CSV file.")
    agents: dict[Name, AgentSpec] = Field(min_length=1)
    conditions: dict[Name, Condition | None] = Field({}, description="`baseline` is always run, and isn't listed.")
    share_prefix: bool = Field(
        True, description="A stressed episode reuses its baseline's model replies until their requests differ."
    )
    limits: Limits = Field(default_factory=Limits)
    gate: list[dict[str, Any]] = []
    plugins: list[Name] = Field([], description="Python files or modules to import first, such as your own faults.")
