"""What one sign-in must know of the last, whichever process made it."""

from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, ConfigDict, ValidationError

from monitor.store import database
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.home import Home


class Refusals(BaseModel):
    """Of one password, in a row."""

    model_config = ConfigDict(frozen=True)

    count: int
    last_at: datetime
    salt: str
    fingerprint: str
    has_worked: bool = False  # this password has signed in before
    booted_at: float | None = None  # `wall_clock.booted_at()` at the last refusal


class WorkingPassword(BaseModel):
    """Enough to tell whether a password is the one that last signed in."""

    model_config = ConfigDict(frozen=True)

    salt: str
    fingerprint: str


class AccountNotes(BaseModel):
    code_spent_until: float = 0  # in Unix time
    refusals: Refusals | None = None
    working: WorkingPassword | None = None


class Account:
    """Use it only while holding `lock`."""

    def __init__(self, home: Home, origin: str, username: str) -> None:
        self.lock = home.lock("account", f"{origin} {username.lower()}")
        self._home = home

    def read(self) -> AccountNotes:
        with suppress(*STORAGE_ERRORS, ValidationError):  # which must not keep anybody from signing in
            for (text,) in database.read(self._home, "SELECT value FROM accounts WHERE name = ?", self.lock.name):
                return AccountNotes.model_validate_json(text)
        return AccountNotes()

    def write(self, notes: AccountNotes) -> None:
        if notes != self.read():
            with database.writing(self._home) as db:
                db.execute("REPLACE INTO accounts VALUES (?, ?)", [self.lock.name, notes.model_dump_json()])
