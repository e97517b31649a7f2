"""Notices through Apprise: mail, Slack, Teams, webhooks and the rest."""

import logging
import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from monitor.watcher.destination import DeliveryFailed
from monitor.watcher.notice import Notice

if TYPE_CHECKING:
    from apprise import Apprise

_TIMEOUT = 30  # seconds for one notice
logging.getLogger("apprise").propagate = False  # its lines quote URLs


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
    with _load(url).notify(
        title=notice.subject,
        body=notice.body,
        body_format="text",  # declared, so that it is escaped for channels that take HTML or Markdown
        notify_type="failure" if failing else "success",
        attach=picture,
        timeout=_TIMEOUT,
    ) as outcome:
        if not outcome:
            raise DeliveryFailed(_why(" ".join(entry.message for entry in outcome.logs())))


def _why(said: str) -> str:
    """Apprise's own words can hold parts of the URL, so only the gist is passed on."""
    if status := re.search(r"error=(\d{3})\b", said):
        return f"it answered {status[1]}"
    if "connection error" in said.lower():
        return "it could not be reached, or refused the sign-in"
    return "it did not take the notice; try its URL with `apprise -vv -b test URL`"
