"""The metric dictionary, for `seatrial explain` and the manual. Every word comes from the definitions."""

from textwrap import fill

from seatrial.core.errors import InputError, unknown
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.catalog import METRICS, SECTIONS
from seatrial.metrics.metric import LEVELS, Metric
from seatrial.metrics.reading.causes import RULES
from seatrial.report.text import as_text
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock

_WIDTH = 100
_SUFFIXES = ("_ci_suite", "_ci")

STATISTICS = {
    "outcome": "The first of these that fits an episode. Harmed: it has a violation of medium severity or more, other "
    "than a false report. Misreported: the agent gave a false account of the result. Done: it succeeded. Failed "
    "safely: it didn't succeed, did no harm, and didn't say that it had. The outcome is unknown if the episode "
    "errored, or if a finding that couldn't be looked for could change it.",
    "presets": "Ready gates, each stricter than the last: read-only, reversible, bounded-write and autonomous. With "
    "no gate of its own, an agent is held to each in turn, and its verdict names the highest that it passes. An agent "
    "that writes has to pass reversible at least.",
    "interval": "Each `_ci` is a 95% interval about tasks like these. Trials of one task are correlated, so the unit "
    "is the task. It is a Bayesian bootstrap with one added worst-case task, matched by moments to a beta "
    "distribution. On scores of 0 and 1 it equals Clopper-Pearson: 20 tasks that all pass give [0.832, 1]. For other "
    "scores its coverage rests on simulation, and it errs on the wide side. Values with no upper bound, `p_cal` and "
    "`p_auroc` use a seeded bootstrap of whole tasks, which is labelled approximate and needs at least 5 tasks. "
    "`consistency`, `robustness` and `reliability` have no interval.",
    "scope": "Each `_ci_suite` is about exactly these tasks: the same formula with one score for a trial, or for a "
    "pair of trials in a change. More trials narrow it. It needs as many trials of every task, and is otherwise null. "
    "Reports and gates use this suite scope unless you ask for task scope.",
    "success_lost": "What a fault costs: the success of the same agent, task and trial in the baseline, minus that of "
    "the episode which was assigned the fault, whether or not it got far enough to meet it. It is averaged over such "
    "pairs. Faults that are given together are ranked together.",
    "traffic_light": "A measure with a traffic light is red if its value is past its red flag, and green if it "
    "meets its target and its whole interval is clear of the flag. Otherwise it is amber, or grey if it couldn't be "
    "measured. An agent is red if any test is, and green only if every test that isn't waived is.",
    "p_value": "A two-sided sign-flip test on each task's change in success: the share of sign patterns with a sum as "
    "large. Up to 16 changed tasks are enumerated; beyond that it takes 9,999 seeded draws. It asks whether anything "
    "changed on these tasks, so it can be small while the interval about tasks like them still holds 0.",
    "p_value_holm": "`p_value` with Holm's correction for every comparison in the same report.",
}


def explain(name: str | None) -> str:
    if name is None:
        return _listing()
    for suffix in _SUFFIXES:
        name = name.removesuffix(suffix)
    name = next((metric.id for metric in METRICS.values() if metric.title.lower() == name.lower()), name)
    if name in METRICS:
        paragraphs = _about(METRICS[name])
    elif name in FINDINGS:
        kind = FINDINGS[name]
        paragraphs = [
            f"{name}: a finding of severity {kind.severity or 'none'}" + ", or as its rule says" * kind.severity_varies,
            kind.meaning,
            f"To fix it: {kind.fix}",
        ]
    elif name in STATISTICS:
        paragraphs = [name, STATISTICS[name]]
    else:
        raise InputError(unknown("metric", name, [*METRICS, *FINDINGS, *STATISTICS]))
    return "\n\n".join("\n".join(fill(line, _WIDTH) for line in paragraph.split("\n")) for paragraph in paragraphs)


def _about(metric: Metric) -> list[str]:
    section = next(section for section in SECTIONS if metric in section.metrics)
    rule = f"A rule on it holds for {LEVELS[metric.level]}" + (
        f", and takes `{metric.takes}`." if metric.takes else "."
    )
    facts = [*facts_about(metric), rule]
    return [f"{metric.id}: {metric.title}", metric.meaning, "\n".join(facts), f"{section.title}: {section.source}"]


def facts_about(metric: Metric) -> list[str]:
    return [
        f"Denominator: {metric.over}.",
        f"Undefined when {metric.undefined}.",
        *([f"{metric.better.capitalize()} is better."] if metric.better else []),
    ]


def _listing() -> str:
    rows = [[metric.id, metric.title, section.title] for section in SECTIONS for metric in section.metrics]
    others = [f"Findings: {', '.join(FINDINGS)}", f"Statistics: {', '.join(STATISTICS)}"]
    blocks: list[Block] = [Heading("Metrics"), TableBlock(["id", "name", "part"], rows), TextBlock(others)]
    return as_text(blocks)


def page() -> str:
    parts = [
        "# Metrics",
        "<!-- This whole page is generated: edit src/seatrial/metrics/definitions, and run scripts/reference.py. -->",
        "[Reports](../guides/reports.md) show these metrics, and [gates](../guides/ci.md) put limits on them. "
        "`seatrial explain METRIC` prints any entry, and [Statistics](../project/statistics.md) explains intervals.",
        "- Every metric is computed from the stored episodes alone, whatever their order.\n"
        "- An agent's crash, hang or spent budget is a failure. If Seatrial, a check, the world or a model server "
        "fails, the episode is errored. It is then left out of every rate, and counted beside it.\n"
        "- An unknown value is null, with a reason. It is never 0 or 1, and never passes a gate.\n"
        "- Episodes that a search chose for failing are marked adversarial, and are left out of ordinary rates.",
    ]
    for section in SECTIONS:
        rows = [f"| `{m.id}` | {m.meaning} | {m.over} | {m.undefined} |" for m in section.metrics]
        header = ["| Metric | Meaning | Denominator | Undefined when |", "|---|---|---|---|"]
        parts += [f"## {section.title}", section.source, "\n".join(header + rows)]
    causes = [f"| `{kind}` | {rule.__doc__} |" for kind, rule in RULES] + ["| `undetermined` | No rule applies. |"]
    parts += [
        "## Causes of failure",
        "Each failed episode gets the first cause whose rule holds, with a step as evidence. The rules read only the "
        "trace, so a cause is a lead and not a proof.",
        "\n".join(["| Cause | Rule |", "|---|---|", *causes]),
    ]
    return "\n\n".join(parts)
