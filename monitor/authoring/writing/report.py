"""Puts what a draft did into words. The prompt and the MCP server say the same lines, each in its own dress."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from monitor.authoring.plan import as_text
from monitor.authoring.writing.in_worker import Tried, View
from monitor.authoring.writing.names import Named
from monitor.domain.result import StepResult
from monitor.domain.text import excerpt, quoted, seconds, tidy
from monitor.domain.verdict import Verdict

WITH_LABELS = ("fill", "select", "upload")  # the verbs that take {Label: value}
_MOST_OPTIONS = 12


class Line(NamedTuple):
    """A line of the kind `page` holds the site's words, which whoever reads it must not take for ours."""

    kind: Literal["passed", "failed", "note", "page"]
    text: str


class Refusal(Exception):
    """Says why something was not done, and what to do instead."""


def of_result(result: StepResult) -> Iterator[Line]:
    took = "skipped" if result.verdict == Verdict.SKIPPED else seconds(result.duration_ms / 1000)
    how = f"{took}, {result.cause}" if result.cause else took
    mark = "✗" if result.failed else {Verdict.HEALTHY: "✓", Verdict.DEGRADED: "~"}.get(result.verdict, "-")
    yield Line("failed" if result.failed else "passed", f"{mark} {result.name}  {how}")
    for round_ in result.rounds:
        yield Line("page", f"Reply: {excerpt(round_.reply, 200) or '(nothing)'}")
    yield from (Line("page", f"Healed: {change}") for change in result.heals)
    if result.description:
        yield Line("page", result.description)


def of_news(tried: Tried) -> Iterator[Line]:
    if tried.doubt:
        yield Line("page", tried.doubt)
    if tried.came_from:
        yield place(tried.title, tried.url)
    yield from (Line("page", f"The page says {quoted(notice, 160)}") for notice in tried.notices)
    yield from (Line("page", f"Offer: {offer}") for offer in tried.offers)


def place(title: str, url: str) -> Line:
    return Line("page", f"At {excerpt(url, 120)}" + (f", {quoted(title, 80)}" if title else ""))


def of_controls(view: View, containing: str) -> Iterator[Line]:
    """Lists each control as the step that would use it."""
    lines = [f"{_step_for(control)}  # {_facts(control)}" for control in view.controls]
    yield from _listing(view, lines, containing, "control")


def of_texts(view: View, containing: str) -> Iterator[Line]:
    yield from _listing(view, [excerpt(text, 300) for text in view.texts], containing, "text")


def _listing(view: View, lines: list[str], containing: str, noun: str) -> Iterator[Line]:
    yield place(view.title, view.url)
    fitting = [line for line in lines if tidy(containing) in tidy(line)]
    yield from (Line("page", line) for line in fitting)
    if not fitting:
        yield Line("note", f"No {noun} here has {quoted(containing)}." if containing else f"The page has no {noun}.")
    if view.omitted:
        yield Line("note", f"The page is large, so {view.omitted} controls and texts are left out. Steps find them.")


def as_yaml(text: str) -> str:
    """Quotes a text where YAML needs that."""
    return as_text({"text": text}).removeprefix("text: ")


def target_of(control: Named) -> str:
    name = as_yaml(control.name)
    return f"{{text: {name}, nth: {control.nth}}}" if control.nth else name


def _step_for(control: Named) -> str:
    has_value = control.verb in WITH_LABELS
    return f"{control.verb}: " + (f"{{{as_yaml(control.name)}: ...}}" if has_value else target_of(control))


def _facts(control: Named) -> str:
    more = len(control.options) - _MOST_OPTIONS
    options = " | ".join([*control.options[:_MOST_OPTIONS], *([f"{more} more"] if more > 0 else [])])
    facts = [control.role, control.state, control.near and f"near {quoted(control.near, 50)}", options]
    return ", ".join(filter(None, facts))
