"""`compare`, which judges captured numbers and dates."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.domain.placeholders import JsonNumber, names_in, placeholder
from monitor.domain.quantities import (
    NotThere,
    Number,
    Period,
    Style,
    Unclear,
    looks_like_a_date,
    looks_like_a_number,
    read_date,
    read_number,
    require_same_unit,
    style_of,
)
from monitor.domain.text import excerpt, quoted, tidy
from monitor.domain.values import Many, Name, Text, checked_by, not_empty, parse_duration
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Reveal, proof, veto
from monitor.engine.step import Form, Step
from monitor.engine.step_run import StepRun
from monitor.steps.options import StepOptions

_SPELLINGS = {
    ">=": ">=|≥|at least",
    "<=": "<=|≤|at most",
    "!=": "!=|≠|<>",
    ">": ">|more than|greater than",
    "<": "<|less than|fewer than",
    "=": "==?",
    "newer than": "newer than",
    "older than": "older than",
    "after": "after",
    "before": "before",
}
_SIGNS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
}
_AGES = ("newer than", "older than")
_OF_DATES = {"after": ">", "before": "<"}
_CLOCKS_DIFFER_BY = timedelta(minutes=5)  # at most


def _split(condition: str) -> tuple[str, str]:
    """Returns a condition's sign, and what it compares with. Raises ValueError."""
    for sign, spellings in _SPELLINGS.items():
        if found := re.fullmatch(rf"(?is)(?:{spellings})\s*([^\s<=>].*)", condition.strip()):
            return sign, found[1]
    raise ValueError(
        'not a condition; write one in quotes, such as "> 100", "= 3", "newer than 1h" or "after 2026-12-31"'
    )


def _check_condition(condition: str, style: Style) -> None:
    """Judges what it compares with against itself, unless that has a variable. Raises ValueError."""
    sign, other = _split(condition)
    if names_in(other):
        return
    if sign in _AGES:
        parse_duration(other)
        return
    outcome = Comparison(name="", value=other, condition=condition, now=datetime.now(UTC), style=style).outcome
    if isinstance(outcome, ValueError):
        raise ValueError(f"the value {outcome}")  # noqa: TRY004


@dataclass(frozen=True, kw_only=True)
class Conditions:
    name: str
    value: str  # its placeholder, until that is filled in
    wanted: tuple[str, ...]
    like: str | None = None


class ConditionOptions(StepOptions):
    shorthand = "must_be"

    must_be: Annotated[Many[Annotated[Text, checked_by(_split)]], AfterValidator(not_empty)] = Field(
        description="Conditions that must all hold. Each is `>`, `>=`, `<`, `<=`, `=`, `!=`, `before` or `after` and "
        "a value, or `newer than` or `older than` and a duration."
    )
    like: Annotated[Text, checked_by(style_of)] | None = Field(
        default=None,
        description="An example of how the site writes such values, such as `1.234,50` or `31/12/2026`. It settles a "
        "value that could be read in two ways.",
    )

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        for condition in self.must_be:
            _check_condition(condition, style_of(self.like) if self.like else Style())
        return self

    def build(self, name: str) -> Conditions:
        return Conditions(name=name, value=placeholder(name), wanted=self.must_be, like=self.like)


def _by_name(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('needs a variable and a condition; write {balance: "> 100"}')
    return value


ConditionsByName = Annotated[dict[Name, ConditionOptions], BeforeValidator(_by_name), AfterValidator(not_empty)]


@dataclass(frozen=True, kw_only=True)
class Compare(Step):
    """Test captured numbers and dates against conditions: {balance: "> 100", updated: "newer than 1h"}."""

    conditions: tuple[Conditions, ...]

    written_as = Form(
        ConditionsByName, lambda pairs: (tuple(options.build(name) for name, options in pairs.items()),), ", ".join
    )
    node = "direct"
    needs_site = False
    checks = True

    def run(self, step_run: StepRun) -> None:
        vault, now = step_run.attempt.vault, datetime.now(ZoneInfo(step_run.attempt.timezone))
        from_json = frozenset(value for value in step_run.variables.values() if isinstance(value, JsonNumber))
        for variable in self.conditions:
            for condition in variable.wanted:
                seen = Comparison(
                    name=variable.name,
                    value=variable.value,
                    condition=condition,
                    now=now,
                    style=style_of(variable.like) if variable.like else Style(),
                    from_json=from_json,
                    reveal=vault.reveal,
                )
                step_run.conclude((value_unclear, condition_unmet, condition_met), seen)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    name: str
    value: str  # with placeholders for secrets, like `condition`
    condition: str
    now: datetime
    style: Style = field(default_factory=Style)
    from_json: frozenset[str] = frozenset()  # numbers whose point is known to be the decimal mark
    reveal: Reveal = str

    @property
    def fact(self) -> str:
        return f"`{self.name}` is {quoted(self.value, 80)}"

    @property
    def reason(self) -> str:
        """Why it cannot be read. That may spell the value another way, in which a secret would not be recognised."""
        return "cannot be read for certain" if names_in(self.value + self.condition) else str(self.outcome)

    @cached_property
    def outcome(self) -> bool | Unclear | NotThere:
        try:
            return self.holds()
        except (Unclear, NotThere) as error:
            return error

    def holds(self) -> bool:
        """Raises Unclear or NotThere."""
        sign, written = _split(self.condition)
        value, other = self.reveal(self.value), self.reveal(written)
        if sign in _AGES:
            return self._has_age(sign, read_date(value, self.style, self.now, is_past=True), other)
        if sign in _OF_DATES or looks_like_a_date(other):
            with _about(written):
                limit = self._date(other)
            return _in_order(_OF_DATES.get(sign, sign), self._date(value), limit)
        if sign in ("=", "!=") and not looks_like_a_number(other):
            return (tidy(value) == tidy(other)) == (sign == "=")
        with _about(written):
            wanted = self._number(other)
        require_same_unit(number := self._number(value), wanted)
        return _SIGNS[sign](number.amount, wanted.amount)

    def _number(self, text: str) -> Number:
        return read_number(text, Style(decimal_mark=".") if text in self.from_json else self.style)

    def _date(self, text: str) -> Period:
        return read_date(text, self.style, self.now)

    def _has_age(self, sign: str, date: Period, written_age: str) -> bool:
        try:
            limit = self.now.astimezone(UTC) - timedelta(seconds=parse_duration(written_age))
        except ValueError:
            raise Unclear(f"is compared with {quoted(written_age)}, which is not a duration such as 1h") from None
        # A clock in another time zone would make what is hours old look new.
        if date.first > self.now + _CLOCKS_DIFFER_BY:
            raise Unclear("lies in the future; if the site is in another time zone, set the flow's `timezone`")
        if date.first <= limit < date.last:
            raise Unclear(
                "is not precise enough for this condition; capture a more exact time, or allow for its rounding"
            )
        return (date.first > limit) == (sign == "newer than")


@contextmanager
def _about(other: str) -> Iterator[None]:
    """Says that it is the condition's own value that cannot be read."""
    try:
        yield
    except (Unclear, NotThere) as error:
        raise type(error)(f"is compared with {quoted(other, 80)}, which {error}") from None


def _in_order(sign: str, date: Period, other: Period) -> bool:
    """Where either has no time of day, any two moments of that day are equal."""
    difference = (date.first > other.last) - (date.last < other.first)
    return _SIGNS[sign](difference, 0)


@veto
def value_unclear(seen: Comparison) -> Finding | None:
    """The value could be read in two ways, or not at all, so the monitor does not guess."""
    if not isinstance(seen.outcome, Unclear):
        return None
    return Finding(
        Cause.AMBIGUOUS_TARGET, f"{seen.fact}, which {seen.reason}.", excerpt(seen.condition), excerpt(seen.value)
    )


@veto
def condition_unmet(seen: Comparison) -> Finding | None:
    """The value does not meet its condition, or is not a number or a date."""
    if seen.outcome is True or isinstance(seen.outcome, Unclear):
        return None
    why = f", which {seen.reason}" if seen.outcome else ""
    description = (
        f"Expected `{seen.name}` to be {excerpt(seen.condition, 80)}, but it is {quoted(seen.value, 80)}{why}."
    )
    return Finding(Cause.EXPECTATION_FAILED, description, excerpt(seen.condition), excerpt(seen.value))


@proof
def condition_met(seen: Comparison) -> str | None:
    """The value meets its condition."""
    return f"{seen.fact}, which is {excerpt(seen.condition, 80)}." if seen.outcome is True else None
