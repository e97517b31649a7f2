"""Classifies HTTP statuses, and reads how long a site asks its client to stay away.

A site may answer with any number, and `HTTPStatus(n)` raises on one that it does not know.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus

SUCCESSES_AND_REDIRECTS = range(200, 400)
REDIRECTS = range(300, 400)
CLIENT_ERRORS = range(400, 500)
WITHOUT_CONTENT = (HTTPStatus.NO_CONTENT, HTTPStatus.RESET_CONTENT)


def is_error(status: int | None) -> bool:
    return (status or 0) >= HTTPStatus.BAD_REQUEST


def is_server_error(status: int | None) -> bool:
    return (status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR


def is_redirect_or_error(status: int) -> bool:
    return status >= HTTPStatus.MULTIPLE_CHOICES


_LONGEST = 365 * 86400  # seconds, so that any number of digits stays a time


def retry_after(headers: Mapping[str, str], now: datetime | None = None) -> float | None:
    """Returns seconds. A date is set against the answer's own `Date`, since the site's clock may not be ours."""
    if not (value := headers.get("retry-after", "").strip()):
        return None
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return min(float(value), _LONGEST)
    until, sent_at = _moment(value), _moment(headers.get("date", "")) or now or datetime.now(UTC)
    return min((until - sent_at).total_seconds(), _LONGEST) if until and until >= sent_at else None


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
