"""The parts of a profile that say how its site is reached and signed in to."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from monitor.config.document import MAX_BYTES
from monitor.config.errors import SecretUnavailable
from monitor.config.schema import ConfigModel
from monitor.config.values import Duration, Later, Text, one_of
from monitor.domain.access import DEVICES, MAX_PORT, Mailbox, Passkey, Proxy, Security, as_pem

_IMAPS_PORT, _IMAP_PORT = 993, 143
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def _proxy_url(text: str) -> str:
    Proxy.parse(text)
    return text


def _passkey(text: str) -> str:
    Passkey.parse(text)
    return text


def _host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", text.strip()):
        raise ValueError("not a host's name; write one such as imap.example.com, and give any port under `port`")
    return text.strip()


ProxyUrl = Annotated[str, AfterValidator(_proxy_url)]
PasskeyText = Annotated[str, AfterValidator(_passkey)]
DeviceName = Annotated[Literal["desktop", "phone", "tablet"], one_of(*DEVICES)]


class SessionOptions(ConfigModel):
    reuse: Later[Duration] = Field(description="For how long after a sign-in the account's checks go on sharing it.")


class MailboxOptions(ConfigModel):
    also_spelled = {"user": "username", "from": "sender"}

    host: Later[Annotated[str, AfterValidator(_host)]] = Field(description="The IMAP server.")
    port: Later[Annotated[int, Field(ge=1, le=MAX_PORT)]] | None = Field(
        default=None, description="Default: 993 with `tls`, otherwise 143."
    )
    security: Later[Annotated[Security, one_of("tls", "starttls", "none")]] | None = Field(
        default=None,
        description="`none` sends the password in the clear. Default: `starttls` on port 143, otherwise `tls`.",
    )
    username: Later[Text] | None = Field(default=None, repr=False, description="Default: the profile's.")
    password: Later[Text] = Field(repr=False, description="The mailbox's own, best as a reference.")
    folder: Later[Text] = Field(default="INBOX", description="Where the site's mail arrives.")
    sender: Later[Text] | None = Field(default=None, description="Take only mail from this address or domain.")
    wait: Later[Duration] = Field(default=60.0, description="How long the mail may take.")

    def build(self, username: str | None) -> Mailbox:
        """Once it is resolved. `username` is the profile's."""
        security = self.security or ("starttls" if self.port == _IMAP_PORT else "tls")
        port = self.port or (_IMAPS_PORT if security == "tls" else _IMAP_PORT)
        settled: dict[str, Any] = {"security": security, "port": port, "username": self.username or username or ""}
        return Mailbox(**dict(self) | settled)


def read_ca(written: str, root: Path) -> tuple[str, ...]:
    """Each certificate in base64, from a file's path or from what a reference gave. Raises SecretUnavailable."""
    text = written if "-----BEGIN" in written else _read(written, root)
    certificates = tuple("".join(found.split()) for found in _CERTIFICATE.findall(text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=as_pem(certificates))
    except (ssl.SSLError, ValueError):
        raise _unusable("it holds no sound certificate; give a PEM file, which starts -----BEGIN CERTIFICATE") from None
    return certificates


def _read(written: str, root: Path) -> str:
    try:
        with (root / Path(written).expanduser()).open("rb") as file:
            return file.read(MAX_BYTES).decode(errors="replace")
    except OSError as error:
        why = f"the file {written} cannot be read ({error.strerror}); give its path from the project's folder"
        raise _unusable(why) from None


def _unusable(why: str) -> SecretUnavailable:
    return SecretUnavailable(f"ca: {why}", [(("ca",), why)])
