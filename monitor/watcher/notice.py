"""A notice, and the pieces of plain text that every kind is made of."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from monitor.config.durations import in_words
from monitor.domain.result import Result, StepResult

LONGEST_SUBJECT = 99  # SNS's limit, and more than a phone shows
MOST_LISTED = 200  # checks in one notice
_LONGEST_FACT = 600  # so that a page's text cannot push the links out of sight
_LONGEST_RUNBOOK = 4000  # which is the user's own link
_LINK = re.compile(r"[a-z0-9]{1,10}://\S+")
_TO_THE_SECOND = 120  # seconds; from there on, a span is in whole minutes


@dataclass(frozen=True)
class Notice:
    subject: str
    body: str
    subjects: Mapping[str, bool] = field(default_factory=dict)  # each check or fault in it, and whether it is failing
    screenshot: bytes | None = field(default=None, repr=False)
    names: tuple[str, ...] = ()  # of the checks that its headline is about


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
