"""The cases that a hunt or a shrink left in a run's folder."""

from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.core.secrets import redact
from seatrial.core.trace import SEVERITIES, Severity
from seatrial.grading.rules import FINDINGS
from seatrial.parsing.documents import read_document
from seatrial.store.case import Case

Cases = dict[Path, Case]


def read_cases(run_path: Path) -> tuple[Cases, list[str]]:
    """The gravest first, and a warning for each file that isn't a case: people edit them."""
    cases, warnings = {}, []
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
