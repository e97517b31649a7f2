"""Writes the manual's references: commands.md, keys.md, rules.md and results.md.

They come from the commands' help, the JSON Schemas, the rules, and the classes of a result.
"""

import ast
import inspect
import json
import pkgutil
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from typer.testing import CliRunner

from monitor import engine, steps
from monitor.authoring import evaluation
from monitor.cli.app import COMMANDS, app
from monitor.config import document, linking
from monitor.config.flow import MAX_COMBINATIONS
from monitor.config.json_schema import schema_of
from monitor.domain.placeholders import FRESH_NAMES, placeholder
from monitor.domain.result import Result
from monitor.domain.values import BUILT_IN_NAMES, DURATION_PATTERN
from monitor.domain.verdict import Cause, FaultCause, Verdict, exit_code
from monitor.engine.rules import Kind, Rule
from monitor.web.availability import Figures

Schema = dict[str, Any]

DOCS = Path(__file__).parents[1] / "docs"
_COMMANDS_INTRODUCTION = """\
<!-- Written by `make reference`. Edit the help in monitor/cli/ instead. -->

# Commands

Every command takes `--help`, and all but `demo` work on the project in the current folder, or the one given by
`--project DIR` before or after the command's name. `synthmon --version` prints the version.
"""
_KEYS_INTRODUCTION = """\
<!-- Written by `make reference`. Edit the descriptions in monitor/config/ and monitor/steps/ instead. -->

# Keys

These are all the keys of a [flow](#flow), its [steps](#steps), a [profile](#profile) and the [settings](#settings).
A list with one item may be written as that item, unless it is a list of steps. A `$VARIABLE` is used when its key is
left out or `null`, and may be set in `.env`. A duration is a number of seconds, or has units from `ms` to `w`, as in
`45s`, `1h30m` or `7d`. The page ends with the [placeholders](#placeholders) and the rules for [files](#files)."""
_PLACEHOLDERS = {
    "username": "The profile's `username`, which is a secret.",
    "password": "The profile's `password`. On a page, it is typed only into a password box.",
    "totp": "The current one-time code, from the profile's `totp_secret`.",
    "run_id": "The run's id. With several locations, it ends in `-01`, `-02` and so on.",
    "today": "The date in the flow's `timezone`, such as 2026-12-31.",
    "code": "A made-up word that is new for each run and retry.",
}
_PLACEHOLDERS_INTRODUCTION = """\
In a step, `{{ name }}` stands for one of the profile's `vars` or `secrets`, a `for_each` value, or a captured value.
The names below are built in. A variable of your own can replace only `today` or `code`."""
_FILES = f"""\
synthmon reads `synthmon.yaml`, `.env`, and the `.yaml` and `.yml` files directly in `flows/` and `profiles/`.
`validate` warns of other files that look meant for synthmon, unless their names end in `.disabled`.

A value is text unless its key takes a number, a duration or a boolean, so `01234` keeps its zero. An unknown or
repeated key is an error. JSON, anchors and `<<` merges are accepted.

| Limit | At most |
| --- | --- |
| The size of a file | {document.MAX_BYTES:,} bytes |
| Values in a file, with all that aliases repeat | {document.MAX_NODES:,} |
| Levels of nesting | {document.MAX_DEPTH} |
| Steps in a flow, with those that `use` adds | {linking.MAX_STEPS} |
| Levels of `use` | {linking.MAX_USE_DEPTH} |
| Combinations of `for_each` | {MAX_COMBINATIONS:,} |"""
_RULES_INTRODUCTION = """\
<!-- Written by `make reference`. Edit the rules' docstrings in monitor/engine/ and monitor/steps/ instead. -->

# Rules

Each step of a [result](results.md#steps) lists the `rules` that decided it, and this page says what each name means.
A rule is of one of three kinds:

- A `veto` fails the step, whatever else was seen.
- A `proof` is something that only a working site could show, and makes the step `proved`.
- A `hint` makes synthmon look for more evidence, or is only noted.

A step can fail before any rule has judged it, as when a control cannot be found. The result then lists the
[error code](results.md#error-codes), such as `control_missing`, as its rule.

The first table has the rules that several kinds of step share. A `chat` may also list the rules of `judge`, and a
`chat` with `api` may list the rules of `request`."""
_RESULTS_INTRODUCTION = """\
<!-- Written by `make reference`. Edit the docstrings in monitor/domain/ and monitor/web/availability.py instead. -->

# Results

These are the [verdicts](#verdicts), the [error codes](#error-codes) and the [fields](#fields) of a run's result.
`synthmon run --json` prints a result, and `result.json` in the run's folder holds the same. A field that does not
apply, or was not measured, is null or empty. To find a screenshot, join the result's `evidence_dir` to a step's
`screenshot`.

The page ends with the fields of [`synthmon stats --json`](#stats), and the file that [`synthmon eval`](#eval)
writes."""
_ALERT_CAUSES_INTRODUCTION = """\
An alert's subject and a webhook's `cause` usually give the error code of a run. The cause of an OVERDUE alert is
`overdue`. A MONITOR ERROR about synthmon as a whole has no `check`. Its cause is `monitor_offline`, `proxy_failed`,
`location_silent`, `budget_spent`, or one from the table below. No RECOVERED follows that `budget_spent`, so close the
incident in your pager by hand."""
_COMMON_OPTION = re.compile(r"(?m)^  (--project DIR|-h, --help) .*\n(   +\S.*\n)*")
_STATED_DEFAULT = re.compile(r"(.*?) ?Default: (.*)\.")
_CODE_LIKE = re.compile(r"`[^`]*`|\{\{ \w+ \}\}|\S*\$\S*[\w}]|\{.*\}")  # code already, a name, a variable, a mapping
_KINDS = ("flow", "profile", "settings")
_TYPES = {"string": "text", "integer": "integer", "number": "number"}
_FIELD_TYPES: dict[Any, str] = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    datetime: "ISO 8601 time",
    evaluation.Grade: ", ".join(f"`{grade}`" for grade in evaluation.Grade),
    Verdict: "[verdict](#verdicts)",
    Cause: "[error code](#error-codes)",
}


def help_of(name: str) -> str:
    """Without the options that the introduction names."""
    # The runner fixes the width, so the page does not depend on the terminal.
    shown = CliRunner().invoke(app, [name, "--help"], prog_name="synthmon", catch_exceptions=False)
    return _COMMON_OPTION.sub("", shown.stdout).rstrip().removesuffix("Options:").rstrip()


def commands_page() -> str:
    index = ",\n".join(f"[`{name}`](#{name})" for name in COMMANDS)
    sections = [f"\n## {name}\n\n```text\n{help_of(name)}\n```" for name in COMMANDS]
    return "\n".join([_COMMANDS_INTRODUCTION, index, *sections]) + "\n"


def keys_page() -> str:
    schemas = {kind: schema_of(kind) for kind in _KINDS}
    definitions = {name: one for schema in schemas.values() for name, one in schema["definitions"].items()}
    places = {kind: _places(schema) for kind, schema in schemas.items()}
    # What several kinds of file share, as they do `alerts`, is listed under the last of them.
    homes = {name: kind for kind in _KINDS for name in places[kind]}
    headings = {name: places[kind][name] for name, kind in homes.items()}
    for name, heading in headings.items():
        if name not in places["flow"] and heading in places["flow"].values():  # a step has that heading already
            headings[name] = f"{homes[name]}.{heading}"
    parts = [_KEYS_INTRODUCTION]
    for kind, schema in schemas.items():
        parts += [f"## {kind.capitalize()}", _table(schema, headings)]
        for name in (name for name in places[kind] if homes[name] == kind):
            parts += [f"### `{headings[name]}`", *_short_form(definitions[name]), _table(definitions[name], headings)]
    built_in = [(_code(placeholder(name)), _PLACEHOLDERS[name]) for name in (*BUILT_IN_NAMES, *sorted(FRESH_NAMES))]
    parts += ["## Placeholders", _PLACEHOLDERS_INTRODUCTION, _markdown(("Placeholder", "Value"), built_in)]
    parts += ["## Files", _FILES]
    return "\n\n".join(parts) + "\n"


def rules_page() -> str:
    rules, parts = all_rules(), [_RULES_INTRODUCTION]
    rules.sort(key=lambda rule: (get_args(Kind).index(rule.kind), rule.name))
    for package, heading in _families().items():
        own = [rule for rule in rules if f"{rule.test.__module__}.".startswith(f"{package}.")]
        rows = [f"| `{rule.name}` | {rule.kind} | {rule.sentence} |" for rule in own]
        if rows:
            parts += [
                f"## {heading}",
                "\n".join(["| Rule | Kind | Fires when |", "| --- | --- | --- |", *dict.fromkeys(rows)]),
            ]
    return "\n\n".join(parts) + "\n"


def results_page() -> str:
    verdicts, causes, faults = _sentences(Verdict), _sentences(Cause), _sentences(FaultCause)
    exits = {verdict: str(exit_code([verdict])) for verdict in Verdict} | {Verdict.SKIPPED: ""}
    parts = [
        _RESULTS_INTRODUCTION,
        "## Verdicts",
        _markdown(
            ("`verdict`", "`synthmon run` exits", "Meaning"),
            [(_code(verdict), exits[verdict], verdicts[verdict.name]) for verdict in Verdict],
        ),
        "## Error codes",
        _markdown(
            ("`cause`", "Verdict", "Meaning"),
            [(_code(cause), _code(cause.verdict), causes[cause.name]) for cause in Cause],
        ),
        "## Other causes in alerts",
        _ALERT_CAUSES_INTRODUCTION,
        _markdown(("`cause`", "Meaning"), [(_code(cause), faults[cause.name]) for cause in FaultCause]),
    ]
    headings: dict[type[BaseModel], str] = {Result: "", Figures: "stats", evaluation.Results: "eval"}
    parts += ["## Fields", *_field_tables(Result, headings), "## Stats", *_field_tables(Figures, headings)]
    parts += ["## Eval", *_field_tables(evaluation.Results, headings)]
    return "\n\n".join(parts) + "\n"


def _field_tables(root: type[BaseModel], headings: dict[type[BaseModel], str]) -> Iterator[str]:
    """Yields a table for `root`, and then a heading and a table for each model within it that has none yet."""
    queue = [root]
    for model in queue:
        types = {name: field.annotation for name, field in model.model_fields.items()}
        types |= {name: field.return_type for name, field in model.model_computed_fields.items()}
        for name, annotation in types.items():
            if (inner := _model_in(annotation)) and inner not in headings:
                headings[inner] = f"{headings[model]}.{name}".lstrip(".")
                queue.append(inner)
        parents = [parent for parent in model.__mro__ if parent.__module__.startswith("monitor.")]
        sentences = ChainMap(*map(_sentences, parents))
        rows = [(_code(name), _field_shape(types[name], headings), sentences[name]) for name in types]
        if model is not root:
            yield f"### `{headings[model]}`"
        yield _markdown(("Field", "Shape", "Meaning"), rows)


def _sentences(holder: type) -> dict[str, str]:
    """Reads the docstrings of a class's attributes and properties from its source, since Python drops the former."""
    [definition] = ast.parse(inspect.getsource(holder)).body
    assert isinstance(definition, ast.ClassDef)
    sentences = {node.name: ast.get_docstring(node) for node in definition.body if isinstance(node, ast.FunctionDef)}
    for statement, following in pairwise(definition.body):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(sentence))),
            ):
                sentences[name] = sentence
    return {name: " ".join(sentence.split()) for name, sentence in sentences.items() if sentence}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def _field_shape(annotation: Any, headings: dict[type[BaseModel], str]) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if NoneType in arguments:
        return _field_shape(arguments[0], headings)
    if origin is Literal:
        return ", ".join(map(_code, arguments))
    if origin in (list, tuple, dict):
        return f"{'map' if origin is dict else 'list'} of {_field_shape(arguments[-1], headings)}"
    if heading := headings.get(annotation):
        return f"[{heading}](#{heading.replace('.', '')})"
    return _FIELD_TYPES[annotation]


def all_rules() -> list[Rule[Any]]:
    """Finds every rule that a module of the engine or of a step defines."""
    modules = [
        import_module(module.name)
        for package in (engine, steps)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    return list(
        dict.fromkeys(value for module in modules for value in vars(module).values() if isinstance(value, Rule))
    )


def _families() -> dict[str, str]:
    """Returns the heading for the engine, and for each module or package of steps, by its name."""
    verbs: dict[str, list[str]] = {}
    for verb, place in steps.STEPS.items():
        verbs.setdefault(f"{steps.__name__}.{place.partition(':')[0]}", []).append(_code(verb))
    return {engine.__name__: "Shared by steps"} | {package: ", ".join(names) for package, names in verbs.items()}


def _places(schema: Schema) -> dict[str, str]:
    """Each definition that has keys, with the shortest path that leads to it, such as `request.expect`."""
    places: dict[str, str] = {}
    queue = [("", schema)]
    for prefix, holder in queue:
        for key, value in _keys(holder).items():
            for name in _references(value):
                definition = schema["definitions"][name]
                if name not in places and _keys(definition):
                    places[name] = prefix + key
                    queue.append(("" if key == "steps" else f"{places[name]}.", definition))
    order = [path.split(".")[0] for path in places.values()]
    return dict(sorted(places.items(), key=lambda place: order.index(place[1].split(".")[0])))


def _references(value: Schema) -> Iterator[str]:
    for form in _forms(value):
        if "$ref" in form:
            yield form["$ref"].rpartition("/")[2]
        elif isinstance(inner := form.get("items") or form.get("additionalProperties"), dict):
            yield from _references(inner)


def _forms(value: Schema) -> list[Schema]:
    """The ways to write a value, other than leaving it empty or giving a reference."""
    if "anyOf" in value:
        return [form for one in value["anyOf"] for form in _forms(one)]
    return [] if value.get("type") == "null" or value.get("pattern") == r"\$\{" else [value]


def _keys(holder: Schema) -> dict[str, Schema]:
    """Without their other spellings."""
    return {key: value for key, value in _forms(holder)[0]["properties"].items() if not value.get("doNotSuggest")}


def _short_form(definition: Schema) -> Iterator[str]:
    if "anyOf" not in definition:
        return
    short = definition["anyOf"][-1]
    if "enum" in short:
        yield f"A step has one verb. These need no value: {', '.join(map(_code, short['enum']))}."
    yield from (f"A bare value stands for `{key}`." for key, value in _keys(definition).items() if value == short)


def _table(holder: Schema, headings: dict[str, str]) -> str:
    mapping = _forms(holder)[0]
    required = {rule["anyOf"][0]["required"][0] for rule in mapping.get("allOf", ())}
    rows = []
    for key, value in _keys(holder).items():
        others = [other for other, same in mapping["properties"].items() if same == value | {"doNotSuggest": True}]
        meaning, default = value["description"], _code(value["default"]) if "default" in value else ""
        if stated := _STATED_DEFAULT.fullmatch(meaning):
            meaning, default = stated.groups()
        names = " or ".join(map(_code, [key, *others]))
        rows.append((names, _shape(value, headings), "required" if key in required else default, meaning))
    return _markdown(("Key", "Shape", "Default", "Meaning"), rows)


def _markdown(columns: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    return "\n".join("|" + "|".join(map(_cell, row)) + "|" for row in [columns, ("---",) * len(columns), *rows])


def _shape(value: Schema, headings: dict[str, str]) -> str:
    forms = _forms(value)
    if forms[0].get("type") == "array":  # the others are its one item, written bare
        forms = forms[:1]
    return " or ".join(_shape_of_form(form, headings) for form in forms)


def _shape_of_form(form: Schema, headings: dict[str, str]) -> str:
    match form:
        case {"$ref": reference}:
            heading = headings.get(reference.rpartition("/")[2])
            return f"[{heading}](#{heading.replace('.', '')})" if heading else "nothing"
        case {"enum": [True, *_]}:
            return "boolean"
        case {"enum": choices}:
            return ", ".join(_code(choice) for choice in choices if isinstance(choice, str))
        case {"pattern": pattern} if pattern == DURATION_PATTERN:
            return "duration"
        case {"type": "array", "items": items}:
            return f"list of {_shape(items, headings)}"
        case {"type": "object", "additionalProperties": values}:
            return f"map of {_shape(values, headings)}"
        case {"type": "integer", "minimum": least, "maximum": most}:
            return f"{least} to {most}"
        case {"type": ["integer", "string"]}:
            return "integer or range"
        case {"type": [name, *_] | name}:
            return _TYPES[name]
    return "JSON"


def _code(value: Any) -> str:
    return f"`{value}`" if isinstance(value, str) else "`" + json.dumps(value).replace('"', "") + "`"


def _cell(text: str) -> str:
    """A description is plain text for an editor, in which Markdown would take `$` for mathematics."""
    text = _CODE_LIKE.sub(lambda found: found[0] if found[0].startswith("`") else _code(found[0]), text)
    return f" {text} ".replace("|", "\\|") if text else " "


PAGES = {
    DOCS / "commands.md": commands_page,
    DOCS / "keys.md": keys_page,
    DOCS / "rules.md": rules_page,
    DOCS / "results.md": results_page,
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
