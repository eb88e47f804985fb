"""ISO dates and times in American or compact form, and back."""

import re
from datetime import date

_ZONE = r"(?P<zone>Z|[+-]\d\d:?\d\d)?"
_SECONDS = r"(?P<s>[0-5]\d(?:\.\d+)?)"


def _pattern(day: str, gap: str, time: str) -> re.Pattern[str]:
    return re.compile(f"(?:{day})?(?:(?(y)(?P<gap>{gap})){time}{_ZONE})?", re.ASCII)


_ISO = _pattern(
    r"(?P<y>\d{4})-(?P<m>\d\d)-(?P<d>\d\d)", "[T ]", rf"(?P<h>[01]\d|2[0-3]):(?P<n>[0-5]\d)(?::{_SECONDS})?"
)
_AMERICAN = _pattern(
    r"(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d{4})",
    ",? ",
    rf"(?P<h>0?[1-9]|1[0-2]):(?P<n>[0-5]\d)(?::{_SECONDS})? ?(?P<half>[AaPp])[Mm] ?",
)
_COMPACT = _pattern(
    r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)", "T", rf"(?P<h>[01]\d|2[0-3])(?P<n>[0-5]\d){_SECONDS}?"
)
_ABOUT_TIME = {
    "after", "at", "before", "date", "day", "deadline", "due", "end", "ends", "expires", "from", "on", "since", "start",
    "starts", "time", "timestamp", "to", "until", "when",
}  # fmt: skip

FORMATS = {
    "date": ("MM/DD/YYYY", "YYYYMMDD"),
    "time": ("H:MM AM", "HHMM"),
    "date-time": ("MM/DD/YYYY H:MM AM", "YYYYMMDDTHHMM"),
}


def is_about_time(key: str) -> bool:
    return not _ABOUT_TIME.isdisjoint(word.lower() for word in re.findall("[A-Z]?[a-z]+", key))


class Dates:
    """Whatever `show` has given out, `read` turns back into the very text that it last stood for."""

    def __init__(self, compact: bool) -> None:
        self.true: dict[str, str] = {}  # by how they were shown
        self._compact = compact
        self._gap = "T"  # between the date and the time, as this world last wrote it

    def show(self, text: str, times_too: bool) -> str:
        """A bare 12:30 may be a score or a duration, so the caller says whether it is a time."""
        found = _read(_ISO, text)
        if found is None or not (found["y"] or times_too):
            return text
        self._gap = found["gap"] or self._gap
        day = ""
        time = ""
        if found["y"]:
            day = found.expand(r"\g<y>\g<m>\g<d>" if self._compact else r"\g<m>/\g<d>/\g<y>")
            self.true[day] = text[:10]
        if found["h"] and self._compact:
            time = found.expand(r"\g<h>\g<n>\g<s>\g<zone>")
        elif found["h"]:
            hour = int(found["h"])
            clock = ":".join(filter(None, (str(hour % 12 or 12), found["n"], found["s"])))
            time = f"{clock} {'AM' if hour < 12 else 'PM'} {found['zone'] or ''}".strip()
        shown = ("T" if self._compact else " ").join(filter(None, (day, time)))
        self.true[shown] = text
        return shown

    def read(self, text: str) -> str:
        """Also one that the agent worked out for itself."""
        found = _read(_COMPACT if self._compact else _AMERICAN, text)
        if text in self.true or found is None:
            return self.true.get(text, text)
        day = ""
        time = ""
        if found["y"]:
            day = f"{found['y']}-{found['m']:0>2}-{found['d']:0>2}"
        if found["h"]:
            hour = int(found["h"]) if self._compact else int(found["h"]) % 12 + 12 * (found["half"] in "Pp")
            time = ":".join(filter(None, (f"{hour:02}", found["n"], found["s"]))) + (found["zone"] or "")
        return self._gap.join(filter(None, (day, time)))


def _read(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    found = pattern.fullmatch(text) if text[:1].isdigit() else None
    try:
        if found is not None and found["y"]:
            date(int(found["y"]), int(found["m"]), int(found["d"]))
    except ValueError:
        return None
    return found
