"""For tests of import, export and production: small logs, and what import makes of them."""

import json
from itertools import count

from support.harness import ROOT
from support.in_process import command

from seatrial.api import Run

TRACES = ROOT / "examples" / "production" / "traces.jsonl"
_numbers = count(1)


def saved(path, content):
    """Text as it is, a list as JSON Lines, and a mapping as JSON."""
    if not isinstance(content, str):
        content = "".join(json.dumps(row) + "\n" for row in (content if isinstance(content, list) else [content]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


class Imported:
    def __init__(self, folder, *args):
        self.path = folder / f"run-{next(_numbers)}"
        done = command("import", *args, "--out", self.path)
        assert done.code == 0, done.err
        self.said = done.err
        self.episodes = list(Run(self.path).episodes())

    def report(self):
        return Run(self.path).report()

    def metrics(self):
        return self.report()["results"][0]["metrics"]


def refusal(folder, *args):
    """What import says of bad input. It must leave no run behind."""
    done = command("import", *args, "--out", folder / "refused")
    assert (done.code, (folder / "refused").exists()) == (2, False), done.err
    return done.err


def span(trace, number, parent, name, attributes=None, at=0, error=None):
    def typed(value):
        kinds = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
        return {kinds[type(value)]: value} if type(value) in kinds else {"stringValue": json.dumps(value)}

    return {
        "traceId": f"{trace:032X}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str((at + number) * 10**9),
        "endTimeUnixNano": str((at + (number + 1 if parent else 20)) * 10**9),
        "attributes": [{"key": key, "value": typed(value)} for key, value in (attributes or {}).items()],
        "status": {"code": 2, "message": error} if error else {},
    }


def tool_span(trace, number, tool, args, result=None, parent=1, **rest):
    content = {"gen_ai.tool.call.arguments": args} | ({} if result is None else {"gen_ai.tool.call.result": result})
    return span(trace, number, parent, f"execute_tool {tool}", content, **rest)


def batch(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
