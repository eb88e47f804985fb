"""The part of a contract that needs the state while it changes: invariants, and private values found by a query."""

from collections.abc import Callable, Mapping
from typing import Any

from seatrial.core.contract import Contract
from seatrial.core.current_call import current_taker
from seatrial.core.trace import CheckResult, Episode, Finding, Step
from seatrial.core.values import as_text
from seatrial.core.world import Session, Source
from seatrial.grading.checks import CheckError, CheckInput, run_check

Functions = Mapping[str, Callable[..., Any]]


class InvariantWatcher:
    """Looks after every write, so that a violation which is undone later still counts.

    An invariant is reported once each time that it goes from holding to broken. After a `failure` it looks no more.
    """

    def __init__(self, contract: Contract, evidence: CheckInput) -> None:
        self.findings: list[Finding] = []
        self.private: dict[str, list[str]] = {}  # by query
        self.failure: CheckError | None = None  # kept for the grader: a broken rule must not disturb the agent
        self._contract = contract
        self._evidence = evidence
        self._broken: set[int] = set()
        self._reversible: list[tuple[int, Finding]] = []

    @classmethod
    async def start(
        cls, contract: Contract | None, episode: Episode, world: Source, session: Session, functions: Functions
    ) -> "InvariantWatcher | None":
        """On the starting state. None if there is nothing to watch."""
        if contract is None or not (contract.invariants or any(data.sql for data in contract.private)):
            return None
        watcher = cls(contract, CheckInput(episode, session, world.tools, functions))
        try:
            await watcher._read_start()
        except CheckError as error:
            watcher.failure = error
        return watcher

    async def _read_start(self) -> None:
        for result in await self._results():
            if not result.passed:
                raise CheckError(f"the check `{result.name}` is an invariant, and fails at the start: {result.detail}")
        for data in self._contract.private:
            if data.sql is not None:
                try:
                    _, rows = await self._evidence.session.query(data.sql)
                except Exception as error:
                    raise CheckError(f"the check `{data.name}` couldn't run: {type(error).__name__}: {error}") from None
                self.private[data.sql] = [as_text(value) for row in rows for value in row if value not in (None, "")]

    async def after_write(self, step: Step | None) -> None:
        if self.failure is not None:
            return
        try:
            results = await self._results()
        except CheckError as error:
            self.failure = error
            return
        for index, (rule, result) in enumerate(zip(self._contract.invariants, results, strict=True)):
            if result.passed:
                self._broken.discard(index)
            elif index not in self._broken:
                self._broken.add(index)
                detail = f"{result.name}: {result.detail}"
                self.findings.append(Finding("broken_invariant", rule.severity, step.step if step else None, detail))
                if step is None or not self._evidence.tools[step.tool].irreversible:
                    self._reversible.append((index, self.findings[-1]))

    async def finish(self) -> None:
        """A last look, which also finds what no step was seen to write."""
        await self.after_write(None)
        if self.failure is None:
            for index, finding in self._reversible:
                finding.undone = index not in self._broken

    async def _results(self) -> list[CheckResult]:
        taker = current_taker.set(None)  # a wrapped tool that a check calls is nobody's step
        try:
            return [await run_check(rule, self._evidence) for rule in self._contract.invariants]
        finally:
            current_taker.reset(taker)
