"""Reads steps as they are typed, and puts them into a flow's text without touching the rest of it."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml

from monitor.config.document import read_document
from monitor.config.errors import ConfigError, Problem
from monitor.config.files import FlowFile
from monitor.config.step_parser import VERBS, Beside, WrittenStep, parse_step
from monitor.domain.options import plain_key

_BESIDE = re.compile(rf"({'|'.join(Beside.model_fields)}):")
_DASH = re.compile(r"-(\s+|$)")


@dataclass(frozen=True)
class Entry:
    """One item of a flow's `steps`."""

    text: str  # with neither its dash nor its indentation
    written: WrittenStep
    lines: str = ""  # as its file has it, with the comments above it; empty for one that was typed

    @property
    def label(self) -> str:
        return " ".join(self.text.split())

    @property
    def verb(self) -> str:
        return str(self.written.path[-1])


def split(text: str) -> list[str]:
    """Cuts typed or pasted lines into steps and commands, each without its dash and its indentation."""
    items: list[list[str]] = []
    margin = 0
    for line in text.replace("\r\n", "\n").split("\n"):
        start, indent = line.strip(), len(line) - len(line.lstrip())
        is_inside = bool(items) and (indent > margin or _is_unclosed("\n".join(items[-1])))
        if items and (is_inside or not start or _BESIDE.match(start)):
            items[-1].append(line)
        elif start in ("steps:", "cleanup:"):  # whose steps may be indented further
            items, margin = [*items, [start]], len(text)
        elif start and not start.startswith("#"):
            items, margin = [*items, [line]], indent
    return [_bare("\n".join(lines)) for lines in items if lines[0] != "steps:"]


def is_unfinished(text: str) -> bool:
    """Whether more lines are surely to come: a bracket is open, or a block has not been ended by an empty line."""
    lines = text.split("\n")
    has_block = any(re.search(r":\s*[|>]?[+-]?\s*$", line) for line in lines if line.strip() != "cleanup:")
    return bool(lines[-1].strip()) and (has_block or _is_unclosed(text))


def _is_unclosed(text: str) -> bool:
    return bool(re.search(r"[\[{,]\s*$", text)) and text.count("{") + text.count("[") > text.count("}") + text.count(
        "]"
    )


def _bare(item: str) -> str:
    item = textwrap.dedent(item).strip("\n").rstrip()
    if dash := _DASH.match(item):
        first, *rest = item[dash.end() :].split("\n")
        return "\n".join([first, *(re.sub(rf"^ {{0,{dash.end()}}}", "", line) for line in rest)])
    return item


def typed_entry(text: str) -> Entry:
    """Reads a step as a flow's file would be read. The colon after its verb may be left out. Raises ConfigError."""
    verb, space, rest = text.partition(" ")
    text = f"{verb}: {rest}" if space and verb.lower() in VERBS and not rest.startswith(("#", ":")) else text
    try:
        document = read_document(Path("step.yaml"), Path(), f"steps:\n{_item(text, '  ')}".encode(errors="replace"))
        if document.problems:
            raise ConfigError(document.problems)
        return Entry(text, parse_step(document.data["steps"][0], document.source, ("steps", 0)))
    except ConfigError as error:
        raise ConfigError(map(without_place, error.problems)) from None


def without_place(problem: Problem) -> Problem:
    """What was typed is in no file."""
    if problem.file != "step.yaml":
        return problem
    return replace(problem, file="", line=None, key=problem.key.removeprefix("steps").removeprefix("."))


def _item(text: str, indent: str) -> str:
    return f"{indent}- {textwrap.indent(text, indent + '  ').lstrip()}\n"


@dataclass(frozen=True)
class FlowText:
    """A flow's text around its steps."""

    head: str
    tail: str = ""
    indent: str = "  "
    newline: str = "\n"

    def with_steps(self, steps: Sequence[Entry], cleanup: Sequence[Entry] = ()) -> str:
        text = self.head + "".join(entry.lines or _item(entry.text, self.indent) for entry in steps) + self.tail
        text += "cleanup:\n" + "".join(_item(entry.text, self.indent) for entry in cleanup) if cleanup else ""
        return text.replace("\n", self.newline)

    @classmethod
    def of(cls, file: FlowFile) -> tuple[Self, list[Entry]]:
        """Takes apart a file that has a list of steps. Raises ConfigError."""
        try:
            written = file.content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ConfigError([Problem("is not in UTF-8; save it as that", file.source.file)]) from None
        text = _with_a_line_for_each_step(written.replace("\r\n", "\n").rstrip("\n") + "\n")
        opening, spans = _spans(text)
        lines = [f"{line}\n" for line in text.split("\n")[:-1]]
        start, entries = _line_of(text, opening.start_mark.index), list[Entry]()
        head, indent = "".join(lines[:start]), " " * (len(lines[start]) - len(lines[start].lstrip()))
        for (_, end), step in zip(spans, file.steps, strict=True):
            after = _line_of(text, len(text[:end].rstrip())) + 1
            own = "".join(lines[start:after])
            entries.append(Entry(split(own)[0], step, own))
            start = after
        return cls(head, "".join(lines[start:]), indent, "\r\n" if "\r\n" in written else "\n"), entries


def _line_of(text: str, index: int) -> int:
    return text.count("\n", 0, index)


def _with_a_line_for_each_step(text: str) -> str:
    """Spreads out `steps: [login, chat]`, and a file that is written as JSON."""
    root: Any = yaml.compose(text, Loader=yaml.BaseLoader)
    key, steps = next(pair for pair in root.value if plain_key(pair[0].value) == "steps")
    if root.flow_style:
        root.flow_style = steps.flow_style = False
        return str(yaml.serialize(root, allow_unicode=True, width=10**6))
    if not steps.flow_style:
        return text
    items = "".join(_item(text[start:end], "  ") for start, end in _spans(text)[1])
    comment, _, rest = text[steps.end_mark.index :].partition("\n")
    return f"{text[: key.end_mark.index]}:{comment}\n{items}{rest}"


def _spans(text: str) -> tuple[Any, list[tuple[int, int]]]:
    """Returns the event that opens the list of steps, and where each step begins and ends.

    A node would not do: an alias has its anchor's place, and a block ends only where the next thing begins.
    """
    depth, opening, before = 0, None, None
    event: Any
    spans: list[tuple[int, int]] = []
    for event in yaml.parse(text, Loader=yaml.BaseLoader):
        depth -= isinstance(event, yaml.CollectionEndEvent)
        start, end = event.start_mark.index, event.end_mark.index
        if opening and depth == 1:
            break
        if opening and depth == 2 and not isinstance(event, yaml.CollectionEndEvent):
            spans.append((start, end))
        elif opening and (end > start or isinstance(event, yaml.ScalarEvent)):
            spans[-1] = spans[-1][0], end
        elif depth == 1 and isinstance(event, yaml.SequenceStartEvent) and plain_key(before or "") == "steps":
            opening = event
        before = getattr(event, "value", None)
        depth += isinstance(event, yaml.CollectionStartEvent)
    return opening, spans
