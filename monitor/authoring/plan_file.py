"""Writes a plan as Markdown, and reads one, whether `synthmon plan` or a person wrote it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from monitor.authoring.markdown import Line, as_code, leading_code, lines_of
from monitor.authoring.plan import (
    BY_HAND_ONLY,
    RESULT_VERBS,
    SELF_PROVING_VERBS,
    ExpectedResult,
    Scenario,
    ScenarioPlan,
    Statement,
    StepData,
    Unusable,
    as_text,
    errors_about,
    read_step,
    verb_in,
)
from monitor.authoring.translation import as_result, expectation_in, plain_steps
from monitor.domain.text import excerpt

MAX_SCENARIOS, MAX_LINES = 50, 60
_LABELS = {
    "steps": r"(test )?(steps?|actions?|procedure)",
    "expected": r"expect(ed|ations?)?( (results?|outcomes?|behaviou?r))?|results?|outcomes?|acceptance criteria",
    "cleanup": r"clean[ -]?up|tear[ -]?down",
    "notes": r"notes?|(application )?overview|introduction|background|assumptions?|pre-?conditions?|out of scope",
    "scenario": r"(scenario|test case)( [\d.]+)?",
    "step_timeout": r"step[ _-]?timeout",
    **{key: key for key in ("profile", "seed", "schedule", "description")},
}
_SETTINGS = ("profile", "seed", "schedule", "step_timeout")
_MARK = re.compile(r"\s*[(\[](?:from )?(?:the )?(?:observed|requirements?)(?:[;,:].*)?[)\]]\.?$", re.IGNORECASE)
_NUMBERING = re.compile(r"^\d+(\.\d+)*[.):]?\s+")


def parse_plan(markdown: str) -> ScenarioPlan:
    """A heading with steps or expected results under it is a scenario. Raises Unusable."""
    reader = _PlanReader()
    for line in lines_of(markdown):
        reader.read(line)
    plan = reader.finish()
    if len(plan.scenarios) > MAX_SCENARIOS:
        raise Unusable(f"it has more than {MAX_SCENARIOS} scenarios; split it")
    for scenario in plan.scenarios:
        if len([*scenario.steps, *scenario.expected, *scenario.cleanup]) > MAX_LINES:
            raise Unusable(f'"{scenario.title}" has more than {MAX_LINES} steps and results; split it')
    return plan


class _PlanReader:
    def __init__(self) -> None:
        self._plan, self._section = ScenarioPlan(), Scenario("")
        self._part = ""  # the label that the lines are under
        self._bullets: list[Line] = []  # under no label: steps, or only remarks
        self._step_indent = 0
        self._level = 0  # of the section's heading
        self._columns: list[str] = []

    def read(self, line: Line) -> None:
        label, rest = _labelled(line)
        is_bold = line.kind == "text" and line.raw in (f"**{line.text}**", f"__{line.text}__")
        is_title = label == "scenario" or (not label and (line.kind == "heading" or is_bold))
        if line.kind == "row":
            self._row(line)
        elif is_title or self._starts_notes(line, label):
            self._start(rest.text if label and rest.text else line.text)
            self._level = line.depth
        elif label in _SETTINGS:
            self._section.settings[label] = rest.text if "*" not in rest.raw.strip("*") else rest.raw.strip("`")
        elif label == "description":
            self._section.description = rest.text
        elif label == "expected" and rest.raw and self._is_under_a_step(line):
            self._section.steps.append(_as_step(_result(rest)))
        elif label == "notes" and rest.raw:
            return
        elif label:
            self._part = label
            self._add(rest)
        else:
            self._add(line)

    def finish(self) -> ScenarioPlan:
        self._start("")
        return self._plan

    def _starts_notes(self, line: Line, label: str) -> bool:
        """Whether a heading such as "Notes" starts a section of its own, and not a part of a scenario."""
        is_inside = self._level > 1 or bool(self._section.steps)
        return line.kind == "heading" and label == "notes" and not (is_inside and line.depth > self._level)

    def _is_under_a_step(self, line: Line) -> bool:
        return self._part in ("", "steps") and bool(self._section.steps) and line.depth > self._step_indent

    def _start(self, title: str) -> None:
        done = self._section
        # A scenario may be about a page called "Notes", and then it expects something.
        expects_something = bool(done.expected) or any(map(_checks, done.steps))
        if _label_of(done.title) == "notes" and not expects_something:
            done.steps = []
        elif not done.steps and (done.expected or any(map(_is_plain_step, self._bullets))):
            done.steps = list(map(_step, self._bullets))
        elif done.steps and not done.expected:
            done.expected = [ExpectedResult(_result(line)) for line in self._bullets]
        if done.steps or done.expected:
            self._plan.scenarios.append(replace(done, title=done.title or "Check"))
        else:
            self._plan.settings |= done.settings
        self._section, self._part, self._bullets, self._columns = Scenario(_NUMBERING.sub("", title)), "", [], []

    def _add(self, line: Line) -> None:
        section, text = self._section, _english(line)
        if not text or self._part == "notes":
            return
        if self._part == "expected" and line.kind == "numbered" and section.expected and _goes_on_with_steps(line):
            self._part = "steps"
        if self._part == "expected":
            section.expected.append(ExpectedResult(_result(line)))
        elif self._part == "cleanup":
            section.cleanup.append(_step(line))
        elif self._part or line.kind == "numbered" or re.match(r"(Given|When|Then|And) ", text):
            self._add_step(line)
        elif line.kind == "bullet" and (not section.steps or line.depth <= self._step_indent):
            self._bullets.append(line)
        elif line.kind == "bullet":
            section.steps.append(_step(line))
        elif not section.steps:
            section.description = f"{section.description} {line.text}".strip()

    def _add_step(self, line: Line) -> None:
        section, is_first = self._section, not self._section.steps
        if not is_first:  # results that are listed between two steps hold there, and not at the end
            section.steps += [_as_step(result.statement) for result in section.expected]
            section.expected = []
        section.steps.append(_step(line))
        if is_first or line.kind != "bullet":
            self._step_indent = line.depth

    def _row(self, line: Line) -> None:
        cells = [replace(line, raw=cell.strip()) for cell in re.split(r"(?<!\\)\|", line.raw)]
        if not self._columns:
            self._columns = [_label_of(cell.text) for cell in cells]
            return
        for column, cell in zip(self._columns, cells, strict=False):
            if column in ("steps", "expected") and re.search(r"[^\W\d]", cell.text):
                is_result = column == "expected"
                code = _code(replace(cell, raw=cell.raw.replace("\\|", "|")), is_result=is_result)
                self._section.steps.append(code or (_as_step(cell.quoting) if is_result else cell.quoting))


def _reads_as_label(text: str) -> bool:
    return bool(_labelled(Line(0, "text", text))[0])


def _step(line: Line) -> Statement:
    return _code(line, is_result=False) or _english(line)


def _result(line: Line) -> Statement:
    return _code(line, is_result=True) or _english(line)


def _english(line: Line) -> str:
    return re.sub(r"(?i)^step \d+[.:)] ", "", _MARK.sub("", line.quoting))


def _code(line: Line, *, is_result: bool) -> StepData | None:
    """Returns the step that the line gives in backticks, if it gives one. Raises Unusable."""
    code, after = leading_code(line.raw)
    verb, has_more_words = verb_in(code), bool(_MARK.sub("", after).strip(". "))
    # Other code is text to look for or to click, as in "`login` is shown".
    if not verb or (code == verb and (is_result or has_more_words)):
        return None
    if is_result and verb not in (*RESULT_VERBS, *BY_HAND_ONLY):
        raise Unusable(f"line {line.number} has a `{verb}` step among the results; move it under `Steps:`")
    if has_more_words:
        raise Unusable(f"line {line.number} has words after its `{verb}` step; give them a line of their own")
    with errors_about(f"line {line.number}"):
        return read_step(code)


def _as_step(result: Statement) -> Statement:
    return f"Expect: {result}" if isinstance(result, str) else result


def _is_plain_step(line: Line) -> bool:
    """A bare `login` in a list under no label may be only a name, so it does not count."""
    code, _ = leading_code(line.raw)
    return verb_in(code) not in (None, code, *RESULT_VERBS) or plain_steps(_english(line)) is not None


def _goes_on_with_steps(line: Line) -> bool:
    code, after = leading_code(line.raw)
    return _is_plain_step(line) or (verb_in(code) == code and not after)


def _checks(step: Statement) -> bool:
    if isinstance(step, str):
        return bool((result := as_result(step)) and expectation_in(result))
    return any(verb in step for verb in (*RESULT_VERBS, *SELF_PROVING_VERBS, *BY_HAND_ONLY))


def _label_of(text: str) -> str:
    return next((label for label, pattern in _LABELS.items() if re.fullmatch(pattern, text, re.IGNORECASE)), "")


def _labelled(line: Line) -> tuple[str, Line]:
    """Splits a line into the label that it starts with, if any, and the rest."""
    found = re.fullmatch(r"[*_]{0,3}([\w. -]{1,30}?)[*_]{0,3} ?(?::(?:\*\*|__|[*_](?=\s|$))?\s*(.*))?", line.raw)
    label = _label_of(found[1]) if found else ""
    is_bare_setting = found and label in (*_SETTINGS, "description") and not found[2]
    if not found or is_bare_setting:  # a scenario may well be called "Profile"
        return "", line
    return label, replace(line, raw=found[2] or "")


_MAX_TEXT = 1000
_MARKUP = re.compile(r"[\\`*<\[|]|(?<![^\W_])_|^[#>+~-]|(?<=^\d)\.")


def to_markdown(plan: ScenarioPlan) -> str:
    parts = [f"# {_text(plan.title)}", _bullets(f"{key.title()}: {value}" for key, value in plan.settings.items())]
    parts += map(scenario_markdown, plan.scenarios)
    if notes := [f"{heading}:\n\n{_bullets(map(_text, lines))}" for heading, lines in plan.notes.items() if lines]:
        parts += ["## Notes", *notes]
    return "\n\n".join(parts) + "\n"


def scenario_markdown(scenario: Scenario) -> str:
    lists = {
        "Steps": _numbered(scenario.steps),
        "Expected": _bullets(_statement(result.statement) + _mark(result) for result in scenario.expected),
        "Cleanup": _numbered(scenario.cleanup),
    }
    title = _escaped(excerpt(scenario.title))
    parts = [f"## Scenario: {title}" if _reads_as_label(scenario.title) else f"## {title}", _text(scenario.description)]
    return "\n\n".join(filter(None, [*parts, *(f"{label}:\n{lines}" for label, lines in lists.items() if lines)]))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _numbered(steps: list[Statement]) -> str:
    return "\n".join(f"{number}. {_statement(step)}" for number, step in enumerate(steps, 1))


def _statement(statement: Statement) -> str:
    return _text(statement) if isinstance(statement, str) else as_code(as_text(statement))


def _mark(expected: ExpectedResult) -> str:
    contradiction = f"; CONTRADICTED: {_text(expected.contradiction)}" if expected.contradiction else ""
    return f" ({expected.source}{contradiction})" if expected.source else ""


def _text(text: str) -> str:
    """Words from a page or a model stay on their line, and are never markup."""
    line = _escaped(excerpt(text, _MAX_TEXT))
    return re.sub(":|$", r"\\:", line, count=1) if _reads_as_label(line) else line


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
