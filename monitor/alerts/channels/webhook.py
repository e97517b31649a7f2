"""Posts notices as JSON. They are signed as Standard Webhooks if the address ends in `#secret=...`."""

import hmac
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import httpx2 as httpx

from monitor.alerts.channels import by_apprise
from monitor.alerts.channels.base import DeliveryFailed, Target, answered, in_time
from monitor.alerts.notice import Notice
from monitor.domain import statuses
from monitor.net.reach import NoAnswer
from monitor.net.services import status_of

_FORMAT = 1
_FIELDS = ("id", "event", "incident", "headline", "check", "checks", "verdict", "cause", "run_id")
_TIMES = ("since", "until", "at")
_TIMEOUT = httpx.Timeout(20, connect=5)  # seconds


class Webhook:
    key = ""
    keeps_incidents, takes_acks = True, False

    def __init__(self, address: str, secret: bytes | None, name: str, ca: Path | None) -> None:
        self.name, self._address, self._secret, self._ca = name, address, secret, ca

    def send(self, notice: Notice) -> None:
        [update] = notice.updates
        fields = {"version": _FORMAT, **{name: getattr(update, name) for name in _FIELDS}}
        fields |= {name: _in_utc(getattr(update, name)) for name in _TIMES}
        body = json.dumps(fields | {"links": dict(update.links), "subject": notice.subject, "text": notice.body})
        message_id, now = quote(update.id, safe=""), str(int(time.time()))
        headers = {"Content-Type": "application/json", "webhook-id": message_id, "webhook-timestamp": now}
        if self._secret:
            signature = hmac.digest(self._secret, f"{message_id}.{now}.{body}".encode(), "sha256")
            headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
        post(httpx.Request("POST", self._address, content=body, headers=headers), ca=self._ca)


def targets(url: str, name: str, ca: Path | None = None) -> Sequence[Target]:
    address, is_signed, secret = url.partition("#secret=")
    if by_apprise.parse(address):  # a service's own address, such as Slack's, takes only that service's format
        return by_apprise.targets(address, name)
    try:
        if not httpx.URL(address).host:
            raise ValueError
        key = b64decode(secret.removeprefix("whsec_") + "==") if secret.startswith("whsec_") else secret.encode()
    except (httpx.InvalidURL, ValueError):
        raise DeliveryFailed("its address is malformed, or its secret has no base64 after whsec_") from None
    if "#" in address or (is_signed and not key):
        raise DeliveryFailed("only a secret can follow the # in its address; write #secret=${NAME}, with a value")
    return [Webhook(address, key, name, ca)]


def post(request: httpx.Request, *, verify: bool = True, ca: Path | None = None) -> None:
    try:
        status = in_time(lambda: status_of(request, _TIMEOUT, verify=verify, ca=ca))
    except NoAnswer as error:
        raise DeliveryFailed(str(error)) from None
    if statuses.is_redirect_or_error(status):
        raise answered(status)


def _in_utc(when: datetime | None) -> str | None:
    return f"{when.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if when else None
