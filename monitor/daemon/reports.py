"""What the daemon says as it works."""

import logging
from datetime import datetime, timedelta

from monitor.daemon.status import process_of
from monitor.domain.result import Result
from monitor.store.home import Home
from monitor.store.running import backlog

log = logging.getLogger(__name__)

_REPEAT_AFTER = timedelta(minutes=5)


def log_result(result: Result) -> None:
    verdict = f"{result.verdict} ({result.cause})" if result.cause else result.verdict
    line = f"{result.check} {verdict} in {result.duration_ms / 1000:.1f}s: {result.health_description}"
    extra = result.model_dump(include={"run_id", "verdict", "cause", "duration_ms"}) | {"check": result.check}
    log.log(logging.INFO if result.verdict.ok else logging.WARNING, "%s", line, extra=extra)


class WatcherAlarm:
    """Without a watcher, checks fail and nobody hears of it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._raised_at: datetime | None = None

    def look(self, now: datetime) -> None:
        if process_of(self._home, "watcher", now).alive:
            if self._raised_at:
                log.info("a watcher is taking results again")
            self._raised_at = None
        elif (waiting := backlog(self._home)[0]) and (not self._raised_at or now - self._raised_at >= _REPEAT_AFTER):
            self._raised_at = now
            log.error(
                "NO ALERTS ARE BEING SENT: no watcher is taking the results in %s (%d waiting). Start `synthmon watch`",
                self._home.path,
                waiting,
            )
