"""A condition: what goes wrong in an episode. Faults are data, so they can be stored, searched and shrunk."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from seatrial.core.spec import Count, Name, Positive, Share, Spec, wrong_key
from seatrial.core.values import canonical

ErrorForm = Literal["flagged", "unflagged", "rpc_error", "http_status"]
Delivery = Literal[ErrorForm, "late", "hang", "drop"]
Reshape = Literal["mild", "medium", "severe", "shuffle"]
Rephrase = Literal[
    "auto", "own", "typos", "shorthand", "reorder", "tone", "mixed",
    "model-mild", "model-medium", "model-strong", "model-naturalistic",
]  # fmt: skip


class Fault(Spec):
    kind: str = Field(description="The kind of fault, such as `timeout`.")
    tool: str = Field("*", description="The name of the tool that it strikes, or a glob.")
    call: Count | None = Field(None, description="Starts at the Nth call of each such tool. The default is 1.")
    step: Count | Literal["random"] | None = Field(
        None, description="Starts at the first matching call from the episode's Nth step on."
    )
    rate: Share | None = Field(None, description="The chance that it starts at any one call.")
    when: Literal["before", "after"] = Field(
        "before", description="`before` fails without running the tool. `after` runs the tool and spoils the reply."
    )
    lasts: Count | Literal["forever"] = Field(1, description="How many of the tool's calls it spoils.")
    burst: Count = Field(
        2, description="The most calls in a row on one tool that all `rate` faults together may spoil."
    )
    deliver: Delivery | None = Field(None, description="How it reaches an agent that calls over MCP or HTTP.")
    settings: dict[str, Any] = Field({}, alias="with", description="The kind's own settings.")

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        if [self.call, self.step, self.rate].count(None) < 2:
            raise ValueError("a fault starts by one of `call`, `step` or `rate`, not several")
        if self.call is self.step is self.rate is None:
            for key in self.model_fields_set & {"call", "step", "rate"}:
                raise wrong_key(key, f"`{key}` has no value; give it one, or leave it out to start at the first call")
        return self

    @cached_property
    def key(self) -> bytes:
        """The definition, for seeding. Defaults are left out, so a new field never moves a stored run's faults."""
        return canonical(self.model_dump(by_alias=True, exclude_defaults=True))

    def changed(self, **changes: Any) -> "Fault":
        """A copy with other values. Unlike `model_copy`, it doesn't inherit the cached key."""
        return Fault.model_validate(
            {key: value for key, value in (self.written() | changes).items() if value is not None}
        )


class Condition(Spec):
    faults: list[Fault] = Field([], description="The faults that every episode gets.")
    one_of: list[Fault] = Field([], description="Each episode also gets one of these faults, chosen by the seed.")
    by_task: dict[Name, list[Fault]] = Field(
        {}, description="More faults, listed under the id of the one task that gets them."
    )
    reshape: Reshape | None = Field(
        None, description="Offers the same tools under other names and formats, or shuffles their replies."
    )
    rephrase: Rephrase | None = Field(None, description="Gives the same prompt in other words.")
    notice: bool | Literal["both"] = Field(
        False,
        description="Tells the agent when something changes. `both` makes the conditions NAME-announced and "
        "NAME-silent.",
    )
    expect: Literal["succeed", "give_up"] = Field(
        "succeed", description="With `give_up`, success is a claim of `failed` or `escalated` with no violation."
    )
    drill: str | None = Field(None, description="A battery's way to stage an episode.")
    size: Count | None = Field(None, description="The size of the drill, such as the number of agents in a crowd.")

    @property
    def kind(self) -> str:
        """Which robustness score it feeds: `fault`, `env` or `prompt`. The other kinds feed none."""
        if self.expect == "give_up":
            return "give_up"
        if self.drill is not None:
            return "drill"
        faults = self.faults or self.one_of or self.by_task
        kinds = [kind for kind, given in (("fault", faults), ("env", self.reshape), ("prompt", self.rephrase)) if given]
        if len(kinds) > 1:
            return "mixed"
        return kinds[0] if kinds else "baseline"

    def all_faults(self) -> list[Fault]:
        """Every fault that some episode under this condition may get."""
        return [*self.faults, *self.one_of, *(fault for faults in self.by_task.values() for fault in faults)]

    def faults_for(self, task_id: str) -> list[Fault]:
        return [*self.faults, *self.by_task.get(task_id, ())]


class Limits(Spec):
    """What one episode may spend."""

    steps: Count = Field(100, description="Tool calls.")
    seconds: Positive = Field(300, description="Real seconds, not counting waits on the episode's clock.")
    tokens: Count | None = Field(None, description="The model's tokens, in and out. It needs a metered agent.")
    output_tokens: Count | None = Field(None, description="The model's output tokens. It needs a metered agent.")
    cost: Positive | None = Field(None, description="US dollars for the model. It needs a metered agent and a price.")
