"""Writes results as Markdown, for a pull request."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from monitor.domain.result import Result
from monitor.domain.text import excerpt, plural, took
from monitor.domain.verdict import Verdict

NOT_FINISHED = "## synthmon: did not finish\n\nThe checks were refused or interrupted. The job's log says why.\n"
_MARKS = {  # the worst first
    Verdict.UNHEALTHY: "❌",
    Verdict.INCONCLUSIVE: "❓",
    Verdict.BLOCKED: "⛔",
    Verdict.DEGRADED: "⚠️",
    Verdict.HEALTHY: "✅",
}
_ROOM = 28_000  # characters for the table, and again for the details; a comment on GitHub holds 65,536


def summary_of(results: Sequence[Result], mistakes: Collection[str], notes: Collection[str], *, passed: bool) -> str:
    """`mistakes` are those of the flows that were asked for, and could not run. `notes` say what else was left."""
    results = sorted(results, key=lambda result: (list(_MARKS).index(result.verdict), result.check))
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(result.verdict for result in results).items())
    parts = [f"## synthmon: {'passed' if passed else 'failed'}"]
    if mistakes:
        parts += ["Some flows did not run, because their files have mistakes.", _block("\n".join(mistakes)[:4000])]
    if notes:
        parts.append(_block("\n".join(notes)[:4000]))
    if results:
        site, *others = {result.site for result in results}
        where = f" on {_code(site)}" if site and not others else ""
        rows = _that_fit([_row(result) for result in results])
        details = [detail for result in results if (detail := "\n".join(_facts(result)))]
        shown = _that_fit(details)
        parts.append(f"{len(results)} {plural('check', len(results))} ran{where}: {counts}.")
        parts += ["\n".join(["| Check | Verdict | Took |", "| --- | --- | --- |", *rows]), *map(_block, shown)]
        if len(rows) < len(results) or len(shown) < len(details):
            parts.append("There is no room for the rest, which is in the job's log.")
    return "\n\n".join(parts) + "\n"


def _row(result: Result) -> str:
    check = _code(result.check).replace("|", r"\|")
    note = result.cause or ("healed" if result.healed else "")
    verdict = f"{_MARKS[result.verdict]} {result.verdict}" + (f" (`{note}`)" if note else "")
    return f"| {check} | {verdict} | {took(result.duration_ms)} |"


def _facts(result: Result) -> Iterator[str]:
    if result.verdict == Verdict.HEALTHY and not result.healed:
        return
    yield f"{result.check}: {excerpt(result.health_description, 1000)}"
    step = next((step for step in result.steps if result.cause and step.cause == result.cause), None)
    facts = {"Step": step.name, "Expected": step.expected, "Seen": step.seen} if step else {}
    yield from (f"{label}: {excerpt(fact, 500)}" for label, fact in facts.items() if fact)
    yield from (f"Healed: {excerpt(change, 500)}" for step in result.steps for change in step.heals)
    if result.evidence_dir:
        yield f"Evidence: {result.evidence_dir}"


def _that_fit(texts: list[str]) -> list[str]:
    used = 0
    return [text for text in texts if (used := used + len(text) + 20) <= _ROOM]


# A page's words go only into code, where they cannot be a link, a picture or a mention.


def _code(text: str) -> str:
    ticks = _longer_than_any(text)
    return f"{ticks} {' '.join(text.split())} {ticks}"


def _block(text: str) -> str:
    fence = _longer_than_any(text).ljust(3, "`")
    return f"{fence}text\n{text}\n{fence}"


def _longer_than_any(text: str) -> str:
    return "`" * (max(map(len, re.findall("`*", text))) + 1)
