"""Asking the daemon to run a check now. A request is a small file, which the daemon removes."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel, ValidationError

from monitor.store.files import write_atomically
from monitor.store.home import Home

_KIND = "run-now"
_GOOD_FOR = timedelta(minutes=1)  # nobody expects a run from a click that a daemon finds the next day


class _Request(BaseModel):
    format: int = 1
    check: str
    at: datetime


def ask_for_run(home: Home, check: str, now: datetime) -> None:
    write_atomically(home.lock(_KIND, check), _Request(check=check, at=now).model_dump_json().encode())


def take_requests(home: Home, now: datetime) -> Iterator[str]:
    for path in home.locks.glob(f"{_KIND}-*"):
        content = path.read_bytes()
        path.unlink()
        try:
            request = _Request.model_validate_json(content)
        except ValidationError:
            continue
        if now - request.at < _GOOD_FOR:
            yield request.check
