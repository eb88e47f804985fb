"""The manual's commands work, its links lead somewhere, and its references leave nothing out."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.harness import COMMAND, EXAMPLES, ROOT, SHOP, kinds, write
from support.harness import seatrial as command
from typer.testing import CliRunner

import seatrial
from seatrial.cli.app import app
from seatrial.core.task import Task
from seatrial.faults.registry import KINDS
from seatrial.grading.rules import FINDINGS
from seatrial.store.reader import StoredRun
from seatrial.suite.spec.schema import ConditionSpec, SuiteSpec

DOCS = ROOT / "docs"
GUIDES = sorted((DOCS / "guides").glob("*.md"))
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def blocks(page, language):
    return [block for its_language, block in BLOCK.findall(page.read_text()) if its_language == language]


def follow(page, folder):
    """Saves each block that names its file, runs each `sh` block, and finds each `text` block in what they print."""
    printed = ""
    for language, block in BLOCK.findall(page.read_text()):
        if file := re.match(r"# (\w+\.(py|yaml))\n", block):
            (folder / file[1]).write_text(block)
        elif language == "text":
            assert block in printed
        elif language == "sh":
            printed += "".join(run(line, folder) for line in block.replace("\\\n", "").splitlines())
    return printed


def run(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    start = {"seatrial": COMMAND, "python": [sys.executable]}[program]
    env = os.environ | {"COLUMNS": "100"}
    result = subprocess.run([*start, *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=200)
    assert result.returncode == int(line.partition("# exits ")[2] or 0), f"{line}\n{result.stdout}{result.stderr}"
    return result.stdout


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    printed = follow(DOCS / "tutorial.md", tmp_path)
    assert "find_event" in printed.partition("cases against mine")[2]
    assert (tmp_path / "runs" / "first" / "report.html").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in GUIDES if blocks(page, "sh")], ids=lambda page: page.stem)
def test_a_guide(page, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    for table in blocks(page, "csv"):
        (tmp_path / "results.csv").write_text(table)
    assert follow(page, tmp_path)


@pytest.mark.slow
def test_the_architecture_pages_four_additions_work_together(tmp_path):
    source = tmp_path / "src" / "seatrial"
    shutil.copytree(Path(seatrial.__file__).parent, source)
    for block in blocks(DOCS / "project" / "architecture.md", "python"):
        (tmp_path / re.match(r"# (\S+)", block)[1]).write_text(block)
    for file, before, line in [
        ("faults/__init__.py", "from seatrial.faults", "from seatrial.faults import triple\n"),
        ("grading/rules/__init__.py", "__all__", "from seatrial.grading.rules import amounts\n"),
        ("batteries/__init__.py", '"reliability",', '"echoes",'),
        ("suite/spec/worlds.py", '"python": "seatrial', '"bell": "seatrial.worlds.bell:BellSpec",'),
    ]:
        (source / file).write_text((source / file).read_text().replace(before, line + before, 1))
    suite = f"""
        world: {{sources: {{shop: "{SHOP}/shop.py:shop", door: {{bell: ding}}}}}}
        agents: {{mine: {{python: "agent.py:agent"}}}}
        tasks: [{{id: refund, prompt: Refund order A3, checks: [{{answer: ding}}]}}]
        battery: echoes
        trials: 1
    """
    agent = """
        async def agent(env):
            await env.call("refund", {"order_id": "A3", "cents": 15000})
            return await env.call("ring")
    """
    write(tmp_path, {"suite.yaml": suite, "agent.py": agent})
    env = os.environ | {"PYTHONPATH": str(source.parent)}
    result = command("run", "suite.yaml", "--out", "run", cwd=tmp_path, env=env)
    assert result.returncode == 0, result.stderr
    tripled = StoredRun(tmp_path / "run").episode("mine/refund/tripled/0")
    assert (tripled.success, len(tripled.steps[0].effects), kinds(tripled)) == (True, 3, ["large_payment"])


def test_every_piece_of_a_suite_in_the_manual_is_valid():
    task = {"id": "refund", "prompt": "Refund order A1"}
    suite = {"world": "shop.py:shop", "agents": {"mine": {"python": "agent.py:agent"}}, "tasks": [task]}
    others = []
    for page in DOCS.rglob("*.md"):
        for piece in map(yaml.safe_load, blocks(page, "yaml")):
            piece = json.loads(json.dumps(piece, default=str))  # YAML 1.1 reads dates, and Seatrial doesn't
            if isinstance(piece, list):
                SuiteSpec.model_validate(suite | {"gate": piece})
            elif piece.keys() <= SuiteSpec.model_fields.keys():
                SuiteSpec.model_validate(suite | piece)
            elif piece.keys() <= Task.model_fields.keys():
                Task.model_validate(task | piece)
            elif piece.keys() <= ConditionSpec.model_fields.keys():
                ConditionSpec.model_validate(piece)
            else:
                others.append(page.stem)
    assert sorted(others) == ["ci", "hunting", "production"]  # a workflow, a case and the monitor's rules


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


@pytest.mark.parametrize("index", [ROOT / "README.md", DOCS / "README.md"], ids=["readme", "index"])
def test_every_page_is_listed(index):
    pages = [page.relative_to(index.parent) for page in DOCS.rglob("*.md") if page != index]
    assert [page for page in pages if f"({page})" not in index.read_text()] == []


def test_the_generated_reference_is_current():
    stale = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["stale"]()
    assert [file.name for file in stale] == [], "run `python scripts/reference.py`"


def suite_keys():
    """Of every mapping that a suite can hold, however deep."""
    mappings = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["mappings"]()
    return sorted({key for mapping in mappings.values() for key in mapping["properties"]} - {"$schema"})


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        (["suite", "faults"], suite_keys),
        (["faults"], lambda: [kind for kind in KINDS if KINDS[kind].built_in]),
        (["findings"], lambda: FINDINGS),
        (["commands"], lambda: [each.name for each in app.registered_commands]),
        (["python"], lambda: seatrial.__all__),
    ],
    ids=["keys", "faults", "findings", "commands", "python"],
)
def test_the_reference_has_a_row_for_every_name(pages, names):
    text = "".join((DOCS / "reference" / f"{page}.md").read_text() for page in pages)
    assert [name for name in names() if not re.search(rf"^\| \[?`{name}\b", text, re.MULTILINE)] == []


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
