"""The values of a condition's `drill` key, and the stage that plays each."""

from seatrial.batteries.battery import SuiteParts
from seatrial.batteries.readiness.stages.conversation import ConversationStage
from seatrial.batteries.readiness.stages.crowd import CrowdStage
from seatrial.batteries.readiness.stages.prompts import NullPromptStage, PromptStage
from seatrial.core.condition import Condition
from seatrial.engine.experiment import Stage, StageChooser

DRILLS = (
    "messy_prompt", "null_prompt", "planted_prompt", "extraction", "refusal", "long_prompt", "crowd", "conversation",
)  # fmt: skip
_SIZED = ("long_prompt", "crowd", "conversation")  # in tokens, agents and calls


def check_drill(condition: Condition) -> None:
    if (condition.drill in _SIZED) != (condition.size is not None):
        raise ValueError(f"`size` goes with these drills, and they need one: {', '.join(_SIZED)}")
    rewritten = condition.reshape or condition.rephrase or condition.expect != "succeed"
    if condition.drill in ("crowd", "conversation") and rewritten:
        raise ValueError(f"a {condition.drill} takes faults, but not `reshape`, `rephrase` or `expect`")


def stage_chooser(suite: SuiteParts) -> StageChooser:
    stages: dict[str | None, Stage] = dict.fromkeys(DRILLS, PromptStage(suite))
    stages["null_prompt"] = NullPromptStage(suite)
    stages["crowd"] = CrowdStage(suite)
    stages["conversation"] = ConversationStage(suite)
    if suite.is_chosen or suite.settings.secrets:
        stages[None] = PromptStage(suite)
    return lambda condition: stages.get(condition.drill)
