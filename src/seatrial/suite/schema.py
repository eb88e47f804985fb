"""What a suite file may say. The published JSON Schema is made from this."""

from pydantic import Field

from seatrial.core.condition import Condition, Limits
from seatrial.core.contract import Contract
from seatrial.core.spec import Count, Name, Spec
from seatrial.core.task import Task
from seatrial.suite.agent_specs import AgentSpec
from seatrial.verdict.rules import Rule


class SuiteSpec(Spec):
    """A Seatrial suite. Paths are relative to this file."""

    json_schema: str | None = Field(None, alias="$schema")
    name: Name | None = Field(None, description="The default is the file's stem.")
    version: Name | None = Field(None, description="Tells editions of a suite apart. A run records it.")
    adversarial: bool = Field(
        False, description="Its tasks or faults were chosen to make an agent fail, so its rates are kept apart."
    )
    seed: int = Field(0, strict=True)
    trials: Count = Field(3, description="Repeats of each agent, task and condition.")
    world: Name = Field(description="file.py:name or package.module:name.")
    tasks: Name | list[Task] | None = Field(None, description="A list, or a YAML, JSON, JSON Lines or CSV file.")
    contract: Contract | None = Field(None, description="Rules for every task, beside each task's own.")
    agents: dict[Name, AgentSpec] = Field(min_length=1)
    conditions: dict[Name, Condition | None] = Field({}, description="`baseline` is always run, and isn't listed.")
    share_prefix: bool = Field(
        True, description="A stressed episode reuses its baseline's model replies until their requests differ."
    )
    limits: Limits = Field(default_factory=Limits)
    gate: list[Rule] = Field([], description="`seatrial run` exits 0 only if every rule holds.")
    plugins: list[Name] = Field([], description="Python files or modules to import first, such as your own faults.")
