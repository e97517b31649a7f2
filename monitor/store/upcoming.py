"""When the daemon means to run each check next. An interval counts from the daemon's start, so only it can know."""

from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from monitor.store.files import write_atomically
from monitor.store.home import Home

_TIMES = TypeAdapter(dict[str, datetime])
_FILE = "upcoming.json"


def upcoming(home: Home) -> dict[str, datetime]:
    try:
        return _TIMES.validate_json((home.path / _FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}


def announce(home: Home, times: dict[str, datetime]) -> None:
    path, text = home.path / _FILE, _TIMES.dump_json(times)
    if not path.exists() or path.read_bytes() != text:
        write_atomically(path, text, durable=False)
