"""What the daemon says as it works."""

import logging
from datetime import datetime, timedelta

from monitor.domain.result import Result
from monitor.store.outbox import Outbox

log = logging.getLogger(__name__)

_WATCHER_SILENCE = timedelta(minutes=1)
_REPEAT_AFTER = timedelta(minutes=5)


def log_result(result: Result) -> None:
    verdict = f"{result.verdict} ({result.cause})" if result.cause else result.verdict
    line = f"{result.check} {verdict} in {result.duration_ms / 1000:.1f}s, run {result.run_id}: "
    line += result.health_description
    # The description can quote a page, which must not be able to forge a line of the log.
    line = "".join(letter if letter.isprintable() else " " for letter in line)
    log.log(logging.INFO if result.verdict.ok else logging.WARNING, "%s", line)


class WatcherAlarm:
    """Without a watcher, checks fail and nobody hears of it."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._raised_at: datetime | None = None

    def look(self, now: datetime) -> None:
        watched = self._outbox.last_watched()
        if watched and now - watched < _WATCHER_SILENCE:
            if self._raised_at:
                log.info("a watcher is draining the outbox again")
            self._raised_at = None
        elif (waiting := self._outbox.waiting()) and (not self._raised_at or now - self._raised_at >= _REPEAT_AFTER):
            self._raised_at = now
            log.error(
                "NO ALERTS ARE BEING SENT: no watcher is draining %s (%d waiting). Start `synthmon watch`",
                self._outbox.folder,
                len(waiting),
            )
