"""Defines a notice, the pieces of text that it is made of, and its short forms for destinations with little room."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

LONGEST_SUBJECT = 99  # SNS's limit, and more than a phone shows
_LONGEST_FACT = 600  # so that a page's text cannot push the links out of sight
_LONGEST_RUNBOOK = 4000  # which is the user's own link
_LINK = re.compile(r"[a-z0-9]{1,10}://\S+")


@dataclass(frozen=True, kw_only=True)
class Update:
    """Holds what a notice says of one incident, for a service that keeps incidents of its own."""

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
    """Flattens and shortens text, since a page's must not start a line of its own or send control codes."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    if len(line) <= longest:
        return line
    end = longest - 3
    # Half a link leads somewhere else.
    end = next((link.start() for link in _LINK.finditer(line) if link.start() < end < link.end()), end)
    return f"{line[:end]}..."


def subject_line(headline: str, names: Sequence[str], tail: str | None) -> str:
    """Writes the subject. A long name is shortened, so that the headline and the cause always show."""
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


_SHORT = 500  # characters, which the strictest chat services take
_LEAST_LINE = 80
_SHORTENED = "Shortened; `synthmon status` has more."
_BARE = "The destination refused the rest of this alert. See `synthmon status`."


def fitted(notice: Notice, limit: int, size: Callable[[str], int] = len) -> Notice:
    """Shortens a notice to `limit`. `size` measures a text as the destination counts it."""
    if size(notice.body) <= limit:
        return notice
    longest = max(limit // 5, _LEAST_LINE)
    diagnosis, *details = notice.body.split("\n\n")
    checks = [f"All {len(notice.names)}: {', '.join(notice.names)}"] if len(notice.names) > 1 else []
    parts = [_within(diagnosis, min(2 * longest, limit // 2), size), *(one_line(line, longest) for line in checks)]
    parts += ["\n".join(_clipped(line, longest) for line in part.split("\n")) for part in details]
    room, kept = limit - size(_SHORTENED), set()
    # One signed link can take the room of everything else.
    for number in sorted(range(len(parts)), key=lambda number: _longest_word(parts[number]) > 2 * longest):
        if (cost := size(f"{parts[number]}\n\n")) <= room:
            room -= cost
            kept.add(number)
    return replace(notice, body=paragraphs(*(parts[number] for number in sorted(kept)), _SHORTENED))


def shorter_forms(notice: Notice) -> Iterator[Notice]:
    """Yields the forms to try, longest first. The last has none of a site's words, in case those are refused."""
    yield notice
    if notice.screenshot:
        yield (notice := replace(notice, screenshot=None))
    if len(notice.body) > _SHORT:
        yield fitted(notice, _SHORT)
    yield replace(notice, body=_BARE)


def _within(text: str, room: int, size: Callable[[str], int]) -> str:
    """Shortens a text to fit, given that a character can count as several once it is escaped or encoded."""
    longest = room
    while size(line := one_line(text, longest)) > room and longest > 0:
        longest = longest * 3 // 4
    return line


def _clipped(line: str, longest: int) -> str:
    is_link = "://" in line and len(line.split()) <= 2  # alone, or after its label
    return line if is_link else one_line(line, longest)


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)
