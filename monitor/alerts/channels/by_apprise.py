"""Sends notices through Apprise to mail, Slack, Teams and the rest, one recipient at a time."""

# mypy: allow-untyped-calls

import logging
import re
from collections.abc import Sequence
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from monitor.alerts.channels.base import DeliveryFailed, Target, answered, in_time, key_for
from monitor.alerts.notice import Notice, fitted

Options = dict[str, Any]  # a URL as Apprise has parsed it

_AROUND_A_TITLE = 20  # characters of markup, where a service puts it in the body
_STATUS = re.compile(r"(?m)^DEBUG Socket Exception: (?:\{'[^']*': )?\((\d{3}),|^(?:WARNING|ERROR) .*error=(\d{3})\b")
_SLACK_ERROR = re.compile(r'(?m)^DEBUG Response Details: b.\{"ok": ?false, ?"error": ?"([a-z_]+)"')
_TEXT_IS_POSTED = re.compile(r"(?m)^INFO Sent (Slack|Discord) notification")  # the picture follows by itself
_RETIRED = "; if it is an old Teams address, copy the workflow's whole https:// address again"
_loading = Lock()  # Apprise loads its plugins on first use
_log_lines: ContextVar[list[logging.LogRecord]] = ContextVar("apprise_log_lines")


def _capture(line: logging.LogRecord) -> bool:
    """Keeps the current send's log lines, which alone say why it failed. They quote URLs, so none is shown."""
    _log_lines.get([]).append(line)
    return False


logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").addFilter(_capture)


@dataclass
class Recipient:
    key: str
    name: str
    options: Options = field(repr=False)
    keeps_incidents = takes_acks = False

    def send(self, notice: Notice) -> None:
        notify(self.options, notice)


def targets(url: str, name: str) -> Sequence[Target]:
    """Makes a target for each of a URL's recipients, since Apprise gives one result for all that it is given."""
    options = parse(url)
    service(options)
    if len(recipients := _recipients(options)) <= 1:
        return [Recipient("", name, options)]
    found, shared = [], {key: value for key, value in options.items() if key not in ("cc", "bcc")}
    for number, (address, alone) in enumerate(recipients.items(), start=1):
        shown = address if options["schema"] == "slack" or _is_surely_mail(address, url) else f"recipient {number}"
        found.append(Recipient(key_for(address), f"{name} to {shown}", shared | {"targets": alone}))
    return found


def _is_surely_mail(address: str, url: str) -> bool:
    """Returns whether an address is safe to show. An ntfy topic, or the end of a password, is a secret."""
    may_end_a_password = re.match(rf"\w+://[^/]*:[^?]*{re.escape(address)}", url)
    return bool(re.fullmatch(r"[\w.+-]+@[\w.-]+", address)) and not may_end_a_password


def _recipients(options: Options) -> dict[str, list[str]]:
    """Maps each address to the `targets` that reach it alone. A mail with no `to` goes to its sender."""
    from apprise.plugins import N_MGR
    from apprise.utils.parse import is_email, parse_emails, parse_list

    named = options.get("targets") or []
    if "cc" in N_MGR[options["schema"]].template_args:  # mail, where an address can come with a name
        named = [*(parse_emails(named) or [""]), *parse_emails(options.get("cc"), options.get("bcc"))]
    elif isinstance(named, str):
        named = parse_list(named)
    return {(is_email(text) or {}).get("full_email", text): [text] if text else [] for text in named}


def parse(url: str) -> Options:
    """Parses a URL as Apprise does. The result is empty if Apprise does not know the URL."""
    with _loading:
        from apprise.plugins import url_to_dict  # slow to import, and many projects have no channel

        try:
            options: Options = url_to_dict(url) or {}
        except Exception:  # some plugins trip over a URL that lacks a part, and may quote it
            return {}
    if options.get("schema", "").startswith("mailto"):
        options.setdefault("format", "text")  # as HTML, its spaces are unbreakable, and lines run off a phone's screen
    if "power_automate" in options and options["host"].endswith(".powerplatform.com"):
        options["power_automate"] = True  # these hosts have only the new path
    return options


def service(options: Options) -> Any:
    from apprise import Apprise, AppriseAsset

    # With a time limit of its own, Apprise sends from one small pool of threads, which slow targets would fill.
    asset = AppriseAsset(app_id="synthmon", app_desc="synthmon", async_mode=False, service_timeout=0)
    if (loaded := Apprise.instantiate(deepcopy(options), asset)) is None:
        raise DeliveryFailed("Apprise does not accept its URL; compare it with Apprise's page for that service")
    return loaded


def notify(options: Options, notice: Notice) -> None:
    from apprise import Apprise
    from apprise.attachment.memory import AttachMemory

    loaded, lines = service(options), list[logging.LogRecord]()
    failing = {update.headline for update in notice.updates if update.is_open}

    def send() -> bool:
        _log_lines.set(lines)
        picture = AttachMemory(notice.screenshot, "screenshot.png", "image/png") if notice.screenshot else None
        with Apprise([loaded]).notify(
            title=notice.subject,
            body=_fitted_to(loaded, notice).body,
            body_format="text",  # declared, so that it is escaped for channels that take HTML or Markdown
            notify_type="warning" if failing == {"DEGRADED"} else "failure" if failing else "success",
            attach=picture,
        ) as outcome:
            return bool(outcome)

    if not in_time(send):
        logged = "\n".join(" ".join([line.levelname, *line.getMessage().split()]) for line in lines)
        if not (notice.screenshot and _TEXT_IS_POSTED.search(logged)):  # another try would only repeat the text
            failure = _failure(logged)
            raise type(failure)(f"{failure}{_RETIRED if options.get('power_automate') is False else ''}")


def _fitted_to(loaded: Any, notice: Notice) -> Notice:
    """Shortens a notice to the service's limit, since Apprise sends a longer one as it is and it is refused."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    def size(text: str) -> int:
        return len(convert_between(NotifyFormat.TEXT, loaded.resolve_format(NotifyFormat.TEXT), text))

    title_counts = loaded.title_maxlen <= 0 or loaded.overflow_amalgamate_title
    return fitted(notice, loaded.body_maxlen - (size(notice.subject) + _AROUND_A_TITLE if title_counts else 0), size)


def _failure(logged: str) -> DeliveryFailed:
    """Puts the failure in words of our own, since Apprise's can hold parts of the URL."""
    if error := _SLACK_ERROR.search(logged):
        return DeliveryFailed(f"it answered {error[1]}")
    if status := _STATUS.search(logged):
        return answered(int(status[1] or status[2]))
    if re.search(r"(?mi)^(WARNING|ERROR) .*connection error", logged):
        return DeliveryFailed("it could not be reached, or refused the sign-in")
    return DeliveryFailed("it did not accept the alert; try its URL with `apprise -vv -b test URL`")
