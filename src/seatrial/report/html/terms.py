"""The words that a page defines. Each definition is the one that `seatrial explain` prints."""

from dataclasses import dataclass

from seatrial.core.findings import FINDINGS
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.reading.causes import RULES
from seatrial.report.dictionary import STATISTICS, facts_about


@dataclass(frozen=True)
class Term:
    id: str
    title: str
    paragraphs: list[str]


_TERMS = {
    term.id: term
    for term in (
        *(Term(m.id, m.title, [m.meaning, " ".join(facts_about(m))]) for m in METRICS.values()),
        *(Term(name, name, [kind.meaning, f"To fix it: {kind.fix}"]) for name, kind in FINDINGS.items()),
        *(Term(name, name.replace("_", " "), [meaning]) for name, meaning in STATISTICS.items()),
        *(Term(f"cause-{kind}", kind, [rule.__doc__ or ""]) for kind, rule in RULES),
    )
}
# How the tables that the terminal also prints name them.
_ALIASES = {metric.title: metric.id for metric in METRICS.values()} | {
    "95% interval": "interval",
    "tasks like these": "interval",
    "these tasks": "scope",
    "p (Holm)": "p_value_holm",
    "success": "success_rate",
}


class Glossary:
    """Remembers the terms that a page used, to define those at its foot."""

    def __init__(self) -> None:
        self._used: dict[str, Term] = {}

    def use(self, name: str) -> Term | None:
        term = _TERMS.get(name) or _TERMS.get(_ALIASES.get(name, ""))
        return term and self._used.setdefault(term.id, term)

    def used(self) -> list[Term]:
        if "p_value_holm" in self._used:
            self.use("p_value")
        return sorted(self._used.values(), key=lambda term: term.title.lower())
