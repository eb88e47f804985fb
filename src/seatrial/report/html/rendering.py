"""Fills the templates. Every value is escaped, and the page may run no script but its own and fetch nothing."""

from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from importlib import resources
from typing import Any

from jinja2 import BytecodeCache, Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from seatrial.core.text import count, printable
from seatrial.grading.rules import FINDINGS
from seatrial.metrics import display
from seatrial.metrics.catalog import DIMENSIONS, METRICS
from seatrial.metrics.reading.causes import RULES
from seatrial.report.dictionary import STATISTICS, facts_about
from seatrial.report.episode import calls_are_known
from seatrial.report.html.status import TONES
from seatrial.report.html.timeline import exhibit
from seatrial.report.html.wording import in_words, sentence_case
from seatrial.report.views.blocks import Command
from seatrial.report.views.comparison import direction, what_else_changed
from seatrial.report.views.summary import worst_severity
from seatrial.store.case import severity_of
from seatrial.store.coverage import COVERED, WHY_NO_CASE


@dataclass(frozen=True)
class Term:
    """A word that a page defines, as `seatrial explain` does."""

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


class _CompiledTemplates(BytecodeCache):
    """Compiling the templates takes longer than filling them for a small run, so a process does it once."""

    def __init__(self) -> None:
        self._compiled: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._compiled.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._compiled[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _CompiledTemplates()
_STYLES = ("base.css", "verdict.css", "figures.css", "episodes.css", "print.css")
_SCRIPTS = ("dom.js", "terms.js", "steps.js", "timeline.js", "address.js", "episodes.js")


def new_environment() -> Environment:
    """One for each page, since it holds that page's glossary."""
    environment = Environment(
        loader=PackageLoader(__package__),
        bytecode_cache=_COMPILED,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": display.number,
        "interval": display.interval,
        "count": count,
        "in_words": in_words,
        "sentence_case": sentence_case,
        "sort_by_success": lambda entries: sorted(entries, key=lambda each: each["metrics"]["success_rate"] or 0),
        "commas": "{:,}".format,
        "percent": lambda share: f"{100 * min(max(share, 0), 1):.2f}%",
        "shape": lambda block: type(block).__name__,
    }
    environment.globals |= {
        "METRICS": METRICS,
        "DIMENSIONS": DIMENSIONS,
        "TONES": TONES,
        "COVERED": COVERED,
        "WHY_NO_CASE": WHY_NO_CASE,
        "calls_are_known": calls_are_known,
        "command_of": Command.of,
        "exhibit": exhibit,
        "severity_of": severity_of,
        "worst_severity": worst_severity,
        "direction": direction,
        "what_else_changed": what_else_changed,
        "template_at": lambda file: environment.from_string(file.read_text(encoding="utf-8")),
        "glossary": Glossary(),
    }
    return environment


def render(**context: Any) -> str:
    script = _assets(_SCRIPTS)
    template = new_environment().get_template("page.html")
    page = template.render(
        context,
        style=_assets(_STYLES),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    # All in ASCII, so that no pipe's or mail client's idea of the encoding can spoil it.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _visible(value: Any) -> Any:
    """A control character in a name could hide or reorder the text around it."""
    return printable(str(value)) if not isinstance(value, Markup) else value


def _assets(names: tuple[str, ...]) -> Markup:
    folder = resources.files(__package__) / "assets"
    return Markup("\n".join((folder / name).read_text(encoding="ascii") for name in names))
