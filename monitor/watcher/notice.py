"""What an alert says: plain text in short lines, the diagnosis first."""

from dataclasses import dataclass
from datetime import UTC, datetime

from monitor.domain.result import Result, StepResult
from monitor.domain.verdict import Verdict
from monitor.watcher.past import Past

_HEADLINES = {
    Verdict.UNHEALTHY: "DOWN",
    Verdict.BLOCKED: "BLOCKED",
    Verdict.INCONCLUSIVE: "MONITOR ERROR",
    Verdict.DEGRADED: "DEGRADED",
}
_LONGEST_SUBJECT = 99  # SNS's limit, and more than a phone shows
_LONGEST_DESCRIPTION, _LONGEST_FACT = 2000, 600  # so that a page's text cannot push the links out of sight


@dataclass(frozen=True)
class Notice:
    subject: str
    body: str


@dataclass(frozen=True)
class Evidence:
    location: str
    links: tuple[tuple[str, str], ...] = ()  # label and URL
    remark: str | None = None


def compose(result: Result, past: Past | None, evidence: Evidence) -> Notice:
    """`past` is None when the history cannot be read."""
    paragraphs = [
        one_line(result.health_description, _LONGEST_DESCRIPTION),
        _facts(_step(result)),
        _facts({"Check": result.check, "Site": result.site, "About": result.description}),
        _facts({**_times(result, past), "Run": result.run_id, "Runbook": result.runbook}),
        f"Evidence:\n{evidence.location}",
        *(f"{label}:\n{url}" for label, url in evidence.links),
        evidence.remark,
    ]
    return Notice(_subject(result), "\n\n".join(filter(None, paragraphs)))


def one_line(text: str, longest: int) -> str:
    """Text from a page must not start a line of its own, or send control codes to a terminal."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return line if len(line) <= longest else f"{line[: longest - 3]}..."


def _subject(result: Result) -> str:
    start = f"[synthmon] {_HEADLINES.get(result.verdict, 'OK')} "
    end = f": {result.cause}" if result.cause else ""
    return start + one_line(result.check, _LONGEST_SUBJECT - len(start) - len(end)) + end


def _step(result: Result) -> dict[str, str | None]:
    step = step_at_fault(result)
    return {
        "Step" if result.verdict.ok else "Failed step": step.name if step else result.failed_step,
        "Expected": step.expected if step else None,
        "Seen": step.seen if step else None,
    }


def step_at_fault(result: Result) -> StepResult | None:
    """Found by its cause, since two steps may share a name."""
    return next((step for step in result.steps if step.cause and step.cause == result.cause), None)


def _times(result: Result, past: Past | None) -> dict[str, str | None]:
    if past is None or result.verdict.ok:
        return {"Started": _moment(result.started_at)}
    return {
        "Failing since": _moment(past.failing_since or result.started_at),
        "Last pass": _moment(past.last_pass) if past.last_pass else "none on record",
    }


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _facts(facts: dict[str, str | None]) -> str:
    return "\n".join(f"{label}: {one_line(value, _LONGEST_FACT)}" for label, value in facts.items() if value)
