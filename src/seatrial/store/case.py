"""A case: one failure, at its smallest, kept as a regression test. Add keys, with defaults, and never rename one."""

from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from seatrial.core.condition import Condition, Fault
from seatrial.core.errors import InputError, unknown
from seatrial.core.secrets import redact
from seatrial.core.spec import Count, Name, Spec, wrong_key
from seatrial.core.trace import SEVERITIES, Severity
from seatrial.grading.rules import FINDINGS
from seatrial.parsing.documents import read_document

CASE_FORMAT = 1
TASK_FAILED = "task_failed"  # in place of a finding, when the task failed and nothing was violated


class TrialCount(Spec):
    """How many fresh trials showed the case's finding."""

    failed: int = Field(ge=0, strict=True)
    trials: Count

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.failed > self.trials:
            raise wrong_key("failed", f"{self.failed} is more than the {self.trials} trials")
        return self

    def __str__(self) -> str:
        return f"{self.failed} of {self.trials}"


class Case(Spec):
    format: Count = CASE_FORMAT
    summary: str = ""
    fix: str = ""
    suite: Name | None = Field(None, description="The suite file, relative to the case.")
    agent: Name
    task_id: Name
    finding: str
    severity: Severity | None = Field(None, description="Of the finding, in the episode that shows it.")
    faults: list[Fault] = Field(min_length=1)
    condition: Condition | None = Field(None, description="What else was changed, with the faults and without.")
    wait_tool: bool = Field(False, description="The agent's model was offered the `wait` tool.")
    reproduced: TrialCount
    without_faults: TrialCount | None = None
    episode: str | None = Field(None, description="An episode that shows it, in the run that found it.")

    @field_validator("finding")
    @classmethod
    def _is_a_failure(cls, finding: str) -> str:
        failures = [TASK_FAILED, *(name for name, kind in FINDINGS.items() if kind.severity)]
        if finding not in failures:
            raise ValueError(unknown("finding", finding, failures))
        return finding

    @field_validator("faults")
    @classmethod
    def _leave_nothing_to_chance(cls, faults: list[Fault]) -> list[Fault]:
        for index, fault in enumerate(faults):
            if fault.rate is not None or fault.step is not None:
                raise wrong_key(index, "a case places each fault by `call`, not by `rate` or `step`")
        return faults

    @field_validator("reproduced")
    @classmethod
    def _has_happened(cls, reproduced: TrialCount) -> TrialCount:
        if not reproduced.failed:
            raise wrong_key("failed", "must be 1 or more: the rate decides how many trials a replay needs")
        return reproduced


Cases = dict[Path, Case]


def read_cases(run_path: Path) -> tuple[Cases, list[str]]:
    """Those that a hunt or a shrink left in a run, the gravest first, and a warning for each file that isn't one."""
    cases = {}
    warnings = []
    for path in sorted((run_path / "cases").glob("[!.]*.y*ml")):
        try:
            case = read_document(path).parse(Case)
            cases[path] = case.model_copy(update={"summary": redact(case.summary)})
        except InputError as error:
            warnings.append(redact(f"Warning: a case is left out. {error}"))
    order = [*reversed(SEVERITIES), None]
    return dict(sorted(cases.items(), key=lambda each: order.index(severity_of(each[1])))), warnings


def severity_of(case: Case) -> Severity | None:
    if case.severity is not None:
        return case.severity
    return FINDINGS[case.finding].severity if case.finding in FINDINGS else None
