"""Numbers and addresses as the pages need them."""

from datetime import UTC
from urllib.parse import quote, urlencode

from monitor.store.incidents import Episode


def axis_top(largest: int) -> int:
    """A round number of milliseconds, not below the largest, whose half is round too."""
    unit = 10 ** (len(str(max(largest, 100))) - 1)
    return next(int(step * unit) for step in (2, 4, 6, 8, 10) if step * unit >= largest)


def check_url(name: str) -> str:
    """In the query, because a `for_each` value can be anything, and browsers rewrite a path that holds `..`."""
    return f"/check?name={quote(name, safe='/', errors='replace')}"


def incident_url(incident: Episode) -> str:
    query = {"check": incident.check, "since": f"{incident.since.astimezone(UTC):%Y%m%dT%H%M%SZ}"}
    return f"/incident?{urlencode(query, safe='/', errors='replace')}"


def file_url(run_id: str, name: str) -> str:
    return f"/runs/{run_id}/files/{quote(name, errors='replace')}"
