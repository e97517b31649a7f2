"""A domain registry's RDAP answers, for a loopback server."""

from datetime import UTC, datetime, timedelta

RDAP = {"Content-Type": "application/rdap+json"}


def register(server, name="example.com", days=400, **fields):
    """Serves a domain that ends in so many days, and returns that day."""
    ends = datetime.now(UTC) + timedelta(days=days)
    events = [
        {"eventAction": "registration", "eventDate": "1995-08-14T04:00:00Z"},
        {"eventAction": "expiration", "eventDate": f"{ends:%Y-%m-%dT%H:%M:%S}.0Z"},
    ]
    status = ["client transfer prohibited"]
    answer = {"objectClassName": "domain", "ldhName": name.upper(), "status": status, "events": events} | fields
    server.routes[f"/domain/{name}"] = lambda request: request.answer_json(200, answer, RDAP)
    return f"{ends:%Y-%m-%d}"
