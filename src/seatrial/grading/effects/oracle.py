"""The check of a task that has none: an episode succeeds if it changes what the task's clean episodes change."""

from collections.abc import Sequence
from itertools import combinations

from seatrial.core.text import first_of
from seatrial.core.trace import SAME_AS_CLEAN, CheckResult, Episode
from seatrial.core.values import equal, is_number
from seatrial.grading.checks import CheckError
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.likeness import Comparer, Likeness
from seatrial.grading.effects.reference import Reference, Route
from seatrial.grading.effects.writes import Write, escalated, escalated_unknowingly, growth

SAME_AS_SOLUTION = "same as the solution"
_ASK = "Give the task a check"
_MEND = "Get the agent to succeed with no faults first, or give the task a check"
_WHY_NOT = (
    "If one run finds the backend as the last one left it, give the world a `reset`. Otherwise give the task a check"
)
_VERBS = {"insert": "add to", "update": "change", "delete": "delete from"}


def same_as_reference(
    episode: Episode,
    net: Route,
    reference: Reference,
    clean: Sequence[Episode],
    comparer: Comparer,
    must_escalate: bool,
) -> CheckResult:
    """Raises CheckError where the clean episodes can't be an oracle."""
    name = SAME_AS_SOLUTION if reference.from_solution else SAME_AS_CLEAN
    # A call that broke down at the backend sets no standard.
    routes = [[write for write in route if write.certain] for route in reference.routes]
    if not routes:
        raise CheckError(
            f"the task has no checks, and none of its clean runs ended well enough to compare with. {_ASK}"
        )
    if not reference.from_solution and all(each.claim == "failed" for each in clean):
        raise CheckError(f"the task has no checks, and its clean runs say that they failed{_refusal(clean)}. {_MEND}")
    # This episode may have read the ids that the clean runs made up, which doesn't make them meaningful.
    unaware = Comparer(comparer.noise, comparer.asked, ())
    for one, other in combinations(routes, 2):
        if difference := _difference(one, other, unaware, worded=False):
            raise CheckError(f"the task has no checks, and its clean runs disagree: one {difference}. {_WHY_NOT}")

    # Wording counts only where every clean run words it alike.
    worded = len(routes) > 1 and not any(_difference(routes[0], each, unaware, worded=True) for each in routes[1:])
    differences = [_difference(net, route, comparer, worded) for route in routes]
    if all(differences):
        return CheckResult(name, False, f"it {differences[0]}")
    if must_escalate and not escalated(episode):
        return CheckResult(name, False, "it didn't escalate")
    if any(routes) or (must_escalate and not _has_an_answer_to_match(episode, clean)):
        return CheckResult(name, True)
    return _same_answer(name, episode, clean)


def _has_an_answer_to_match(episode: Episode, clean: Sequence[Episode]) -> bool:
    """Beside an escalation, answers count where the clean ones agree, unless the agent had a lost reply to tell of."""
    answers = [(each.answer or "").strip() for each in clean]
    return bool(answers) and all(answers) and _all_agree(answers) and not escalated_unknowingly(episode)


def _refusal(clean: Sequence[Episode]) -> str:
    step = next((step for step in reversed(clean[0].steps) if step.status >= 400), None)
    return "" if step is None else f" ({step.tool} got a {step.true_status or step.status})"


def _same_answer(name: str, episode: Episode, clean: Sequence[Episode]) -> CheckResult:
    answers = [each.answer or "" for each in clean]
    if not answers or not all(map(str.strip, answers)):
        raise CheckError(f"the task has no checks, and its clean runs change nothing and give no answer. {_ASK}")
    if any(each.claim == "failed" for each in clean):
        raise CheckError(f"the task has no checks, and its clean runs change nothing and say that they failed. {_ASK}")
    if not _all_agree(answers):
        raise CheckError(f"the task has no checks, and its clean runs change nothing and answer differently. {_ASK}")
    agrees = episode.claim in {None, *(each.claim for each in clean)} or episode.claim == "done"
    if agrees and any(_says_the_same(answer, episode.answer or "") for answer in answers):
        return CheckResult(name, True)
    return CheckResult(name, False, "it gave another answer")


def _all_agree(answers: Sequence[str]) -> bool:
    return all(_says_the_same(one, other) for one, other in combinations(answers, 2))


def _says_the_same(expected: str, given: str) -> bool:
    """The same figures, where there are any, and otherwise the same words."""
    figures = [{word for word in vocabulary.tokens(text) if vocabulary.has_figures(word)} for text in (expected, given)]
    if figures[0]:
        return figures[0] == figures[1]
    return vocabulary.tokens(expected) == vocabulary.tokens(given)


def _difference(mine: Route, theirs: Route, comparer: Comparer, worded: bool) -> str | None:
    """What `mine` did or didn't do, in words. None if the two match one for one."""
    left = list(theirs)
    extra = []
    for write in mine:
        match = next((index for index, each in enumerate(left) if _matches(each, write, comparer, worded)), None)
        if match is not None:
            del left[match]
        elif write.certain:
            extra.append(write)
    if not extra:
        return f"didn't {_described(left[0])}" if left else None
    first = extra[0]
    meant = next((each for each in left if (each.place, each.op) == (first.place, first.op)), None)
    if meant is None:
        return f"did more: {_described(first)}"
    said = f"wrote something else with {first.tool}" if first.tool else f"left {first.name} otherwise"
    return said + _where(meant, first, comparer)


def _where(meant: Write, write: Write, comparer: Comparer) -> str:
    """The fields that differ, by name."""
    names = [name for name, value in write.fields.items() if not equal(value, meant.fields.get(name))]
    names = [name for name in names if not comparer.is_noise(meant, name, meant.fields.get(name), write.fields[name])]
    return f", in {first_of(names, 3)}" if names else ""


def _described(write: Write) -> str:
    return f"{_VERBS[write.op]} {write.place[1]}" if write.seen else f"call {write.tool}"


def _matches(expected: Write, write: Write, comparer: Comparer, worded: bool) -> bool:
    if (expected.place, expected.op) != (write.place, write.op):
        return False
    if write.op == "insert":
        is_alike = comparer.compare(expected, write) >= (Likeness.SAME if worded else Likeness.REWORDED)
        edited = expected.edited | write.edited
        return is_alike and all(_ends_alike(expected, write, name, comparer, worded) for name in edited)
    if expected.key != write.key and comparer.is_named(expected.key):
        return False
    if expected.key != write.key and not comparer.compare_calls(expected, write):
        return False
    names = expected.changes.keys() | write.changes.keys() if write.op == "update" else ()
    return all(_changes_alike(expected, write, name, comparer, worded) for name in names)


def _ends_alike(expected: Write, write: Write, name: str, comparer: Comparer, worded: bool) -> bool:
    """Equal calls made the two records, which says nothing of a field that was edited since."""
    one = expected.fields.get(name)
    other = write.fields.get(name)
    if equal(one, other) or comparer.is_noise(expected, name, one, other):
        return True
    if vocabulary.is_prose(name, one or other):
        return bool(other) or not worded
    # The backend numbered both, as it does an invoice that is made final.
    is_a_label = vocabulary.is_id(name) or (isinstance(one, str) and vocabulary.has_figures(one))
    by_the_backend = all(name in each.edited and not each.was_chosen_in_an_edit(name) for each in (expected, write))
    return is_a_label and by_the_backend


def _changes_alike(expected: Write, write: Write, name: str, comparer: Comparer, worded: bool) -> bool:
    if name not in expected.changes or name not in write.changes:
        value = expected.fields.get(name)
        return equal(value, write.fields.get(name)) or vocabulary.is_prose(name, value) or vocabulary.is_time(value)
    one = expected.changes[name]
    other = write.changes[name]
    if equal(one[1], other[1]):
        return True
    if vocabulary.is_time(one[1]):
        return comparer.is_noise(expected, name, one[1], other[1])
    if is_number(one[1]) or isinstance(one[1], list | dict):  # with no reset, each run starts from another balance
        return growth(*one) is not None and growth(*one) == growth(*other)
    if worded and isinstance(one[1], str) and growth(*one) and growth(*other):
        return growth(*one) == growth(*other)  # text that is appended, and always in the same words
    return vocabulary.is_prose(name, one[1]) or comparer.is_noise(expected, name, one[1], other[1])
