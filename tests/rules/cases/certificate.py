from datetime import UTC, datetime, timedelta

from monitor.net.tls import Issued
from monitor.steps.certificate import Chain, certificate_verified
from tests.rules.cases import Case

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def ending_in(seconds):
    issued = Issued("shop.example", NOW - timedelta(days=90), NOW + timedelta(seconds=seconds))
    return Chain(host="shop.example", certificates=[issued], valid_for=None, now=NOW)


CASES = [Case(certificate_verified, fires=ending_in(1), quiet=ending_in(-1))]
