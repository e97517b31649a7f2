"""What one sign-in must know of the last, whichever process made it."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, ValidationError

from monitor.store.files import write_atomically
from monitor.store.home import Home


class Refusals(BaseModel):
    """Of one password, in a row."""

    model_config = ConfigDict(frozen=True)

    count: int
    last_at: datetime
    salt: str
    fingerprint: str


class AccountNotes(BaseModel):
    code_spent_until: float = 0  # in Unix time
    refusals: Refusals | None = None


class Account:
    """Use it only while holding `lock`."""

    def __init__(self, home: Home, origin: str, username: str) -> None:
        self.lock = home.lock("account", f"{origin} {username.lower()}")
        self._path = self.lock.with_suffix(".json")

    def read(self) -> AccountNotes:
        try:
            return AccountNotes.model_validate_json(self._path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return AccountNotes()

    def write(self, notes: AccountNotes) -> None:
        if notes != self.read():
            write_atomically(self._path, notes.model_dump_json().encode())
