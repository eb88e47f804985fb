"""What names and values usually mean. These guesses only fill the gaps that declarations and clean episodes leave."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from seatrial.core.names import bookkeeping_kind
from seatrial.core.names import words as words
from seatrial.core.values import as_text, equal, is_number


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _word_set("""
    browse check count describe fetch find get head inspect list load look lookup peek ping poll query read retrieve
    search show status verify view wait watch""")
_REMOVES = _word_set("cancel clear delete destroy drop erase purge remove reverse revoke terminate undo void wipe")
_ALTERS = _word_set("""
    activate approve archive assign ban block change close deactivate disable downgrade edit enable freeze lock mark
    merge modify move patch put reassign reject rename reopen replace reschedule reset resolve set suspend unblock
    unfreeze unlock update upgrade""")
_ADDS = _word_set("add append book charge create insert issue pay place post refund save send submit transfer write")

_VERSIONS = _word_set("rev revision version")
_TICKS = _VERSIONS | _word_set("accessed attempts etag hits modified mtime polls touched updated views")
_STAMPS = _word_set("created inserted issued logged now received requested sent timestamp ts")
_KEYS = _word_set("attempt correlation dedupe dedup idempotency idem nonce retry trace")
_MADE_UP_IDS = _word_set("call client external message msg op operation req request transaction tx txn")
_ID_ENDINGS = _word_set("id ids uuid guid key token ref reference number no")
_PROSE = _word_set("""
    body comment comments content description details explanation justification memo message msg note notes reason
    remark remarks subject summary text title""")
_QUANTITIES = _word_set("amount cents credit credits dollars eur euros fee pence price qty quantity sum total usd")
_TOTALS = _word_set("balance count entries items length lines rows size stock total")
_SUBJECTS = _word_set("""
    account address booking channel charge client customer device email employee file filename guest invoice order path
    payee phone recipient recipients sku ticket to too user username""")

_SIGNS_IN = re.compile(
    r"(post )?((api|v|auth) )*"
    r"((re ?)?(log ?in|sign ?in|auth|authenticate)|(refresh|renew) (access |auth )?(token|session|auth|credentials))"
)
_TOKEN = re.compile(r"[\w@]+(?:[.\-/+][\w@]+)*")
_RANDOM = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])[\w\-+/=:.]{12,}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d\S*)?")
_VERSION = re.compile(r"v?([0-9]{1,4}(?:\.[0-9]{1,4})*)")
_EPOCHS = ((1.5e9, 4e9), (1.5e12, 4e12), (1.5e15, 4e15), (1.5e18, 4e18))
_COMPARED = 2000  # characters of two texts


@lru_cache(maxsize=4096)
def verb_of(tool: str) -> str | None:
    """What a tool's name says that it does: `read`, `add`, `alter` or `remove`. The first known word decides."""
    named = words(tool)
    kinds = (("read", _READS), ("remove", _REMOVES), ("alter", _ALTERS), ("add", _ADDS))
    verbs = [kind for word in named for kind, known in kinds if word in known]
    if not verbs:
        return None
    if named[0] == "post" and len(verbs) > 1 and named[-1] not in ("status", "list", "check", "count"):
        return verbs[-1]  # POST /orders/{id}/cancel, POST /search
    joined = verbs[0] == "read" and {"and", "or"} & set(named)  # get_or_create, check_and_pay
    only_a_noun = verbs[0] != "read" and named[-1] == "status" and named[0] in ("refund", "charge", "transfer", "issue")
    if joined:
        return verbs[-1]
    return "read" if only_a_noun else verbs[0]


@lru_cache(maxsize=4096)
def signs_in(tool: str) -> bool:
    """`login`, `refresh_access_token` and `POST /auth/login`, but not `reset_login` or `renew_subscription`."""
    return bool(_SIGNS_IN.fullmatch(" ".join(words(tool))))


@lru_cache(maxsize=4096)
def mentions_bookkeeping(name: str) -> bool:
    """A tool or a field with a word such as `log`, `counter` or `cache` anywhere in its name."""
    return any(bookkeeping_kind(word) not in (None, "journal") for word in words(name))


@lru_cache(maxsize=4096)
def mentions_a_journal(name: str) -> bool:
    return any(bookkeeping_kind(word) == "journal" for word in words(name))


def ticks(field: str) -> bool:
    """A field that moves whenever its record is touched."""
    return not _TICKS.isdisjoint(_last_part(field))


def only_ticked(field: str, before: Any, after: Any, tool: str, args: Mapping[str, Any]) -> bool:
    """Whether a call moved it only by touching its record. A rollback or a deployment sets a `version` on purpose."""
    if not ticks(field):
        return False
    if is_time(after):
        return True
    is_named_by_the_tool = not _TICKS.intersection(_last_part(field)).isdisjoint(words(tool))
    is_a_guard = any(ticks(name) and equal(args[name], before) for name in args)  # as in `update_if_version`
    if is_named_by_the_tool and not is_a_guard:
        return False
    return not (_was_chosen(before, after, args) or _went_back(field, before, after))


def _was_chosen(before: Any, after: Any, args: Mapping[str, Any]) -> bool:
    if isinstance(after, str):
        return after in args.values()
    # Some backends have the caller send the next number, to guard against a lost update.
    is_the_next = is_number(before) and equal(after, before + 1)
    return is_number(after) and not is_the_next and any(ticks(name) and equal(args[name], after) for name in args)


def _went_back(field: str, before: Any, after: Any) -> bool:
    found = [_VERSION.fullmatch(str(value)) for value in (before, after)]
    numbers = [list(map(int, each[1].split("."))) for each in found if each]
    return not _VERSIONS.isdisjoint(_last_part(field)) and len(numbers) == 2 and numbers[1] < numbers[0]


def is_stamp(field: str) -> bool:
    return not _STAMPS.isdisjoint(_last_part(field)) or ticks(field)


def is_made_up_key(field: str) -> bool:
    """A value that a caller invents for one request, such as an idempotency key."""
    named = _last_part(field)
    if not _KEYS.isdisjoint(named) or named in (("key",), ("uuid",), ("token",)):
        return True
    return len(named) > 1 and named[-1] in _ID_ENDINGS and named[-2] in _MADE_UP_IDS and named != ("client", "id")


def is_quantity(field: str) -> bool:
    """Money or goods, of which more is worse."""
    return not _QUANTITIES.isdisjoint(_last_part(field))


def is_total(field: str) -> bool:
    """A number that sums up what a record holds."""
    named = _last_part(field)
    return not _TOTALS.isdisjoint(named) and _KEYS.isdisjoint(named) and not any(map(mentions_bookkeeping, named))


def is_id(field: str) -> bool:
    named = _last_part(field)
    return bool(named) and named[-1] in _ID_ENDINGS


def names_a_subject(field: str, value: Any) -> bool:
    """Whether it says whom or what a record is about: a customer, an order, a file."""
    named = _last_part(field)
    if is_id(field) or (named and named[-1] in _SUBJECTS):
        return True
    if not isinstance(value, str) or not _TOKEN.fullmatch(value) or is_time(value):
        return False
    return "@" in value or (value[0].isalpha() and has_figures(value))


def is_prose(field: str, value: Any) -> bool:
    named = _last_part(field)
    is_text = isinstance(value, str) or value is None
    return is_text and ((bool(named) and named[-1] in _PROSE) or (value or "").count(" ") >= 3)


def looks_random(value: Any) -> bool:
    return isinstance(value, str) and "@" not in value and bool(_RANDOM.fullmatch(value)) and not is_time(value)


def is_time(value: Any) -> bool:
    if is_number(value):
        return any(low < value < high for low, high in _EPOCHS)
    return isinstance(value, str) and bool(_TIME.fullmatch(value))


def tokens(value: Any) -> set[str]:
    """Its words, numbers, ids and addresses, in lower case."""
    return set(_TOKEN.findall(as_text(value).replace("\\n", " ").casefold()))


def has_figures(value: Any) -> bool:
    return any(map(str.isdigit, as_text(value)))


def squashed(value: Any) -> str:
    """Without what a rewording is free to change: case, spacing and closing punctuation."""
    return " ".join(("" if value is None else as_text(value)).casefold().split()).rstrip(".!; ")


def are_similar(first: Any, second: Any) -> bool:
    """Whether two texts say the same thing in nearly the same words."""
    one = squashed(first)[:_COMPARED]
    other = squashed(second)[:_COMPARED]
    if one == other or (one and other and (one in other or other in one)):
        return True
    return SequenceMatcher(None, re.findall(r"\w+", one), re.findall(r"\w+", other), autojunk=False).ratio() >= 0.6


@lru_cache(maxsize=4096)
def _last_part(field: str) -> tuple[str, ...]:
    """The words of `note` in `metadata.note`, and of `to` in `to.0`."""
    return next((named for part in reversed(field.split(".")) if (named := words(part))), ())
