"""Reads what arrives in an IMAP mailbox from a given moment on.

Nothing in the mailbox is changed or marked as read. A mail has not been scrubbed, and none of it is kept.
"""

import contextlib
import email
import email.policy
import imaplib
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import EmailMessage, MIMEPart
from email.utils import getaddresses
from typing import NamedTuple, cast

from monitor.domain.site import Mailbox, ascii_host
from monitor.net import tls


class MailboxFailed(Exception):
    """Says why. It is the monitor's trouble, and not the site's."""


class Link(NamedTuple):
    url: str
    label: str = ""


@dataclass(frozen=True, repr=False)
class Mail:
    senders: tuple[str, ...]
    recipients: tuple[str, ...]
    subject: str
    text: str
    links: tuple[Link, ...] = ()  # those of its HTML


_TIME_LIMIT = 10  # seconds, for each answer
_MOST_BYTES = 500_000  # of one mail
_MOST_AT_ONCE = 20
_RECIPIENTS = ("To", "Cc", "Delivered-To", "X-Original-To")


class Inbox:
    """An open IMAP folder. Every method but `close` raises MailboxFailed."""

    def __init__(self, mailbox: Mailbox, ca: tuple[str, ...]) -> None:
        self._mailbox, self._last_seen = mailbox, 0
        with self._explained("could not be reached"):
            self._imap = _connect(mailbox, tls.trusting(ca))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            with self._explained("refused its username or password"):
                self._sign_in()
            with self._explained(f"would not open the folder {mailbox.folder}"):
                _done(self._imap.select(_quoted(_folder_name(mailbox.folder)), readonly=True))
            self.start_from_now()
            on_failure.pop_all()

    def start_from_now(self) -> None:
        """Skips the mail so far, by the server's own numbers, since clocks differ and a sender can write any date."""
        self._last_seen = max(self._numbers("UID *"), default=self._last_seen)

    def new_mail(self) -> list[Mail]:
        """Returns the mail that has come since the last call, oldest first."""
        numbers = [number for number in self._numbers(f"UID {self._last_seen + 1}:*") if number > self._last_seen]
        self._last_seen = max(numbers, default=self._last_seen)
        mails = []
        with self._explained("stopped answering"):
            for number in sorted(numbers)[-_MOST_AT_ONCE:]:
                parts = _done(self._imap.uid("FETCH", str(number), f"(BODY.PEEK[]<0.{_MOST_BYTES}>)"))
                mails += [part[1] for part in parts if isinstance(part, tuple)]
        return [mail for raw in mails if (mail := _parsed(raw))]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._imap.shutdown()

    def _sign_in(self) -> None:
        username, password = self._mailbox.username, self._mailbox.password
        if "AUTH=PLAIN" in self._imap.capabilities:  # which, unlike LOGIN, takes any character
            self._imap.authenticate("PLAIN", lambda _: f"\0{username}\0{password}".encode())
        else:
            self._imap.login(_quoted(username), password)

    def _numbers(self, which: str) -> list[int]:
        with self._explained("stopped answering"):
            self._imap.noop()  # only then do some servers tell of new mail
            return [int(number) for line in _done(self._imap.uid("SEARCH", which)) for number in (line or b"").split()]

    @contextlib.contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except (OSError, imaplib.IMAP4.error, UnicodeError) as error:
            what = "stopped answering" if isinstance(error, TimeoutError | imaplib.IMAP4.abort) else what
            said = error.verify_message if isinstance(error, ssl.SSLCertVerificationError) else str(error)
            raise MailboxFailed(f"{self._mailbox.host}:{self._mailbox.port} {what} ({said})") from None


def _connect(mailbox: Mailbox, context: ssl.SSLContext) -> imaplib.IMAP4:
    host = ascii_host(mailbox.host)
    if mailbox.security == "tls":
        return imaplib.IMAP4_SSL(host, mailbox.port, ssl_context=context, timeout=_TIME_LIMIT)
    imap = imaplib.IMAP4(host, mailbox.port, timeout=_TIME_LIMIT)
    if mailbox.security == "starttls":
        imap.starttls(context)
    return imap


def _done(answer: tuple[str, list]) -> list:  # type: ignore[type-arg]
    if answer[0] != "OK":
        raise imaplib.IMAP4.error(b" ".join(answer[1]).decode(errors="replace"))
    return answer[1]


def _folder_name(name: str) -> str:
    from imapclient import imap_utf7  # which most runs need not load

    return str(imap_utf7.encode(name).decode())


def _quoted(text: str) -> str:
    return '"' + " ".join(text.splitlines()).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _parsed(raw: bytes) -> Mail | None:
    """Returns None for a mail that cannot be read. Anybody can send one, and it must not end the wait."""
    from bs4 import BeautifulSoup  # which most runs need not load

    try:
        message = email.message_from_bytes(raw, policy=email.policy.default)
        body = message.get_body(("html", "plain"))
        text, links = _text_of(body) if body else "", list[Link]()
        if body and body.get_content_subtype() == "html":
            soup = BeautifulSoup(text, "html.parser")
            links = [Link(str(link["href"]).strip(), link.get_text(" ", strip=True)) for link in soup.select("a[href]")]
            text = soup.get_text("\n")
        senders, recipients = _addresses(message, ("From",)), _addresses(message, _RECIPIENTS)
        return Mail(senders, recipients, str(message["Subject"] or ""), text, tuple(links))
    except (LookupError, ValueError, AttributeError):
        return None


def _text_of(part: MIMEPart) -> str:
    """Decodes a part. A missing or wrong charset is guessed, since a code or a link reads the same in nearly all."""
    from bs4 import UnicodeDammit

    data = cast(bytes, part.get_payload(decode=True))
    return UnicodeDammit(data, [part.get_content_charset() or "utf-8", "utf-8"]).unicode_markup or ""


def _addresses(message: EmailMessage, headers: tuple[str, ...]) -> tuple[str, ...]:
    """Reads the headers as they came, since the strict parser gives up on a mail with one broken address."""
    values = [value for name, value in message.raw_items() if name.title() in headers]
    return tuple(address.lower() for value in values for _, address in getaddresses([value]))
