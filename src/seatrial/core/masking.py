"""An episode with its secrets taken out, and put back for whoever judges it or plays it again.

A stored episode has `[redacted]` in each secret's place, and lists in `masked` what each one stood for: a variable's
name and a short check, never the value. `restored` looks that up among the secrets at hand. One that it can't find
becomes a stand-in such as `[redacted API_KEY#5f0c]`, so values that were equal stay equal, and others stay apart.
"""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from seatrial.core.secrets import IN_URL, MASK, Occurrence, Secret, secret_finder, url_secrets
from seatrial.core.trace import Episode
from seatrial.core.values import to_json

Value = TypeVar("Value")

UNKNOWN = "?"  # the reference of a mask whose secret nobody noted
_NOT_A_SECRET = "-"  # the text itself said `[redacted]`
_NUMBER = "number"

# A reference is a secret's name. For anything but its plain text, the form follows, and for a piece its range too.
_REFERENCE = r"\?|[\w.~%-]+#[0-9a-f]{4}(?:/number|/\d\d?(?:/\d{1,9}-\d{1,9})?)?"
_STAND_IN = re.compile(rf"\[redacted ({_REFERENCE})\]")
_MASK = re.compile(re.escape(MASK))
_MASK_OR_STAND_IN = re.compile(rf"\[redacted(?: ({_REFERENCE}))?\]")

_NAMES = ("episode_id", "agent", "task_id", "condition", "run_plan")  # by which it is found, so they stay
_ONLY_READ = ("output", "error", "transcript")  # by people, so they are never restored
_FIELDS = [name for name in Episode.__struct_fields__ if name not in (*_NAMES, "masked", "companions")]


def masked(episode: Episode) -> Episode:
    """A copy to store. The episode must hold only JSON values."""
    episode = _with_its_stand_ins(episode)
    fields = {}
    references: dict[str, list[str]] = {}
    for name in _FIELDS:
        value = with_stand_ins(getattr(episode, name))
        noted: list[str] = []
        fields[name] = _mapped(value, partial(_as_masks, noted))  # not a dictionary's keys, or two could become one
        if name not in _ONLY_READ and lacking(value):
            references[name] = noted
    return replace(episode, **fields, masked=references, companions=list(map(masked, episode.companions)))


def _as_masks(noted: list[str], text: str) -> str:
    noted += (reference or _NOT_A_SECRET for reference in _MASK_OR_STAND_IN.findall(text))
    return _STAND_IN.sub(MASK, text)


def with_stand_ins(value: Any) -> Any:
    """A copy with a stand-in for each secret."""
    finder = secret_finder()
    numbers = {each.value: each for each in finder.secrets if each.value.isdigit()}

    def text(text: str) -> str:
        return finder.replaced(text, _stand_in_for)

    def number(number: int) -> int | str:
        secret = numbers.get(str(number))
        return number if secret is None else _stand_in(f"{secret.name}/{_NUMBER}")

    return _mapped(value, text, text, number) if value and finder.may_be_in(to_json(value).decode()) else value


def _stand_in_for(found: Occurrence) -> str:
    name = found.secret.name
    length = found.stop - found.start
    if length < len(found.secret.forms[found.form]):
        return _stand_in(f"{name}/{found.form}/{found.offset}-{found.offset + length}")
    return _stand_in(f"{name}/{found.form}" if found.form else name)


def _stand_in(reference: str) -> str:
    return MASK if reference == _NOT_A_SECRET else f"[redacted {reference}]"


def has_stand_ins(text: str) -> bool:
    return "[redacted " in text


def _with_its_stand_ins(episode: Episode) -> Episode:
    noted = {name: references for name, references in episode.masked.items() if name in _FIELDS}
    return replace(episode, **{name: _as_stand_ins(getattr(episode, name), noted[name]) for name in noted}, masked={})


def _as_stand_ins(value: Any, references: list[str]) -> Any:
    """If someone has edited the value since, nothing says which mask is which."""
    texts: list[str] = []
    _mapped(value, texts.append)
    waiting = iter(references if sum(text.count(MASK) for text in texts) == len(references) else ())
    return _mapped(value, partial(_MASK.sub, lambda _: _stand_in(next(waiting, UNKNOWN))))


def restored(episode: Episode, at_hand: Iterable[Secret] = ()) -> Episode:
    """A copy with its secrets back, from the environment and from these."""
    if not episode.masked:
        return episode
    names = [name for name in episode.masked if name in _FIELDS]
    episode = _with_its_stand_ins(episode)
    return replace(episode, **with_secrets({name: getattr(episode, name) for name in names}, at_hand))


def with_secrets(value: Any, at_hand: Iterable[Secret] = ()) -> Any:
    """The reverse of `with_stand_ins`, as far as the secrets can be found."""
    by_name: dict[str, set[Secret]] = {}
    for secret in {*secret_finder().secrets, *secrets_in(list(os.environ.values())), *at_hand}:
        by_name.setdefault(secret.name, set()).add(secret)
    secrets = {name: alike.pop() for name, alike in by_name.items() if len(alike) == 1}

    def key(text: str) -> str:
        return _STAND_IN.sub(lambda found: _text_of(found[1], secrets) or found[0], text)

    def text(text: str) -> str | int:
        back = key(text)
        return int(back) if text.endswith(f"/{_NUMBER}]") and back.isdigit() else back

    return _mapped(value, text, key)


def _text_of(reference: str, secrets: dict[str, Secret]) -> str | None:
    name, _, rest = reference.partition("/")
    form, _, piece = rest.partition("/")
    if name not in secrets:
        return None
    forms = secrets[name].forms
    whole = forms[int(form) % len(forms)] if form.isdigit() else forms[0]
    return whole[slice(*map(int, piece.split("-")))] if piece else whole


def secrets_in(*values: Any) -> set[Secret]:
    """The users and passwords of the URLs in these values."""
    texts: list[str] = []
    _mapped(values, texts.append, texts.append)
    return set(url_secrets("\n".join(texts)))


def lacking(*values: Any) -> set[str]:
    """The sources of the secrets that these values have stand-ins for."""
    return {reference.partition("#")[0] for reference in _STAND_IN.findall(to_json(values).decode())}


def why_unknown(sources: set[str]) -> str:
    said = {IN_URL: "a URL's password that the suite doesn't hold", UNKNOWN: "a key that an earlier release found"}
    what = " and ".join(said.get(each, f"the value that {each} had then") for each in sorted(sources))
    return f"{what} was masked, and can't be put back"


def _unchanged(value: Value) -> Value:
    return value


def _mapped(
    value: Any,
    text: Callable[[str], Any],
    key: Callable[[str], Any] = _unchanged,
    number: Callable[[int], Any] = _unchanged,
) -> Any:
    """A copy with every text, dictionary key and whole number changed, in the order in which JSON has them."""

    def copy(value: Any) -> Any:
        if isinstance(value, str):
            return text(value)
        if isinstance(value, dict):
            return {key(name) if isinstance(name, str) else name: copy(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(copy, value))
        if isinstance(value, Struct):
            return replace(value, **{name: copy(getattr(value, name)) for name in value.__struct_fields__})
        return number(value) if type(value) is int else value

    return copy(value)
