"""A try from its command line to its folder: a suite, a run, and the cases that a hunt finds."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.hunt.search.launch import Hunted, one_agent, run_hunt
from seatrial.hunt.trying.checkup import Checkup, refusals
from seatrial.hunt.trying.suite_file import TryRequest, write_suite
from seatrial.suite.running.launch import Options


def run_try(request: TryRequest, families: str, budget: int, options: Options, say: Callable[[str], None]) -> Hunted:
    """Raises InputError or NothingToJudge for a bad set-up."""
    assert options.out is not None
    path = write_suite(request, options.out)
    checkup = Checkup(request, options.out, say)
    try:
        hunted = run_hunt(one_agent(path, None), families, budget, None, options, say, watch=checkup.watch)
    except InputError as error:
        _remove_if_unused(path)
        if (
            error.file is not None and Path(error.file).resolve() == path.resolve()
        ):  # the user typed flags, and has never seen that file
            raise InputError(re.sub(r"^(task|agent) '[\w-]+': | or beside the suite", "", error.message)) from None
        raise
    if checkup.refused:
        say(refusals(checkup.refused))
    return hunted


def _remove_if_unused(suite: Path) -> None:
    """So that the corrected command can have the same --out."""
    with suppress(OSError):
        if list(suite.parent.iterdir()) == [suite]:
            suite.unlink()
            suite.parent.rmdir()
