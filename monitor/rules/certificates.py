"""Rules on a certificate whose chain and name have been verified."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from monitor.config.durations import in_words
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding
from monitor.net.tls import Issued
from monitor.rules.ruling import Rule, proof, veto


@dataclass(frozen=True, kw_only=True)
class Chain:
    host: str
    certificates: Sequence[Issued]  # the site's own comes first
    valid_for: float
    now: datetime

    @property
    def first_to_end(self) -> Issued:
        return min(self.certificates, key=lambda one: one.ends)

    @property
    def ending(self) -> str:
        """Such as `ends on 2027-01-05 12:00 UTC`."""
        first = self.first_to_end
        whose = "" if first is self.certificates[0] else f"rests on {quoted(first.subject)}, which "
        return f"{whose}{'ends' if first.ends > self.now else 'ended'} on {first.ends:%Y-%m-%d %H:%M} UTC"


@veto
def certificate_ends_soon(seen: Chain) -> Finding | None:
    if seen.first_to_end.ends > seen.now + timedelta(seconds=seen.valid_for):
        return None
    wanted = in_words(seen.valid_for)
    description = f"The certificate of {seen.host} {seen.ending}, which is within {wanted}."
    return Finding(Cause.BAD_CERTIFICATE, description, f"valid for {wanted} more", f"it {seen.ending}")


@proof
def certificate_verified(seen: Chain) -> str | None:
    return f"Its chain and name are right, and it {seen.ending}."


RULES: tuple[Rule[Chain], ...] = (certificate_ends_soon, certificate_verified)
