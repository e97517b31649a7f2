"""Holds the mail that arrived against the results on disk, without asking the watcher what it believes."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass

from monitor.domain.result import Result
from monitor.store.history import History
from monitor.store.home import Home

_RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}")


@dataclass(frozen=True)
class Audit:
    results: int
    unhealthy: int
    uncovered: list[str]
    not_in_history: list[str]
    not_uploaded: list[str]
    duplicates: int
    databases_sound: bool


def audit(home: Home, mails: list[dict[str, str]], uploaded: list[str]) -> Audit:
    paths = sorted(home.runs.glob("*/result.json"), key=lambda path: path.stat().st_mtime_ns)
    results = [Result.model_validate_json(path.read_bytes()) for path in paths]
    unhealthy = {result.run_id for result in results if result.verdict == "unhealthy"}
    quoted = [set(_RUN_ID.findall(mail["Message"])) for mail in mails]
    announced = unhealthy & set().union(*quoted)
    with History(home.database) as history:
        not_in_history = [result.run_id for result in results if history.get(result.run_id) != result]
    times_told = Counter(run_id for ids in quoted for run_id in ids)
    return Audit(
        results=len(results),
        unhealthy=len(unhealthy),
        uncovered=_uncovered(results, announced),
        not_in_history=not_in_history,
        not_uploaded=[run_id for run_id in announced if not any(f"/{run_id}/" in key for key in uploaded)],
        duplicates=times_told.total() - len(times_told),
        databases_sound=all(_sound(str(path)) for path in home.path.glob("*.db")),
    )


def _uncovered(results: list[Result], announced: set[str]) -> list[str]:
    """Covered means that a notice names this unhealthy run, or an earlier one with no pass between them."""
    told, uncovered = defaultdict[str, bool](bool), []
    for result in results:
        told[result.check] = not result.verdict.ok and (told[result.check] or result.run_id in announced)
        if result.verdict == "unhealthy" and not told[result.check]:
            uncovered.append(result.run_id)
    return uncovered


def _sound(path: str) -> bool:
    with closing(sqlite3.connect(path)) as database:
        return bool(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)])
