"""`capture`, which sets variables from the page. It never guesses, since a cleanup could remove the wrong thing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field

from monitor.domain.page import Page
from monitor.domain.placeholders import Variable, placeholder, unless_only_dots
from monitor.domain.text import SearchTooSlow, quoted, values_matching
from monitor.domain.values import Count, Name, not_empty
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.engine.expectation import revealed_pattern
from monitor.engine.plan import Plan, Task
from monitor.engine.rules import Observation, Pending, proof, veto
from monitor.engine.step import Form, Step
from monitor.engine.step_run import A_MOMENT, StepRun, with_faded_notices
from monitor.steps.options import CaptureOptions, Regex, named_values

_FOR_A_NEWER_TEXT = 1  # seconds


class FromPage(CaptureOptions):
    shorthand = "matches"
    just_one_of = ("matches", "url")

    matches: Regex | None = Field(
        default=None,
        description="A regular expression to find in the visible text or in a box. The value is its first group, or "
        "else the whole match.",
    )
    url: Regex | None = Field(default=None, description="A regular expression to find in the page's address.")
    nth: Count | None = Field(
        default=None,
        description="Which of several matches, from 1, in reading order. Without it, the match that the last action "
        "brought is taken.",
    )

    def build(self, name: str) -> Variable:
        pattern = self.matches or self.url
        return Variable(name=name, matches=pattern, nth=self.nth, secret=self.secret, in_url=bool(self.url))


PageCaptures = Annotated[dict[Name, FromPage], BeforeValidator(named_values), AfterValidator(not_empty)]


@dataclass(frozen=True, kw_only=True)
class Capture(Step):
    """Set variables from the page, each by a regular expression: {number: 'T-(\\d+)'}."""

    variables: tuple[Variable, ...]

    written_as = Form(
        PageCaptures, lambda pairs: (tuple(source.build(name) for name, source in pairs.items()),), ", ".join
    )
    only_looks = checks = can_be_skipped = True

    @property
    def sets(self) -> tuple[Variable, ...]:
        return self.variables

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        return (_capture_task(variable, step_run) for variable in self.variables)


def _capture_task(variable: Variable, step_run: StepRun) -> Task:
    def describe(seen: Observation) -> Capturing:
        sent = step_run.caused_by(seen.interactions[-1:])
        has_written = not seen.interactions[-1].submits and any(request.writes for request in sent)
        page = with_faded_notices(step_run, only_toasts=True)
        return Capturing(**vars(replace(seen, page=page)), variable=variable, has_written=has_written)

    return Task(
        plan=Plan(step_run),
        rules=(nothing_to_capture, only_older_values, several_to_capture, new_value_appeared),
        describe=describe,
        quiet=lambda seen: A_MOMENT if seen.new else _FOR_A_NEWER_TEXT,
        to_prove="The text was there before the last action too.",
        passed=lambda seen: step_run.capture(variable, seen.candidates[0]),
    )


@dataclass(frozen=True, kw_only=True)
class Capturing(Observation):
    variable: Variable
    has_written: bool = False  # the last action sent a write

    @property
    def wanted(self) -> str:
        return f"{'an address' if self.variable.in_url else 'text'} matching /{self.variable.matches}/"

    @property
    def shown(self) -> str:
        at = f" at {quoted(self.page.url, 200)}" if self.variable.in_url else ""
        return triage.glimpse(self.page) + at

    @cached_property
    def new(self) -> list[str]:
        """The values that the last action brought."""
        before = self._values(self.interactions[-1].before) if self.interactions else []
        return [value for value in self._values(self.page) if value not in before]

    @cached_property
    def candidates(self) -> list[str]:
        nth = self.variable.nth
        return self._values(self.page)[nth - 1 : nth] if nth else self.new or self._values(self.page)

    def _values(self, page: Page) -> list[str]:
        boxes = [control.raw_value for control in page.controls if not control.is_password]
        pattern = revealed_pattern(str(self.variable.matches), self.reveal)
        try:
            if self.variable.in_url:  # decoded, since it is encoded again wherever it is used
                return list(filter(unless_only_dots, map(unquote, values_matching(pattern, page.raw_url))))
            return list(filter(unless_only_dots, values_matching(pattern, "\n".join([page.raw_text, *boxes]))))
        except SearchTooSlow as error:
            description = f"Expected {self.wanted}, but {error}."
            raise StepFailed(Finding(Cause.EXPECTATION_FAILED, description, self.wanted)) from None


@veto
def nothing_to_capture(seen: Capturing) -> Pending | None:
    """Nothing on the page, or in its address, matches the pattern, or there are fewer matches than `nth`."""
    if seen.candidates:
        return None
    wanted, shown = seen.wanted, seen.shown
    return Pending(Finding(Cause.EXPECTATION_FAILED, f"Expected {wanted}, but the site shows {shown}.", wanted, shown))


@veto
def only_older_values(seen: Capturing) -> Pending | None:
    """The last action sent a request, but every match was on the page before it, so none comes from this run."""
    if not seen.candidates or seen.new or seen.variable.nth or not seen.has_written:
        return None
    wanted = f"{'a new address' if seen.variable.in_url else 'new text'} matching /{seen.variable.matches}/"
    description = f"Expected {wanted}, but the site shows only what it did before. If that is meant, give an `nth`."
    return Pending(Finding(Cause.EXPECTATION_FAILED, description, wanted, seen.shown))


@veto
def several_to_capture(seen: Capturing) -> Pending | None:
    """Several different texts match the pattern, and the step does not say which to take."""
    if (count := len(seen.candidates)) < 2:
        return None
    description = (
        f"{count} different texts fit {placeholder(seen.variable.name)}. Add more of the surrounding words to the "
        "pattern, or say which with `nth`."
    )
    return Pending(Finding(Cause.AMBIGUOUS_TARGET, description, "one match", f"{count} matches"))


@proof
def new_value_appeared(seen: Capturing) -> str | None:
    """The captured text was not on the page before the last action."""
    is_new = seen.candidates and seen.candidates[0] in seen.new
    return f"The text for {placeholder(seen.variable.name)} was not there before, and is now." if is_new else None
