"""Encrypting all that passes through Temporal, with the key that the coordinator and its workers share."""

import hashlib
import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from monitor.domain.verdict import Cause, Finding

# Raise it when a message's meaning changes, or a default in one. A new field needs no new format: see `wire`.
FORMAT = 1
_HEADER = f"synthmon {FORMAT}\n".encode()  # then a salt, and the message under AES-GCM
_SALT = 32  # bytes. It gives each message a key of its own, so the nonce can be fixed however many there are
_NONCE = bytes(12)


class Mismatch(Exception):
    """The other side has another key or version. It says which, as the end of a sentence."""

    def finding_at(self, location: str) -> Finding:
        return Finding(Cause.WORKER_MISMATCH, f"The worker at {location} and this machine have {self}.")


class Seal:
    def __init__(self, encryption_key: str) -> None:
        # Slow, in case the key is a phrase that could be guessed.
        self._key = hashlib.scrypt(encryption_key.encode(errors="replace"), salt=b"synthmon", n=2**14, r=8, p=1)

    def close(self, message: bytes, in_reply_to: bytes = b"") -> bytes:
        """A reply opens only for the message that it answers, so an old pass cannot stand in for a new one."""
        salt = os.urandom(_SALT)
        return _HEADER + salt + self._cipher(salt).encrypt(_NONCE, message, _context(in_reply_to))

    def open(self, sealed: bytes, in_reply_to: bytes = b"") -> bytes:
        """Raises Mismatch."""
        if not sealed.startswith(_HEADER):
            raise Mismatch("an incompatible version of synthmon; upgrade both to the same")
        salt, rest = sealed[len(_HEADER) :][:_SALT], sealed[len(_HEADER) + _SALT :]
        try:
            return self._cipher(salt).decrypt(_NONCE, rest, _context(in_reply_to))
        except InvalidTag:
            raise Mismatch("a different `temporal.encryption_key`; give both the same") from None

    def alias(self, text: str) -> str:
        """For a name that Temporal shows in the clear. It differs for another key or format."""
        return hmac.new(self._key, b"name " + _HEADER + text.encode(errors="replace"), "sha256").hexdigest()[:24]

    def _cipher(self, salt: bytes) -> AESGCM:
        return AESGCM(hmac.digest(self._key, b"key " + salt, "sha256"))


def _context(in_reply_to: bytes) -> bytes:
    return _HEADER + in_reply_to[: len(_HEADER) + _SALT]
