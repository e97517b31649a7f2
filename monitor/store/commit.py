"""Making a result permanent."""

from collections.abc import Callable

from monitor.domain.result import Result
from monitor.store.files import write_atomically
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.outbox import Entry, Outbox

# Adds to a run's folder once its result is safe there, and before the watcher can upload it. It must not raise.
Annex = Callable[[Home, Result], None]


def commit(home: Home, result: Result, *, alert: bool, annex: Annex | None = None) -> None:
    """The outbox comes before the history: after a crash between the two, the watcher alerts and fills the gap.

    Raises the storage errors, but only once the watcher has been told in whatever way is left.
    """
    outbox = Outbox(home.outbox)
    try:
        home.create()
        folder = home.run_dir(result.run_id)
        folder.mkdir(mode=0o700, exist_ok=True)
        write_atomically(folder / "result.json", f"{result.model_dump_json(indent=2)}\n".encode())
        if annex:
            annex(home, result)
        if alert:
            outbox.put(Entry(result=result))
    except OSError:
        if alert and not outbox.holds(result.run_id):
            outbox.put_in_memory(Entry(result=result))
        raise
    with History(home.database) as history:
        history.add(result)
