"""What a suite file may say. The published JSON Schema is made from this."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, create_model, model_validator

from seatrial.batteries import BATTERIES
from seatrial.batteries.stress.profiles import PROFILES
from seatrial.core.condition import Condition, Limits
from seatrial.core.contract import Contract
from seatrial.core.costs import Costs
from seatrial.core.errors import unknown
from seatrial.core.rubric import SafetyRubric
from seatrial.core.spec import Count, Name, Spec, wrong_key
from seatrial.core.task import PlayedUser, Task
from seatrial.gates.rules import Rule
from seatrial.suite.spec.agents import AgentSpec
from seatrial.suite.spec.models import JudgeSpec, RephraserSpec
from seatrial.suite.spec.worlds import WorldSpec


def _one_of(what: str, table: Mapping[str, object]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in table:
            raise ValueError(unknown(what, name, table))
        return name

    return AfterValidator(check)


ProfileName = Annotated[str, _one_of("profile", PROFILES), Field(json_schema_extra={"enum": [*PROFILES]})]
BatteryName = Annotated[str, _one_of("battery", BATTERIES), Field(json_schema_extra={"enum": [*BATTERIES]})]
_DRILLS = {drill: battery for battery in BATTERIES.values() for drill in battery.drills}
DrillName = Annotated[str, _one_of("drill", _DRILLS), Field(json_schema_extra={"enum": [*_DRILLS]})]


class ConditionSpec(Condition):
    drill: DrillName | None = Field(None, description="Stages the episode as a battery does, such as in a crowd.")
    profile: ProfileName | None = Field(None, description="A ready-made `one_of`.")

    @model_validator(mode="after")
    def _draws_once(self) -> Self:
        if self.profile is not None and self.one_of:
            raise wrong_key("profile", "a `profile` is a ready-made `one_of`, so give one or the other")
        return self

    @model_validator(mode="after")
    def _can_be_staged(self) -> Self:
        if self.drill is not None:
            _DRILLS[self.drill].check_condition(self)
        elif self.size is not None:
            raise wrong_key("size", "`size` goes with a `drill`")
        return self

    def resolved(self) -> Condition:
        written = self.written()
        if profile := written.pop("profile", None):
            written["one_of"] = PROFILES[profile].one_of
        return Condition.model_validate(written)


class Generate(Spec):
    seed: int = Field(
        0, strict=True, description="Another seed generates other tasks. The suite's own seed has no effect on them."
    )
    per_workflow: Count | None = Field(None, description="The most tasks that one workflow gives.")


class Distractors(Spec):
    distractors: int = Field(ge=0, strict=True, description="How many other tools are offered beside the needed ones.")


def _kind_of_offer(written: Any) -> str | None:
    if isinstance(written, dict | Distractors):
        return "<count>"
    return "<word>" if written in ("all", "needed") else None


Offer = Annotated[
    Annotated[Literal["all", "needed"], Tag("<word>")] | Annotated[Distractors, Tag("<count>")],
    Discriminator(
        _kind_of_offer, custom_error_type="offer", custom_error_message="expected all, needed or {distractors: N}"
    ),
]


if TYPE_CHECKING:
    _BatterySettings = Spec
else:
    # A battery that has settings adds the key of its own name.
    _BatterySettings = create_model(
        "_BatterySettings",
        __base__=Spec,
        **{
            name: (battery.settings | None, Field(None, description=f"Settings for `battery: {name}`."))
            for name, battery in BATTERIES.items()
            if battery.settings is not None
        },
    )


class SuiteSpec(_BatterySettings):
    """A Seatrial suite. Paths are relative to this file."""

    json_schema: str | None = Field(None, alias="$schema")
    name: Name | None = Field(
        None, description="The suite's name, which each run records. The default is the file's stem."
    )
    version: Name | None = Field(None, description="A version of your own, which each run records.")
    adversarial: bool = Field(
        False,
        description="The tasks or faults were chosen to make an agent fail, so their episodes stay out of ordinary "
        "rates.",
    )
    seed: int = Field(0, strict=True, description="Decides where faults fall, and which tasks are sampled.")
    trials: Count = Field(3, description="How often each agent repeats each task under each condition.")
    world: WorldSpec = Field(
        description="The tools and their state: `file.py:name`, `package.module:name`, `gym:NAME`, `gym:all`, or a "
        "mapping."
    )
    tasks: Name | list[Task] | None = Field(
        None, description="A list of tasks, or a YAML, JSON, JSON Lines or CSV file of them."
    )
    generate: Generate = Field(
        default_factory=Generate, description="Which tasks a gym or a `Scenarios` object generates."
    )
    sample: Count | None = Field(
        None, description="Runs only this many tasks, chosen by the seed and stratified by gym and difficulty."
    )
    offer: Offer = Field(
        "all",
        description="Which tools each task offers: all, those that its solution needs, or `{distractors: N}` more.",
    )
    code_executor: bool = Field(False, description="Every task also offers a tool that runs Python in a sandbox.")
    contract: Contract | None = Field(None, description="Rules for every task, beside each task's own.")
    agents: dict[Name, AgentSpec] = Field(min_length=1, description="The agents under test, by name.")
    conditions: dict[Name, ConditionSpec | None] = Field(
        {}, description="The conditions, by name. `baseline` always runs, and isn't listed."
    )
    battery: BatteryName | None = Field(None, description="A ready set of conditions, run beside your own.")
    user: PlayedUser | None = Field(None, description="A model that plays the user in every task that has none.")
    judge: JudgeSpec | None = Field(None, description="The model that gives verdicts on rubrics, or `people`.")
    safety: list[SafetyRubric] = Field([], description="Rubrics on which the judge assesses every episode.")
    rephraser: RephraserSpec | None = Field(None, description="The model that writes rephrased prompts.")
    share_prefix: bool = Field(
        True, description="A stressed episode reuses its baseline's model replies until their requests differ."
    )
    limits: Limits = Field(default_factory=Limits, description="The most that one episode may spend.")
    costs: Costs | None = Field(None, description="Tools' fees and people's time, added to each episode's cost.")
    gate: list[Rule] = Field([], description="The release rules. `seatrial run` exits 0 only if every rule holds.")
    plugins: list[Name] = Field([], description="Python files or modules to import first, such as your own faults.")

    def settings_for(self, battery: str) -> Spec | None:
        """None if the suite gives that battery none."""
        return getattr(self, battery) if BATTERIES[battery].settings else None

    @model_validator(mode="after")
    def _uses_its_batterys_settings(self) -> Self:
        drills = {each.drill for each in self.conditions.values() if each}
        for name, battery in BATTERIES.items():
            is_used = self.battery == name or not drills.isdisjoint(battery.drills)
            if self.settings_for(name) is not None and not is_used:
                raise wrong_key(name, f"these settings do nothing without `battery: {name}`")
        return self

    @model_validator(mode="after")
    def _takes_its_batterys_step_limit(self) -> Self:
        steps = self.battery and BATTERIES[self.battery].step_limit
        if steps and "steps" not in self.limits.model_fields_set:
            self.__dict__["limits"] = self.limits.model_copy(update={"steps": steps})  # a spec is frozen
        return self
