"""Chromium's virtual authenticator, which holds a profile's passkey and always says that the user is there."""

import time

from monitor.browser.bidi import BidiConnection, Json
from monitor.browser.window import devtools_command
from monitor.domain import awake
from monitor.domain.access import Passkey

_BUILT_IN = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
_VERIFIES = {"hasUserVerification": True, "isUserVerified": True}
# A site refuses a passkey whose count of uses has not risen. The time rises with nothing stored, on any machine.
_COUNTS_FROM, _COUNTS_A_SECOND = 1_767_225_600, 4  # from 2026, which fits the count's 31 bits until 2043


class Authenticator:
    """It starts empty, so that a page knows that passkeys work here, and cannot yet sign itself in."""

    def __init__(self, connection: BidiConnection, window: str) -> None:
        self._connection, self._window = connection, window
        self.used_at: float | None = None  # when it last signed anything
        self._command("enable", enableUI=False)
        self._id = self._command("addVirtualAuthenticator", options=_BUILT_IN | _VERIFIES)["authenticatorId"]

    def hold(self, passkey: Passkey) -> None:
        credential = {
            "credentialId": passkey.credential_id,
            "rpId": passkey.rp_id,
            "privateKey": passkey.private_key,
            "isResidentCredential": passkey.discoverable,
            "signCount": round((time.time() - _COUNTS_FROM) * _COUNTS_A_SECOND),
        }
        credential |= {"userHandle": passkey.user_handle} if passkey.user_handle else {}
        self.used_at = None
        self._command("clearCredentials", authenticatorId=self._id)
        self._command("addCredential", authenticatorId=self._id, credential=credential)

    def passkeys(self) -> list[Passkey]:
        return [
            Passkey(
                credential_id=one["credentialId"],
                rp_id=one["rpId"],
                private_key=one["privateKey"],
                user_handle=one.get("userHandle", ""),
                discoverable=one["isResidentCredential"],
            )
            for one in self._command("getCredentials", authenticatorId=self._id)["credentials"]
        ]

    def note_use(self) -> None:
        self.used_at = awake.now()

    def _command(self, method: str, **params: object) -> Json:
        return devtools_command(self._connection, self._window, f"WebAuthn.{method}", **params)
