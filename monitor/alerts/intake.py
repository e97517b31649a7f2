"""From the outbox into the ledger and the history, and out of the outbox once nothing depends on the file."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from monitor.alerts.past import Past, take_in
from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.retries import Retries
from monitor.alerts.tracker import Tracker
from monitor.domain.result import Result
from monitor.store.incidents import CheckState
from monitor.store.ledger import LedgerContents
from monitor.store.outbox import Outbox, UnreadableEntry
from monitor.store.store import Store

log = logging.getLogger(__name__)

RECORDING = "adding to history.db"


class Intake:
    def __init__(self, store: Store, files: ProjectFiles, retries: Retries) -> None:
        self._store, self._files, self._retries = store, files, retries
        self._outbox = Outbox(store.home.outbox)
        self._recorded: set[str] = set()  # known to be in the history
        self._immovable: set[Path] = set()  # unreadable, on a disk too full to set them aside

    def take(self, paths: Sequence[Path], tracker: Tracker) -> None:
        done = tracker.ledger.taken & self._recorded if self._retries.due(RECORDING) else tracker.ledger.taken
        unread = (
            self._retries.attempt(f"reading {path}", partial(self._read, path))
            for path in paths
            if path.stem not in done
        )
        if not (results := [result for result in unread if result]):
            return
        pasts = self._retries.attempt(RECORDING, partial(self._store.with_history, partial(take_in, results)))
        if pasts is not None:
            self._recorded |= {result.run_id for result in results}
        for result in results:
            past = (pasts or {}).get(result.run_id, Past())
            policy = self._files.policy(result.check, CheckRef(result.flow, result.profile))
            tracker.take(result, policy, past.last_pass, past.backoff)

    def remove_settled(self, paths: Sequence[Path], saved: LedgerContents) -> None:
        """Only once the ledger is saved: until then these files are all that a restart would have."""
        about = (event.about for event in saved.events.values())
        needed = {one.latest.run_id for one in about if isinstance(one, CheckState) and one.latest}
        for path in paths:
            if path.stem in saved.taken and path.stem in self._recorded and path.stem not in needed:
                path.unlink(missing_ok=True)
                self._recorded.remove(path.stem)

    def unreadable(self) -> list[Path]:
        self._immovable = {path for path in self._immovable if path.exists()}
        return [*self._outbox.unreadable(), *sorted(self._immovable)]

    def _read(self, path: Path) -> Result | None:
        try:
            return self._outbox.read(path).result
        except UnreadableEntry as error:
            self._immovable.add(path)
            log.error("%s cannot be read, so no alert was sent for it: %s", path, error)
            self._outbox.set_aside(path)
            return None
