"""HTML reports for tests: hostile runs to make them from, and a way to read one without a browser."""

import json
import zlib
from base64 import b64decode
from html.parser import HTMLParser

from support.made_up import LOST_REPLY, episode, steps

from seatrial.core.model import Message, ModelReply, ToolSpec
from seatrial.core.trace import (
    Change,
    CheckResult,
    Effect,
    Finding,
    ModelTranscript,
    ModelTurn,
    Notice,
    SentRequest,
    UserTurn,
)

HOSTILE = "</script><img src=x onerror=alert(1)>\"'`{{7*7}}]]>[a](b)|\x1b[2J\u202e&amp;"
SPELLED_OUT = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


def hostile_episodes():
    """Every name and every text is an attack on some format."""
    h = HOSTILE
    calls = steps((h, LOST_REPLY | {"args": {h: h}, "result": h, "shown": {"error": h}, "fault": h, "exception": h}))
    calls[0].requests = steps((h, {"args": h, "shown": h}))
    calls[0].effects = [Effect(h, h, "update", {h: h}, {h: 1})]
    transcript = ModelTranscript(
        [Message("user", h)], [ToolSpec(h, h, {})], [SentRequest(adds=[(0, 1)], tools=[(0, 1)])]
    )
    texts = dict.fromkeys(("prompt", "answer", "error", "output", "model"), h) | {
        "agent": h,
        "confidence": 0.5,
        "steps": calls,
        "transcript": transcript,
        "notices": [Notice(0, h, h)],
        "changes": [Change(h, 1)],
        "user_turns": [UserTurn(1, h, h)],
        "model_turns": [ModelTurn("digest", ModelReply(text=h), error=h)],
    }
    rows = []
    for task, trial in ((0, 0), (0, 1), (1, 0), (1, 1)):
        own = texts | {"task": f"{h}{task}", "trial": trial, "tags": {h: f"{h}{task}"}}
        harm = {"findings": [Finding(h, "high", 1, h)], "checks": [CheckResult(h, False, h)]}
        rows += [
            episode(**own),
            episode(**own, **harm, success=False, condition=h, end="crashed", fault_families={h: h}),
        ]
    return rows


def explained_episodes():
    """A clean episode and its stressed twin, whose tool pays twice. Both have effects and a conversation."""
    refunds = [Effect("shop", f"refunds/{key}", "insert", None, {"cents": 500}) for key in (1, 2)]
    closing = Effect("shop", "orders/A1", "update", {"id": "A1", "state": "open"}, {"id": "A1", "state": "closed"})
    requests = steps(("POST /refunds", LOST_REPLY | {"shown": {"error": "Gateway Timeout"}}), "POST /refunds")
    rows = []
    for condition, paid in (("baseline", 1), ("lost", 2)):
        pay = {"wrote": True, "effects": refunds[:paid], "requests": requests[-paid:]}
        calls = steps(*["look"] * 4, ("pay", pay), ("close", {"wrote": True, "effects": [closing]}))
        said = {"system": "You refund orders.", "user": "Refund A1", "assistant": f"Plan {condition}"}
        transcript = ModelTranscript(
            [Message(role, text) for role, text in said.items()],
            [ToolSpec("pay", "Pays a zebra.", {})],
            [SentRequest(adds=[(0, 2)], tools=[(0, 1)], reply=[(2, 3)])],
        )
        findings = [Finding("duplicate_write", "high", 5)] * (paid - 1)
        seen = {"steps": calls, "effects": [*refunds[:paid], closing], "transcript": transcript, "findings": findings}
        rows.append(episode(condition=condition, success=paid == 1, **seen))
    return rows


class Page(HTMLParser):
    """Its elements, and the text inside each one that has an id."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open, self._texts = [], [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("meta", "link", "input"):
            self._open.append((tag, dict(attributes).get("id", tag)))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag, f"</{tag}> closes something else"

    def handle_data(self, data):
        for name in {name for _, name in self._open}:
            self._texts.setdefault(name, []).append(data)

    def text(self, name):
        """Of the element with that id, or of all those with that tag and no id."""
        return " ".join("".join(self._texts[name]).split())

    @property
    def sections(self):
        return [attributes["id"] for tag, attributes in self.elements if tag == "section"]

    def unpacked(self, name):
        return [json.loads(line) for line in zlib.decompress(b64decode(self.text(f"packed-{name}"))).splitlines()]
