"""Keeps what one sign-in must know of the last, whichever process made it, and the account's shared session.

A session's key comes from the account's own secrets, and is stored nowhere. A changed secret therefore discards the
session.
"""

import hashlib
import os
import time
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from pydantic import BaseModel, ValidationError

from monitor.domain.session import Session
from monitor.domain.site import Site
from monitor.store import database
from monitor.store.files import write_atomically
from monitor.store.home import STORAGE_ERRORS, Home


class Refusals(BaseModel, frozen=True):
    """Counts how many times in a row the site has refused one password."""

    count: int
    last_at: datetime
    salt: str
    fingerprint: str
    has_worked: bool = False  # this password has signed in before
    booted_at: float | None = None  # `awake.booted_at()` at the last refusal


class WorkingPassword(BaseModel, frozen=True):
    """Holds enough to tell whether a password is the one that last signed in."""

    salt: str
    fingerprint: str


class AccountNotes(BaseModel):
    code_spent_until: float = 0  # in Unix time
    refusals: Refusals | None = None
    working: WorkingPassword | None = None


class Account:
    """Reads and writes the notes on one account. Use it only while holding `lock`."""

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


_HEADER = b"format: 1\n"  # then the salt, the nonce, and the session as JSON under AES-GCM
_SALT, _NONCE = 16, 12  # bytes


class SessionFile:
    """Keeps an account's shared session, encrypted. Use it only while holding the account's lock."""

    def __init__(self, home: Home, site: Site) -> None:
        self._path = home.sessions / home.lock("account", f"{site.origin} {site.account_name}".lower()).name
        self._reuse, self._salt = site.reuse or 0, os.urandom(_SALT)
        others = site.passkey and site.passkey.private_key, site.mailbox and site.mailbox.password
        self._secrets = repr((site.origin, site.password, site.totp_secret, *others)).encode()

    def read(self) -> Session | None:
        """Returns the session, or None if it is too old or will not open, as when the password has changed."""
        from cryptography.exceptions import InvalidTag  # which most projects need not load
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        with suppress(FileNotFoundError, InvalidTag, ValueError):
            sealed = self._path.read_bytes().removeprefix(_HEADER)
            salt, nonce, rest = sealed[:_SALT], sealed[_SALT : _SALT + _NONCE], sealed[_SALT + _NONCE :]
            session = Session.model_validate_json(AESGCM(_key(self._secrets, salt)).decrypt(nonce, rest, _HEADER))
            self._salt = salt
            return session if 0 <= time.time() - session.signed_in_at < self._reuse else None
        return None

    def write(self, session: Session) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = os.urandom(_NONCE)
        sealed = AESGCM(_key(self._secrets, self._salt)).encrypt(nonce, session.model_dump_json().encode(), _HEADER)
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._path, _HEADER + self._salt + nonce + sealed)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


@lru_cache(maxsize=256)
def _key(secrets: bytes, salt: bytes) -> bytes:
    """Derives the key slowly, so that a stolen file is no quick way to guess the password."""
    return hashlib.scrypt(secrets, salt=salt, n=2**15, r=8, p=1, maxmem=2**26, dklen=32)
