"""When scheduled runs should leave a site alone: it turned the monitor away, or keeps refusing the password."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from monitor.config.project import Check
from monitor.domain.result import Result
from monitor.domain.site import Site
from monitor.domain.steps import Login
from monitor.domain.verdict import Cause, Verdict
from monitor.store.accounts import Refusals

_REFUSALS_ALLOWED = 2


@dataclass(frozen=True)
class Hold:
    until: datetime
    why: str

    def __str__(self) -> str:
        return f"backing off until {self.until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC: {self.why}"


def hold(check: Check, last: Result | None, refusals: Refusals | None, backoff: float) -> Hold | None:
    """The later of the two, which may have run out already. Refusals hold every check that would sign in."""
    wait, holds = timedelta(seconds=backoff), []
    # Where only some locations were turned away, only those stay away: see `plan_locations`.
    if last and {last.verdict, *(one.verdict for one in last.locations)} == {Verdict.BLOCKED}:
        holds.append(Hold(_ended(last) + wait, f"the site turned the monitor away ({last.cause})"))
    if refusals and refusals.count >= _REFUSALS_ALLOWED and any(isinstance(s, Login) for s in check.flow.steps):
        holds.append(Hold(refusals.last_at + wait, f"the password was refused {refusals.count} times in a row"))
    return max(holds, key=lambda one: one.until, default=None) if backoff else None


def still_standing(refusals: Refusals | None, site: Site) -> Refusals | None:
    """None once the password has been changed."""
    return refusals if refusals and refusals.fingerprint == _fingerprint(site, refusals.salt) else None


def after(refusals: Refusals | None, check: Check, site: Site, result: Result) -> Refusals | None:
    """Only a sign-in that works ends the streak: an outage in between says nothing of the password."""
    if any(step.cause == Cause.LOGIN_REJECTED for step in result.steps):
        salt, count = secrets.token_hex(16), refusals.count + 1 if refusals else 1
        return Refusals(count=count, last_at=_ended(result), salt=salt, fingerprint=_fingerprint(site, salt))
    steps = zip(check.flow.steps, result.steps, strict=False)
    return None if any(isinstance(step, Login) and done.verdict.ok for step, done in steps) else refusals


def _fingerprint(site: Site, salt: str) -> str:
    """Slow and salted, since it is stored, and a refused password is often nearly the right one."""
    credentials = repr((site.password, site.totp_secret, site.basic_auth)).encode()
    credentials += site.passkey.credential_id.encode() if site.passkey else b""
    return hashlib.scrypt(credentials, salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()


def _ended(result: Result) -> datetime:
    return result.started_at + timedelta(milliseconds=result.duration_ms)
