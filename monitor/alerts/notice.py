"""A notice, and the pieces of plain text that every kind is made of."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from monitor.config.durations import in_words
from monitor.domain.result import Result, StepResult

LONGEST_SUBJECT = 99  # SNS's limit, and more than a phone shows
MOST_LISTED = 200  # checks in one notice
_LONGEST_FACT = 600  # so that a page's text cannot push the links out of sight
_LONGEST_RUNBOOK = 4000  # which is the user's own link
_LINK = re.compile(r"[a-z0-9]{1,10}://\S+")
_TO_THE_SECOND = 120  # seconds; from there on, a span is in whole minutes


@dataclass(frozen=True, kw_only=True)
class Update:
    """What a notice says of one incident, for a service that keeps incidents of its own."""

    id: str  # the same each time that this update is tried
    incident: str
    pages: tuple[str, ...]  # what a pager keeps it under; a recovery also has those of incidents that merged into it
    event: Literal["opened", "changed", "reminder", "acknowledged", "recovered", "closed", "test"]
    headline: str  # such as DOWN
    check: str | None  # the one that the notice quotes; None for a fault of the monitor's own
    checks: tuple[str, ...] = ()  # all that are in the incident
    verdict: str | None = None
    cause: str | None = None
    run_id: str | None = None
    since: datetime
    until: datetime | None = None
    at: datetime
    links: Mapping[str, str] = field(default_factory=dict)  # `report`, `screenshot`, `result`, `console`, `runbook`

    @property
    def is_open(self) -> bool:
        return self.event not in ("recovered", "closed")


@dataclass(frozen=True)
class Notice:
    subject: str
    body: str
    screenshot: bytes | None = field(default=None, repr=False)
    names: tuple[str, ...] = ()  # of the checks that its headline is about
    updates: tuple[Update, ...] = ()


@dataclass(frozen=True)
class EvidenceLinks:
    location: str
    links: tuple[tuple[str, str], ...] = ()  # label and URL
    remark: str | None = None
    report: str | None = None  # its URL, or its path when there is no bucket
    screenshot: bytes | None = field(default=None, repr=False)


def one_line(text: str, longest: int) -> str:
    """Text from a page must not start a line of its own, or send control codes to a terminal."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    if len(line) <= longest:
        return line
    end = longest - 3
    # Half a link leads somewhere else.
    end = next((link.start() for link in _LINK.finditer(line) if link.start() < end < link.end()), end)
    return f"{line[:end]}..."


def subject_line(headline: str, names: Sequence[str], tail: str | None) -> str:
    """A long name gives way, so that the headline and the cause always show."""
    start = f"[synthmon] {headline} "
    end = (f" and {len(names) - 1} more" if len(names) > 1 else "") + (f": {tail}" if tail else "")
    return start + one_line(names[0], LONGEST_SUBJECT - len(start) - len(end)) + end


def facts(known: Mapping[str, str | None]) -> str:
    return "\n".join(one_line(f"{label}: {value}", _longest(label)) for label, value in known.items() if value)


def _longest(label: str) -> int:
    return _LONGEST_RUNBOOK if label == "Runbook" else _LONGEST_FACT


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def moment(when: datetime | None) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if when else "none on record"


def span(start: datetime, end: datetime) -> str:
    seconds = max(round((end - start).total_seconds()), 0)
    return in_words(seconds if seconds < _TO_THE_SECOND else seconds // 60 * 60)


def step_at_fault(result: Result) -> StepResult | None:
    """Found by its cause, since two steps may share a name."""
    return next((step for step in result.steps if step.cause and step.cause == result.cause), None)
