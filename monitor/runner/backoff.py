"""When scheduled runs should leave a site alone: it turned the monitor away, or keeps refusing the password."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from monitor.config.flow import Flow
from monitor.config.project import Check
from monitor.domain import wall_clock
from monitor.domain.result import LocationResult, Result, TurnedAway
from monitor.domain.site import Site
from monitor.domain.verdict import Cause, Verdict
from monitor.store.accounts import AccountNotes, Refusals, WorkingPassword
from monitor.web.timeline import maintenance_windows

_FIRST_PAUSE = 60  # seconds
_MOST_DOUBLINGS = 20
_REFUSALS_ALLOWED = 2
_PAUSES_OF_A_WORKING_PASSWORD = (300, 900, 2700)  # seconds
_CLOCK_STEP = 1  # seconds; less is only the time between reading two clocks
# So few digits tell an edited password from the old one, and are too few to confirm a guess at the right one.
_DIGITS_OF_A_WORKING_PASSWORD = 4


@dataclass(frozen=True)
class Hold:
    since: datetime
    until: datetime
    why: str

    def covers(self, moment: datetime) -> bool:
        """A pause that has yet to begin was dated by a clock that has since been set back, and holds nothing."""
        return self.since - timedelta(seconds=_CLOCK_STEP) <= moment < self.until

    def __str__(self) -> str:
        return f"backing off until {self.until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC: {self.why}"


def hold(
    check: Check, last: Result | None, refusals: Refusals | None, backoff: float, booted_at: float | None = None
) -> Hold | None:
    """Returns the later of the two pauses, which may have run out already. It reads no clock and no file.

    `booted_at` is `wall_clock.booted_at()`, which shows how far the clock has been set back since a pause began.
    """
    holds = []
    if last and last.verdict == Verdict.BLOCKED:
        # The check runs as soon as one location may try. The others stay away: see `plan_locations`.
        parts: list[Result | LocationResult] = [*last.locations] or [last]
        pauses = [pause for one in parts if (pause := after_block(check.flow, one, backoff, booted_at))]
        holds += [min(pauses, key=lambda one: one.until)] if len(pauses) == len(parts) else []
    if refusals and refusals.count >= _REFUSALS_ALLOWED and any(step.sends_password for step in check.flow.steps):
        holds.append(_after_refusals(check.flow, refusals, backoff, booted_at))
    return max(holds, key=lambda one: one.until, default=None) if backoff else None


def after_block(flow: Flow, last: Result | LocationResult, backoff: float, booted_at: float | None) -> Hold | None:
    """Returns the pause of a run, or of one of its locations, if the site turned that away."""
    if last.verdict != Verdict.BLOCKED or not backoff:
        return None
    block = last.turned_away or TurnedAway(at=last.started_at + timedelta(milliseconds=last.duration_ms))
    since = _by_todays_clock(block.at, block.booted_at, booted_at)
    why = f"the site turned the monitor away ({last.cause})"
    if block.retry_after is not None:
        return Hold(since, since + timedelta(seconds=min(block.retry_after, backoff)), f"{why}, with Retry-After")
    doubled = _FIRST_PAUSE * 2 ** min(block.times - 1, _MOST_DOUBLINGS)
    return Hold(since, _end_of_pause(flow, since, min(doubled, backoff)), why)


def _after_refusals(flow: Flow, refusals: Refusals, backoff: float, booted_at: float | None) -> Hold:
    since = _by_todays_clock(refusals.last_at, refusals.booted_at, booted_at)
    why = f"the password was refused {refusals.count} times in a row"
    if not refusals.has_worked:
        return Hold(since, since + timedelta(seconds=backoff), why)
    pauses_left = _PAUSES_OF_A_WORKING_PASSWORD[refusals.count - _REFUSALS_ALLOWED :]
    return Hold(since, _end_of_pause(flow, since, min([*pauses_left, backoff])), why)


def _end_of_pause(flow: Flow, since: datetime, seconds: float) -> datetime:
    """A pause ends with its maintenance window, or a failure that was planned would still stand after the window."""
    until = since + timedelta(seconds=seconds)
    ends = [one.end for one in maintenance_windows(flow, since, until) if one.start <= since.timestamp() < one.end]
    return min([until, *(datetime.fromtimestamp(end, UTC) for end in ends)])


def _by_todays_clock(moment: datetime, booted_then: float | None, booted_now: float | None) -> datetime:
    """Setting the clock back makes the machine seem to have started earlier, which no restart can do."""
    set_back = booted_then - booted_now if booted_then is not None and booted_now is not None else 0
    return moment - timedelta(seconds=set_back) if set_back > _CLOCK_STEP else moment


def still_standing(refusals: Refusals | None, site: Site) -> Refusals | None:
    """Returns None once the password has been changed."""
    return refusals if refusals and refusals.fingerprint == _fingerprint(site, refusals.salt) else None


def note_sign_in(notes: AccountNotes, check: Check, site: Site, result: Result) -> None:
    """Only a sign-in that works ends a streak of refusals: an outage in between says nothing of the password."""
    steps = zip(check.flow.steps, result.steps, strict=False)
    if any(step.cause == Cause.LOGIN_REJECTED for step in result.steps):
        salt = secrets.token_hex(16)
        notes.refusals = Refusals(
            count=notes.refusals.count + 1 if notes.refusals else 1,
            last_at=result.started_at,  # not its end, or five minutes would cost a five-minute check two runs
            salt=salt,
            fingerprint=_fingerprint(site, salt),
            has_worked=notes.working is not None and notes.working == _working(site, notes.working.salt),
            booted_at=wall_clock.booted_at(),
        )
    elif any(step.sends_password and done.verdict.ok for step, done in steps):
        notes.refusals = None
        notes.working = _working(site, notes.working.salt if notes.working else secrets.token_hex(16))


def _working(site: Site, salt: str) -> WorkingPassword:
    return WorkingPassword(salt=salt, fingerprint=_fingerprint(site, salt)[:_DIGITS_OF_A_WORKING_PASSWORD])


def _fingerprint(site: Site, salt: str) -> str:
    credentials = repr((site.password, site.totp_secret, site.basic_auth)).encode()
    return _hashed(credentials + (site.passkey.credential_id.encode() if site.passkey else b""), salt)


@lru_cache(maxsize=1024)
def _hashed(credentials: bytes, salt: str) -> str:
    """The hash is slow and salted, since it is stored, and a refused password is often nearly the right one."""
    return hashlib.scrypt(credentials, salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()
