"""The manual's commands work, its links lead somewhere, and its references leave nothing out."""

import os
import re
import runpy
import shlex

import pytest
from support.harness import ROOT
from support.harness import seatrial as command
from typer.testing import CliRunner

import seatrial
from seatrial.cli.app import app
from seatrial.core.condition import Fault, Limits
from seatrial.core.task import Task
from seatrial.faults.registry import KINDS
from seatrial.grading.rules import FINDINGS
from seatrial.suite.spec.schema import ConditionSpec, SuiteSpec

DOCS = ROOT / "docs"
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def follow(page, folder):
    """Saves each block that names its file, runs each `seatrial` line, and finds each sample in what they print."""
    printed = ""
    for language, block in BLOCK.findall(page.read_text()):
        if file := re.match(r"# (\S+\.(py|yaml))\n", block):
            (folder / file[1]).write_text(block)
        elif language == "text":
            assert block in printed
        for line in re.findall(r"^seatrial .*", block, re.MULTILINE) if language == "sh" else ():
            result = command(*shlex.split(line, comments=True)[1:], cwd=folder, env=os.environ | {"COLUMNS": "100"})
            assert result.returncode == int(line.partition("# exits ")[2] or 0), (
                f"{line}\n{result.stdout}{result.stderr}"
            )
            printed += result.stdout
    return printed


def test_the_tutorial(tmp_path):
    printed = follow(DOCS / "tutorial.md", tmp_path)
    assert "find_event" in printed.partition("hunts/first/cases/")[2]
    assert (tmp_path / "runs" / "first" / "report.html").is_file()


def test_the_readmes_own_agent(tmp_path):
    assert "duplicate_write" in follow(ROOT / "README.md", tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", page.read_text())):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.rglob("*.md") if f"({page.relative_to(ROOT)}" not in readme] == []


def test_the_generated_reference_is_current():
    stale = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["stale"]()
    assert [file.name for file in stale] == [], "run `python scripts/reference.py`"


def keys(*specs):
    return [field.alias or name for spec in specs for name, field in spec.model_fields.items() if name != "json_schema"]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("suite.md", keys(SuiteSpec, ConditionSpec, Task, Limits)),
        ("faults.md", [*keys(Fault), *(kind for kind in KINDS if KINDS[kind].built_in)]),
        ("findings.md", FINDINGS),
        ("commands.md", [each.name for each in app.registered_commands]),
        ("python.md", seatrial.__all__),
    ],
)
def test_a_reference_leaves_nothing_out(page, names):
    text = (DOCS / "reference" / page).read_text()
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


def help_of(*words):
    return CliRunner().invoke(app, [*words, "--help"], prog_name="seatrial", terminal_width=78).output


def test_help_gives_each_command_one_whole_line():
    text = help_of()
    for each in app.registered_commands:
        assert re.search(rf"^  {each.name} +{re.escape(each.short_help)}$", text, re.MULTILINE)


def test_every_commands_help_ends_with_an_example_on_one_line():
    for each in app.registered_commands:
        text = help_of(each.name)
        assert text.splitlines()[-1].startswith(f"  seatrial {each.name}")
        assert "None" not in text.splitlines()[0]


def test_every_flag_in_the_manual_is_its_commands():
    helps = {each.name: help_of(each.name) for each in app.registered_commands}
    wrong = [
        f"{page.name}: {name} {flag}"
        for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]
        for name, rest in re.findall(rf"(?:seatrial |`)({'|'.join(helps)}) ([^`|#&\n]*)", page.read_text())
        for flag in re.findall(r"(?<!\S)--[a-z-]+", rest)
        if not re.search(rf"^  {flag} ", helps[name], re.MULTILINE)
    ]
    assert not wrong
