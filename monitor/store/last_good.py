"""Keeps values that a restart must not lose. They may hold secrets, so they are encrypted under a key kept apart."""

import logging
import os

from monitor.store import database
from monitor.store.files import locked, write_atomically
from monitor.store.home import STORAGE_ERRORS, Home, explain

log = logging.getLogger(__name__)

_FORMAT, _KEY_FILE, _KEY_BYTES, _NONCE_BYTES = b"\x01", "last_good.key", 32, 12


def load(home: Home, name: str) -> bytes | None:
    """Returns a value, or None if it is missing or cannot be read. It creates nothing."""
    try:
        query = "SELECT CAST(value AS BLOB) FROM last_good WHERE name = ?"
        rows = database.read(home, query, name) if (key := _key(home)) else []
        if not key or not rows or not (stored := rows[0][0]).startswith(_FORMAT):
            return None
    except STORAGE_ERRORS as error:
        log.warning("the last good %s could not be read: %s", name, explain(home, error))
        return None
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(stored[1 : 1 + _NONCE_BYTES], stored[1 + _NONCE_BYTES :], _FORMAT + name.encode())
    except (InvalidTag, ValueError):
        log.warning("the last good %s does not fit %s, and is ignored", name, home.path / _KEY_FILE)
        return None


def save(home: Home, name: str, value: bytes) -> None:
    """Stores a value, unless it is stored already. An error is only logged."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    if load(home, name) == value:
        return
    try:
        home.create()
        with locked(home.locks / _KEY_FILE):
            if not (key := _key(home)):
                write_atomically(home.path / _KEY_FILE, key := os.urandom(_KEY_BYTES))
        nonce = os.urandom(_NONCE_BYTES)
        stored = _FORMAT + nonce + AESGCM(key).encrypt(nonce, value, _FORMAT + name.encode())
        with database.opened(home) as db:
            db.execute("PRAGMA busy_timeout = 2000")  # checks and alerts must not wait long for this
            db.execute("REPLACE INTO last_good VALUES (?, ?)", (name, stored))
    except STORAGE_ERRORS as error:
        log.warning("the last good %s could not be stored: %s", name, explain(home, error))


def _key(home: Home) -> bytes | None:
    key = path.read_bytes() if (path := home.path / _KEY_FILE).exists() else b""
    return key if len(key) == _KEY_BYTES else None
