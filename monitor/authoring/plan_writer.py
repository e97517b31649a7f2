"""A plan as Markdown."""

import re

from monitor.authoring.flow_text import one_line
from monitor.authoring.inline import as_code
from monitor.authoring.plan import ExpectedResult, Scenario, ScenarioPlan, Statement
from monitor.authoring.plan_reader import reads_as_label
from monitor.domain.text import excerpt

_MAX_TEXT = 1000
_MARKUP = re.compile(r"[\\`*<\[|]|(?<!\w)_|^[#>+~-]|(?<=^\d)\.")


def to_markdown(plan: ScenarioPlan) -> str:
    parts = [f"# {_text(plan.title)}", "\n".join(f"- {key.title()}: {value}" for key, value in plan.settings.items())]
    parts += map(scenario_markdown, plan.scenarios)
    if notes := {heading: lines for heading, lines in plan.notes.items() if lines}:
        parts.append("## Notes")
        parts += [f"{heading}:\n\n" + "\n".join(f"- {_text(one)}" for one in lines) for heading, lines in notes.items()]
    return "\n\n".join(parts) + "\n"


def scenario_markdown(scenario: Scenario) -> str:
    lists = {
        "Steps": _numbered(scenario.steps),
        "Expected": "\n".join(f"- {_statement(one.statement)}{_mark(one)}" for one in scenario.expected),
        "Cleanup": _numbered(scenario.cleanup),
    }
    title = _escaped(excerpt(scenario.title))
    parts = [f"## Scenario: {title}" if reads_as_label(scenario.title) else f"## {title}", _text(scenario.description)]
    return "\n\n".join(filter(None, [*parts, *(f"{label}:\n{lines}" for label, lines in lists.items() if lines)]))


def _numbered(steps: list[Statement]) -> str:
    return "\n".join(f"{number}. {_statement(step)}" for number, step in enumerate(steps, 1))


def _statement(statement: Statement) -> str:
    return _text(statement) if isinstance(statement, str) else as_code(one_line(statement))


def _mark(expected: ExpectedResult) -> str:
    contradiction = f"; CONTRADICTED: {_text(expected.contradiction)}" if expected.contradiction else ""
    return f" ({expected.source}{contradiction})" if expected.source else ""


def _text(text: str) -> str:
    """Words from a page or a model stay on their line, and are never markup."""
    line = _escaped(excerpt(text, _MAX_TEXT))
    return re.sub(":|$", r"\\:", line, count=1) if reads_as_label(line) else line


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
