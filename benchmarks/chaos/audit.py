"""Holds the mail that arrived against what the sites really did, without asking the watcher what it believes."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress

from benchmarks.chaos.cloud import Cloud
from monitor.domain.result import Result
from monitor.store.history import History
from monitor.store.home import Home

_HEADLINE = "DOWN|RECOVERED|MONITOR ERROR|OVERDUE|BLOCKED|DEGRADED|CLOSED"
_CHECK = r"\w+/site\d"


class Reader:
    """Someone on call, who knows only what the mail says."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self.mail: list[dict[str, str]] = []
        self.last_word: dict[str, str] = {}  # by check
        self.ever_down: dict[str, str] = {}  # with the mail that said so

    def catch_up(self) -> None:
        for mail in self._cloud.all_mail():
            self.mail.append(mail)
            for headline, check in _news_in(mail):
                self.last_word[check] = headline
                if headline == "DOWN":
                    self.ever_down[check] = mail["Message"]


def _news_in(mail: dict[str, str]) -> list[tuple[str, str]]:
    subject, text = mail["Subject"], mail["Message"]
    if "digest of" in subject:
        return re.findall(rf"^[\d :-]+ UTC (?:still )?({_HEADLINE}) ({_CHECK})", text, re.MULTILINE)
    [headline] = re.findall(rf"^\[synthmon\] ({_HEADLINE})", subject)
    return [(headline, check) for check in re.findall(rf"^Check: ({_CHECK})", text, re.MULTILINE)]


def missing_from_history(home: Home, since: float) -> list[str]:
    paths = [path for path in home.runs.glob("*/result.json") if path.stat().st_mtime > since]
    results = [Result.model_validate_json(path.read_bytes()) for path in paths]
    with History(home.database) as history:
        return [result.run_id for result in results if history.get(result.run_id) != result]


def all_results(home: Home) -> list[Result]:
    with History(home.database) as history:
        return [result for check in history.check_names() for result in history.newest(check, limit=10**9)]


def databases_sound(home: Home) -> bool:
    return all(_sound(str(path)) for path in home.path.glob("*.db"))


def _sound(path: str) -> bool:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database:
        return bool(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)])
    return False


def conclude(wrong: Mapping[str, object], tallies: Mapping[str, Mapping[str, int]], size: str) -> int:
    """Print what went wrong, the tallies and the last line. Returns the exit code."""
    for what, detail in wrong.items():
        if detail:
            print(f"{what}: {detail}")
    for title, counts in tallies.items():
        print(f"{title}:", ", ".join(f"{kind} {count}" for kind, count in counts.items()))
    print(f"{'FAIL' if any(wrong.values()) else 'PASS'}: {size}")
    return int(any(wrong.values()))
