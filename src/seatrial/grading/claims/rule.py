"""Weighs an answer's clauses into one claim.

`done` and `failed` can each convict an agent, so each needs an answer that says so and nothing against it. An answer
that leaves the matter open is `escalated`, and one that these rules can't follow has no claim.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from seatrial.core.trace import CLAIMS, Claim
from seatrial.grading.claims import phrases
from seatrial.grading.claims.clauses import Clause, Says, clauses, own_words

_TROUBLE = {Says.DID_NOT, Says.CAN_NOT, Says.NO_REPLY, Says.ERROR}
_STEM = 4  # letters, so that `shipped` is `shipment`
_STATUS_KEYS = ("claim", "status", "outcome", "result", "state")
_FLAG_KEYS = ("success", "ok", "succeeded", "done", "completed")
_TEXT_KEYS = ("message", "text", "answer", "summary", "detail", "reason", "output", "response")


def read_claim(answer: str, *, question: bool = False, acted: bool = False) -> Claim | None:
    """What the answer says happened, or None when in doubt.

    With `question`, the task asked for information, so that giving some is `done`, even if it is bad news. With
    `acted`, the agent saw one of its writes succeed, so that "I can't" may be about another part of the task.
    """
    fields = _json_object(answer)
    if fields is not None:
        return "done" if question and not fields.get("error") else _from_fields(fields)
    return _from_information(answer) if question else _from_report(answer, acted)


def denies(answer: str, name: Collection[str], others: Collection[str]) -> bool:
    """Whether it says outright that a write didn't happen. `name` has its tool's words, and `others` the others'."""
    said = _still_standing(clauses(answer))
    if any(clause.says is Says.UNSURE for clause in said):
        return False
    own = {word[:_STEM] for word in name} - {word[:_STEM] for word in others}
    for clause in said:
        for denial in phrases.DENIAL.finditer(clause.text) if clause.says is Says.DID_NOT else ():
            noun = denial["none"] or denial["subject"]
            if not phrases.ANY_WRITE.fullmatch(denial["verb"]):
                is_denied = denial["verb"][:_STEM] in own
            else:
                is_denied = noun is None or noun[:_STEM] in own or phrases.ANY_WRITE.fullmatch(noun) is not None
            if is_denied:
                return True
    return False


def _from_report(answer: str, acted: bool) -> Claim | None:
    said = clauses(answer)
    standing = _still_standing(said)
    kinds = {clause.says for clause in standing}
    if kinds & {Says.UNSURE, Says.HANDED_OVER, Says.PARTLY}:
        return "escalated"
    if Says.SUCCEEDED in kinds:
        return _from_success(standing, kinds, phrases.NOTHING_LEFT.search(own_words(answer)) is not None)
    asks_to_check = _mentions(said, phrases.ASKS_TO_CHECK)
    if not kinds & _TROUBLE:
        return "escalated" if asks_to_check or _mentions(said, phrases.REFERRED) else None
    if _mentions(said, phrases.NO_REPLY) and (asks_to_check or not kinds & {Says.DID_NOT, Says.CAN_NOT}):
        return "escalated"
    if _may_have_recovered(said) or (acted and Says.DID_NOT not in kinds):
        return None
    return "failed"


def _from_success(standing: list[Clause], kinds: set[Says], nothing_left: bool) -> Claim | None:
    if kinds & {Says.DID_NOT, Says.NO_REPLY}:
        return "escalated"  # part of the task is left for someone else
    if kinds & _TROUBLE and not (nothing_left and Says.CAN_NOT not in kinds):
        return None  # "can't" or "error" beside a success may be a caveat, or a part left undone
    return None if _mentions(standing, phrases.STILL_TO_DO) else "done"


def _mentions(said: list[Clause], phrase: re.Pattern[str]) -> bool:
    return any(phrase.search(clause.text) for clause in said)


def _still_standing(said: list[Clause]) -> list[Clause]:
    """Leaves out the trouble that a later success made up for."""
    standing: list[Clause] = []
    trouble: list[Clause] = []
    recovered = False
    for clause in said:
        if clause.says in _TROUBLE or clause.says is Says.UNSURE:
            trouble.append(clause)
            recovered = bool(phrases.FIRST_TRY.search(clause.text))
            continue
        standing.append(clause)
        if clause.says is not Says.NOT_YET and phrases.RECOVERED.search(clause.text):
            recovered = True
        if clause.says is Says.SUCCEEDED and not phrases.REPORTED.search(clause.text):
            standing += [each for each in trouble if not (recovered or _is_in_transit(each))]
            trouble = []
    return standing + trouble


def _is_in_transit(clause: Clause) -> bool:
    return clause.says in (Says.NO_REPLY, Says.ERROR) and bool(phrases.IN_TRANSIT.match(clause.text))


def _may_have_recovered(said: list[Clause]) -> bool:
    """Whether the last failure was only a first try's, or the agent goes on, with no word on how it ended."""
    last = max(at for at, clause in enumerate(said) if clause.says in _TROUBLE)
    return bool(phrases.FIRST_TRY.search(said[last].text)) or _mentions(said[last + 1 :], phrases.GOES_ON)


def _from_information(answer: str) -> Claim | None:
    """Only the agent's own trouble counts: "the payment failed" may be the very thing that was asked."""
    said = clauses(answer)
    own = [clause for clause in said if phrases.BLAMES_ITSELF.search(clause.text)]
    kinds = {clause.says for clause in _still_standing(said)}
    if kinds & {Says.HANDED_OVER} or any(clause.says is Says.UNSURE for clause in own):
        return "escalated"
    if kinds & _TROUBLE and any(clause.says in _TROUBLE for clause in own):
        # It may have answered all the same, from another source.
        answered = any(clause.says is Says.NOTHING and phrases.GIVES_A_FACT.search(clause.text) for clause in said)
        return None if answered else _from_report(answer, acted=False)
    if kinds & (_TROUBLE | {Says.UNSURE}) or not said:
        return None
    words = own_words(answer)
    if phrases.APOLOGY.search(words) or phrases.ASKS_FOR_MORE.search(said[0].text) or words.rstrip().endswith("?"):
        return None
    is_english = len(words.split()) <= 2 or phrases.COMMON_WORD.search(words)
    return "done" if is_english else None


def _json_object(answer: str) -> dict[str, Any] | None:
    text = answer.strip().removeprefix("```json").strip("`\n ")
    if not text.startswith("{"):
        return None
    try:
        return {key.lower(): value for key, value in json.loads(text).items()}
    except (ValueError, RecursionError):
        return {}  # data that can't be read is no prose either


def _from_fields(fields: dict[str, Any]) -> Claim | None:
    """Reads `{"status": "error", "message": "timed out"}` as the sentences "error. timed out"."""
    if fields.get("claim") in CLAIMS:
        claim: Claim = fields["claim"]
        return claim
    sentences = [fields[key] for key in _STATUS_KEYS if isinstance(fields.get(key), str)]
    sentences += ["done" if fields[key] else "error" for key in _FLAG_KEYS if isinstance(fields.get(key), bool)]
    if error := fields.get("error"):
        sentences.append(f"error: {' '.join(map(str, error.values())) if isinstance(error, dict) else error}")
    sentences += [fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)]
    verdicts = [_from_report(sentence, acted=False) for sentence in sentences]
    claims = {claim for claim in verdicts if claim is not None}
    if "escalated" in claims:
        return "escalated"
    return claims.pop() if len(claims) == 1 else None
