"""Following the requests that an action sends."""

import json
import time
from typing import Any
from urllib.parse import urlsplit

from monitor.export.runtime.browser import Chrome, TrackedRequest
from monitor.export.runtime.origins import is_trusted

SENT_WITHIN = 1  # seconds after an action, for a request to count as its own
FAILING_STATUSES = (429, *range(500, 600))


def network_events(page: Chrome) -> list[dict[str, Any]]:
    """Those since the last call."""
    entries = page.get_log("performance")  # type: ignore[no-untyped-call]
    return [json.loads(entry["message"])["message"] for entry in entries]


def begin(page: Chrome) -> None:
    """Requests from now on belong to the next action."""
    network_events(page)
    page.requests, page.acted_at = {}, None


def check_requests(page: Chrome) -> str | None:
    """Fails if the last action's navigation or write has, whatever the page shows. Gives one that is unanswered."""
    page.acted_at = page.acted_at or time.time()
    for event in network_events(page):
        kind, about = event["method"].removeprefix("Network."), event["params"]
        if kind == "requestWillBeSent" and about["wallTime"] < page.acted_at + SENT_WITHIN:
            method, url = about["request"]["method"], about["request"]["url"]
            writes = method != "GET" and about.get("type") in ("XHR", "Fetch")
            if (writes or about.get("type") == "Document") and is_trusted(url):
                page.requests[about["requestId"]] = TrackedRequest(f"{method} {urlsplit(url).path}")
        elif request := page.requests.get(about.get("requestId")):
            status, headers = (about.get("response", {}).get(key, ()) for key in ("status", "headers"))
            broke_off = kind == "loadingFailed" and not about.get("canceled")
            if status in FAILING_STATUSES or broke_off:
                raise AssertionError(f"{request.line} failed: {status or about['errorText']}")
            request.ended |= kind in ("loadingFinished", "loadingFailed") or "content-length" in map(str.lower, headers)
            request.answered |= bool(status) or request.ended
    return next((one.line for one in page.requests.values() if not one.answered), None)
