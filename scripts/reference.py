"""Rewrites the generated parts of the manual, and the suite's JSON Schema: python scripts/reference.py

A page asks for a part with two comments, and everything between them is replaced:

    <!-- generated: keys Task -->
    <!-- end -->

The first word names a function in PARTS, and the rest are its arguments. To change the words of a part, edit the
description, docstring, comment or help text in the source.
"""

import ast
import functools
import inspect
import json
import re
import sys
import typing
from pathlib import Path

import msgspec
import typer

import seatrial
from seatrial.api import Run
from seatrial.cli.app import app
from seatrial.core.trace import Episode
from seatrial.faults.registry import KINDS
from seatrial.grading.rules import FINDINGS
from seatrial.report import dictionary
from seatrial.suite.built_in.starter import suite_schema

DOCS = Path(__file__).resolve().parents[1] / "docs"
PART = re.compile(r"^(<!-- generated: (.+?) -->\n).*?^(<!-- end -->)$", re.DOTALL | re.MULTILINE)
JSON_TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
JSON_TYPES |= {"array": "list", "object": "mapping"}
PYTHON_TYPES = {str: "text", int: "integer", float: "number", bool: "boolean", list: "list", tuple: "list"}
PYTHON_TYPES |= {dict: "mapping", typing.Any: "any"}
WITHOUT_SIGNATURE = (seatrial.Env, seatrial.FaultCall, seatrial.Scenario, seatrial.WorldError, Run)


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def code(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def described(text, what):
    if not text:
        raise ValueError(f"{what} needs a description in the source")
    return " ".join(text.split())


# Suite keys, from the JSON Schema


@functools.cache
def mappings():
    """The schema of each mapping that a suite may hold, by the name of its class."""
    schema = json.loads(suite_schema())
    found = {}
    for name, definition in ({"SuiteSpec": schema} | schema["$defs"]).items():
        for form in definition.get("anyOf", [definition]):
            if "properties" in form:
                found[name] = form
    return found


def value_forms(schema):
    alternatives = schema.get("anyOf") or schema.get("oneOf")
    if alternatives:
        return [form for each in alternatives for form in value_forms(each)]
    if "enum" in schema or "const" in schema:
        return [code(value) for value in schema.get("enum") or [schema["const"]]]
    if schema.get("type") == "null":
        return []
    if "$ref" in schema:
        return ["mapping"]
    return [JSON_TYPES.get(schema.get("type"), "any")]


def keys(*names):
    """The keys of these classes in one table. `-key` leaves a key out, and `-Class` all the keys of a class."""
    left_out = {"$schema"}
    for name in (name[1:] for name in names if name.startswith("-")):
        left_out.update(mappings()[name]["properties"] if name in mappings() else [name])
    rows = {}
    for name in (name for name in names if not name.startswith("-")):
        for key, schema in mappings()[name]["properties"].items():
            if key in left_out or key in rows:
                continue
            value = ", ".join(dict.fromkeys(value_forms(schema)))
            if key in mappings()[name].get("required", ()):
                value += "; required"
            elif schema.get("default") not in (None, "", [], {}):
                value += f"; default {code(schema['default'])}"
            rows[key] = [code(key), value, described(schema.get("description"), f"{name}.{key}")]
    return table(["Key", "Value", "Meaning"], rows.values())


# Commands, from their help


def commands():
    group = typer.main.get_command(app)
    overview = [[f"[`{name}`](#{name})", each.short_help] for name, each in group.commands.items()]
    parameters = {name: [flag_row(each) for each in command.params] for name, command in group.commands.items()}
    users = {}
    for name, rows in parameters.items():
        for row in rows:
            users.setdefault(row, []).append(name)
    common = [row for row, names in users.items() if len(names) >= 3 and row[0].startswith("`--")]
    parts = [table(["Command", "What it does"], overview), "## Common flags", table(["Flag", "Meaning"], common)]
    for name, command in group.commands.items():
        about, _, example = inspect.cleandoc(command.help).rpartition("Example: ")
        parts += [f"## {name}", about.strip(), f"```sh\n{example.strip()}\n```"]
        if own := [row for row in parameters[name] if row not in common]:
            parts.append(table(["Argument or flag", "Meaning"], own))
        if shared := [row[0].split()[0].rstrip("`") + "`" for row in parameters[name] if row in common]:
            parts.append(f"It also takes the [common flags](#common-flags) {', '.join(shared)}.")
    return "\n\n".join(parts)


def flag_row(parameter):
    meaning = described(parameter.help, parameter.name)
    if parameter.param_type_name == "argument":
        return code(parameter.metavar), meaning
    if parameter.is_flag:
        return code(parameter.opts[0]), meaning
    if parameter.required:
        meaning += " Required."
    elif parameter.default not in (None, [], ()) and "default" not in meaning:
        meaning += f" The default is {code(parameter.default)}."
    return code(f"{parameter.opts[0]} {parameter.metavar or 'NAME'}"), meaning


# Python names, from their docstrings


def python(*names):
    """`Name` gives a public name's docstring, and `Name.a,b` those of its members."""
    rows = []
    for name in names:
        name, _, members = name.partition(".")
        owner = Run if name == "Run" else getattr(seatrial, name)
        if members:
            rows += [name_row(member, getattr(owner, member)) for member in members.split(",")]
        else:
            rows.append(name_row(name, owner))
    return table(["Name", "Meaning"], rows)


def name_row(name, thing):
    docstring = inspect.getdoc(thing) or ""
    if thing in (seatrial.Scenario, seatrial.Scenarios):  # the rest is about their invariants
        docstring = docstring.partition("\n\n")[0]
    meaning = described(docstring, name)
    if not callable(thing) or thing in WITHOUT_SIGNATURE:
        return code(name), meaning
    signature = inspect.signature(thing)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    call = name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return code(f"await {call}" if inspect.iscoroutinefunction(thing) else call), meaning


# Faults and findings, from their registries


def faults(*families):
    rows = []
    for family in families:
        for kind in (kind for kind in KINDS.values() if kind.built_in and kind.family == family):
            settings = [
                code(name) if field.default is None else f"{code(name)} ({json.dumps(field.default)})"
                for name, field in kind.settings.model_fields.items()
                if name != "message"
            ]
            rows.append([code(kind.name), family, described(kind.summary, kind.name), ", ".join(settings)])
    return table(["Kind", "Family", "What happens", "Settings (default)"], rows)


def findings():
    rows = []
    for kind in FINDINGS.values():
        if kind.rule.__module__.startswith("seatrial."):
            severity = (kind.severity or "none") + ("; can vary" if kind.severity_varies else "")
            rows.append([code(kind.name), severity, kind.meaning, kind.fix])
    return table(["Finding", "Severity", "Meaning", "Usual fix"], rows)


def statistics():
    return table(["Term", "Definition"], [[code(name), text] for name, text in dictionary.STATISTICS.items()])


# Stored fields, from the comments beside them


def episode_fields():
    parts = []
    structs = [Episode]
    for struct in structs:  # it grows as fields name other structs
        comments = field_comments(struct)
        rows = []
        for field in msgspec.structs.fields(struct):
            comment = described(comments[field.name], f"{struct.__name__}.{field.name}").replace("None", "null")
            rows.append([code(field.name), type_name(field.type, structs), f"{comment[0].upper()}{comment[1:]}."])
        about = ast.get_docstring(ast.parse(inspect.getsource(struct)).body[0]) or ""
        parts += [f"## {struct.__name__}", about, table(["Field", "Type", "Meaning"], rows)]
    return "\n\n".join(filter(None, parts))


def field_comments(struct):
    source = inspect.getsource(struct)
    lines = source.splitlines()
    fields = [node for node in ast.parse(source).body[0].body if isinstance(node, ast.AnnAssign)]
    return {node.target.id: lines[node.end_lineno - 1].partition("  # ")[2] for node in fields}


def type_name(annotation, structs):
    """Adds any struct that it names to `structs`."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(map(code, arguments))
    if origin is typing.Annotated:
        return type_name(arguments[0], structs)
    if origin in (list, tuple):
        item = type_name(arguments[0], structs)
        return f"list of {item}" if item.startswith("[") else "list"
    if (origin or annotation) in PYTHON_TYPES:
        return PYTHON_TYPES[origin or annotation]
    if arguments:
        return " or ".join(type_name(each, structs) for each in arguments if each is not type(None))
    if annotation not in structs:
        structs.append(annotation)
    return f"[{annotation.__name__}](#{annotation.__name__.lower()})"


PARTS = {each.__name__: each for each in (keys, commands, python, faults, findings, statistics, episode_fields)}


def filled(part):
    name, *arguments = part[2].split()
    return f"{part[1]}\n{PARTS[name](*arguments)}\n\n{part[3]}"


def stale():
    """The right text of each file that doesn't have it."""
    texts = {page: PART.sub(filled, page.read_text()) for page in DOCS.rglob("*.md")}
    texts[DOCS / "reference" / "metrics.md"] = dictionary.page() + "\n"
    texts[DOCS / "suite.schema.json"] = suite_schema()
    return {file: text for file, text in texts.items() if text != file.read_text()}


if __name__ == "__main__":
    try:
        for file, text in stale().items():
            file.write_text(text)
            print(f"wrote {file.relative_to(DOCS.parent)}")
    except ValueError as error:
        sys.exit(f"error: {error}")
