"""Rules on a certificate whose chain and name have been verified."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from monitor.domain.durations import in_words
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding
from monitor.net.tls import Issued
from monitor.rules.ruling import Rule, proof

_LATE_SHARE = 1 / 6  # of a lifetime. Renewal is usually due with a third left, so by then it has been failing.
_LONGEST_NOTICE = 14 * 86400  # seconds


@dataclass(frozen=True, kw_only=True)
class Chain:
    host: str
    certificates: Sequence[Issued]  # the site's own comes first
    valid_for: float | None
    now: datetime

    @property
    def ending(self) -> str:
        """Such as `ends on 2027-01-05 12:00 UTC`."""
        return self.ending_of(min(self.certificates, key=lambda one: one.ends))

    def ending_of(self, one: Issued) -> str:
        whose = "" if one is self.certificates[0] else f"rests on {quoted(one.subject)}, which "
        return f"{whose}{'ends' if one.ends > self.now else 'ended'} on {one.ends:%Y-%m-%d %H:%M} UTC"

    def notice_for(self, one: Issued) -> float:
        """Returns the seconds before its end from which a certificate ends soon."""
        minutes = round((one.ends - one.begins) * _LATE_SHARE / timedelta(minutes=1))
        return self.valid_for or min(minutes * 60, _LONGEST_NOTICE)


def ends_soon(seen: Chain) -> Finding | None:
    """The site still works, so this is no veto."""
    for one in sorted(seen.certificates, key=lambda one: one.ends):
        if one.ends <= seen.now + timedelta(seconds=seen.notice_for(one)):
            wanted, ending = in_words(seen.notice_for(one)), seen.ending_of(one)
            description = f"The certificate of {seen.host} {ending}, which is within {wanted}."
            return Finding(Cause.CERTIFICATE_ENDING, description, f"valid for {wanted} more", f"it {ending}")
    return None


@proof
def certificate_verified(seen: Chain) -> str | None:
    return f"Its chain and name are right, and it {seen.ending}."


RULES: tuple[Rule[Chain], ...] = (certificate_verified,)
