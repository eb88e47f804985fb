"""A gate's rules and findings in words, for a reader who hasn't seen their ids."""

import re

from seatrial.grading.rules import FINDINGS
from seatrial.metrics.catalog import METRICS

_WORDS = {kind: kind.replace("_", " ") for kind in (*FINDINGS, "task_failed", "failed_safely")}
_WORDS |= {metric.id: metric.title for metric in METRICS.values()}
# Code, a quoted name and a path are matched whole, so that no id is found inside one.
_CODE_OR_WORD = re.compile(r"`[^`]*`|'\w+'|\w+(?:[-./]\w+)*")
_THRESHOLD = re.compile(r"(?P<subject>.+) (?P<relation>>=|<=) (?P<limit>[-\d.e]+%?)")
_RELATIONS = {">=": "at least", "<=": "at most"}


def in_words(text: str) -> str:
    worded = _CODE_OR_WORD.sub(lambda found: _WORDS.get(found[0], found[0]), text)
    return worded.replace(", suite scope", "")


def rule_in_words(rule: str) -> str:
    """`success_rate >= 0.8` is "success at least 80%", in the unit that its measurement has."""
    if found := _THRESHOLD.fullmatch(rule):
        subject, relation, limit = found.groups()
        metric = METRICS.get(subject.partition(" ")[0])
        if metric is not None and metric.unit in ("share", "ratio") and not limit.endswith("%"):
            limit = f"{100 * float(limit):.10g}%"
        rule = f"{subject} {_RELATIONS[relation]} {limit}"
    return in_words(rule)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
