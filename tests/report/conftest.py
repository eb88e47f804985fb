from pathlib import Path

import pytest
from support.in_process import command
from support.made_up import stored
from support.pages import Page


@pytest.fixture
def page_of(tmp_path, capsys, monkeypatch):
    """Stores the episodes as the run `run`, in a folder of its own, and reads its page. None reuses that run."""
    monkeypatch.chdir(tmp_path)

    def make(rows, *flags, **manifest):
        if rows is not None:
            stored(Path("run"), rows, **manifest)
        code, html, errors = command("report", "run", "--format", "html", *flags)
        assert code == 0, errors
        return Page(html)

    return make
