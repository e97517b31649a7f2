"""Notices through Apprise: mail, Slack, Teams, webhooks and the rest."""

import logging
import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from monitor.alerts.destination import DeliveryFailed, NoticeRefused
from monitor.alerts.notice import Notice
from monitor.alerts.short_forms import fitted

if TYPE_CHECKING:
    from apprise import Apprise, NotifyBase
    from apprise.logger import NotifyLogEntry

_TIMEOUT = 30  # seconds for one notice
_REFUSALS = ("400", "413", "414", "415", "422")  # of the notice itself, and not of the sender or the address
_MAIL_REFUSALS = ("552", "554")
_AROUND_A_TITLE = 20  # characters of markup, where a service puts it in the body
_MAIL_ANSWER = re.compile(r"Socket Exception: \((\d{3}),")  # a debug line, and the only place that has it

_apprise_log = logging.getLogger("apprise")
_apprise_log.propagate = False  # its lines quote URLs
_apprise_log.setLevel(logging.DEBUG)
_apprise_log.addFilter(lambda line: line.levelno >= logging.WARNING or bool(_MAIL_ANSWER.match(line.getMessage())))


def send(url: str, notice: Notice) -> None:
    # As HTML, a mail's spaces become unbreakable, and its lines run off a phone's screen.
    url = with_defaults(url, format="text") if url.lower().startswith("mailto") else url
    notify(url, notice, failing=any(notice.subjects.values()))


def check(url: str) -> None:
    _load(url)


def with_defaults(url: str, **defaults: str) -> str:
    given = parse_qs(url.partition("?")[2])
    for key, value in defaults.items():
        url += "" if key in given else f"{'&' if '?' in url else '?'}{key}={value}"
    return url


def _load(url: str) -> "Apprise":
    from apprise import Apprise, AppriseAsset  # slow to import, and many projects have no channel

    channel = Apprise(asset=AppriseAsset(app_id="synthmon", app_desc="synthmon"))
    if not channel.add([url]):  # in a list, or a comma in it would make it two URLs
        raise DeliveryFailed("Apprise does not accept its URL; compare it with Apprise's page for that service")
    return channel


def notify(url: str, notice: Notice, *, failing: bool) -> None:
    from apprise.attachment.memory import AttachMemory

    picture = None
    if notice.screenshot:
        picture = AttachMemory(notice.screenshot, "screenshot.png", "image/png")  # type: ignore[no-untyped-call]
    channel = _load(url)
    with channel.notify(
        title=notice.subject,
        body=_fitted_to(next(iter(channel)), notice).body,
        body_format="text",  # declared, so that it is escaped for channels that take HTML or Markdown
        notify_type="failure" if failing else "success",
        attach=picture,
        timeout=_TIMEOUT,
        log_level=logging.DEBUG,
    ) as outcome:
        if not outcome:
            raise _failure(list(outcome.logs()))


def _fitted_to(service: "NotifyBase", notice: Notice) -> Notice:
    """Apprise sends a body that is too long as it is, and the service refuses it."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    def size(text: str) -> int:
        sent_as = service.resolve_format(NotifyFormat.TEXT)
        return len(convert_between(NotifyFormat.TEXT, sent_as, text))  # type: ignore[no-untyped-call]

    title_counts = service.title_maxlen <= 0 or service.overflow_amalgamate_title
    limit = service.body_maxlen - (size(notice.subject) + _AROUND_A_TITLE if title_counts else 0)
    return fitted(notice, limit, size)


def _failure(entries: list["NotifyLogEntry"]) -> DeliveryFailed:
    """Apprise's own words can hold parts of the URL, so only the gist is passed on."""
    for entry in entries:
        if (code := _MAIL_ANSWER.match(entry.message)) and code[1] in _MAIL_REFUSALS:
            return NoticeRefused(f"it answered {code[1]}")
    said = " ".join(entry.message for entry in entries)
    if status := re.search(r"error=(\d{3})\b", said):
        return (NoticeRefused if status[1] in _REFUSALS else DeliveryFailed)(f"it answered {status[1]}")
    if "connection error" in said.lower():
        return DeliveryFailed("it could not be reached, or refused the sign-in")
    return DeliveryFailed("it did not take the notice; try its URL with `apprise -vv -b test URL`")
