from datetime import UTC, datetime, timedelta

from monitor.steps.domain import Registered, domain_lapsed, domain_registered
from tests.rules.cases import Case

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def ending_in(seconds, *statuses):
    return Registered(name="example.com", ends=NOW + timedelta(seconds=seconds), statuses=statuses, now=NOW)


CASES = [
    Case(domain_lapsed, fires=ending_in(1, "server hold"), quiet=ending_in(1, "server delete prohibited")),
    Case(domain_registered, fires=ending_in(1), quiet=ending_in(-1)),
]
