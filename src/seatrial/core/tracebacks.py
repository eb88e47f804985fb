"""An exception from the user's code, as a trace records it."""

import traceback

_OUR_FOLDER = __file__.removesuffix("core/tracebacks.py")


def describe(error: BaseException) -> str:
    """The error's own line, then its traceback without Seatrial's frames."""
    report = traceback.TracebackException.from_exception(error)
    theirs = [frame for frame in report.stack if not frame.filename.startswith(_OUR_FOLDER)]
    report.stack[:] = theirs or report.stack
    headline = f"{type(error).__name__}: {report}".partition("\n")[0].removesuffix(": ")
    return f"{headline[:500]}\n{''.join(report.format())[-20_000:]}"
