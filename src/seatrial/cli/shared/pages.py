"""The HTML report that a run keeps in its folder. One that can't be written changes no verdict."""

from pathlib import Path

from seatrial.batteries import preset_gates, sections
from seatrial.cli.shared.exits import say
from seatrial.core.text import printable
from seatrial.gates.stored import read_results
from seatrial.metrics.results import Results
from seatrial.report.html.page import FILE_NAME, as_html, page_report, save_beside
from seatrial.report.views.summary import Report
from seatrial.store.reader import StoredRun


def offer_page(run: StoredRun, results: Results | None = None, report: Report | None = None) -> None:
    """Writes it, and says where it is. `results` and `report` save reading the run again."""
    if page := _write(run, results, report):
        print(f"Open the report in a browser:\n  {printable(str(page))}")


def renew_page(run: StoredRun, results: Results | None) -> None:
    """A page that is already there must not go on showing an earlier verdict."""
    if (run.path / FILE_NAME).exists():
        _write(run, results, None)


def _write(run: StoredRun, results: Results | None, report: Report | None) -> Path | None:
    results = results or read_results(run)
    report = report or page_report(run, results, sections(), gates=preset_gates())
    try:
        return save_beside(run, as_html(run, results, report, sections=sections()))
    except OSError as error:
        remedy = "`seatrial report --output FILE.html` makes it"
        say(f"Warning: the HTML report wasn't written: {error.strerror}. {remedy}.")
        return None
