"""The command line, without the cost of a new process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from seatrial.cli.app import main


class Done(NamedTuple):
    code: int
    out: str
    err: str


def command(*args):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    code = 0
    with patch.object(sys, "argv", ["seatrial", *map(str, args)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as exit_:
            code = exit_.code
    return Done(code, out.buffer.getvalue().decode(), err.getvalue())
