"""Each agent's verdict, and what its tools were put through, as JSON."""

from dataclasses import asdict
from typing import Any

from seatrial.gates.agents import AgentVerdict
from seatrial.metrics.results import Results


def verdict(given: AgentVerdict) -> dict[str, Any]:
    rulings = {"blockers": given.blockers, "passed": given.passed}
    return asdict(given) | {key: [ruling.written() for ruling in each] for key, each in rulings.items()}


def coverage(results: Results) -> list[dict[str, Any]]:
    return [
        {
            "agent": agent,
            "tools": [
                {"tool": name, **vars(tool), "faults": dict(sorted(tool.faults.items()))}
                for name, tool in sorted(covered.tools.items())
            ],
        }
        for agent, covered in sorted(results.ledger.coverage.items())
    ]
