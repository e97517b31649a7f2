"""Decides when scheduled runs leave a site alone, because it turned the monitor away or keeps refusing a password."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from monitor.config.flow import Flow
from monitor.config.project import Check
from monitor.domain import awake
from monitor.domain.result import LocationResult, Result, TurnedAway
from monitor.domain.site import Site
from monitor.domain.verdict import Cause, Verdict
from monitor.store.accounts import AccountNotes, Refusals, WorkingPassword
from monitor.store.public_record import Span
from monitor.web.timeline import maintenance_windows

_FIRST_PAUSE = 60  # seconds
_MOST_DOUBLINGS = 20
_REFUSALS_ALLOWED = 2
_PAUSES_OF_A_WORKING_PASSWORD = (300, 900, 2700)  # seconds
_CLOCK_STEP = 1  # seconds; less is only the time between reading two clocks
# So few digits tell an edited password from the old one, and are too few to confirm a guess at the right one.
_DIGITS_OF_A_WORKING_PASSWORD = 4


@dataclass(frozen=True)
class Pause:
    since: datetime
    until: datetime
    why: str

    def covers(self, moment: datetime) -> bool:
        """A pause that has yet to begin was dated by a clock that has since been set back, and is ignored."""
        return self.since - timedelta(seconds=_CLOCK_STEP) <= moment < self.until

    def __str__(self) -> str:
        return f"backing off until {self.until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC: {self.why}"


def latest_pause(
    check: Check,
    last: Result | None,
    refusals: Refusals | None,
    backoff: float,
    booted_at: float | None = None,
    announced: Sequence[Span] = (),
) -> Pause | None:
    """Returns the later of the pauses for a block and for refusals, which may be over. It reads no clock and no file.

    `booted_at` is `awake.booted_at()`, which shows how far the clock has been set back since a pause began.
    `announced` is the maintenance that was announced for the flow.
    """
    pauses = []
    # A 5xx is an outage, which must go on being watched, so it starts no pause even with `Retry-After`.
    if last and last.verdict == Verdict.BLOCKED:
        # The check runs as soon as one location may try. The others stay away: see `plan_locations`.
        parts: list[Result | LocationResult] = [*last.locations] or [last]
        windows = () if last.locations else announced  # as `plan_locations` has it
        blocks = [pause for part in parts if (pause := after_block(check.flow, part, backoff, booted_at, windows))]
        pauses += [min(blocks, key=lambda pause: pause.until)] if len(blocks) == len(parts) else []
    if refusals and refusals.count >= _REFUSALS_ALLOWED and any(step.sends_password for step in check.flow.steps):
        pauses.append(_after_refusals(check.flow, refusals, backoff, booted_at, announced))
    return max(pauses, key=lambda pause: pause.until, default=None) if backoff else None


def after_block(
    flow: Flow, last: Result | LocationResult, backoff: float, booted_at: float | None, announced: Sequence[Span] = ()
) -> Pause | None:
    """Returns the pause of a run, or of one of its locations, if the site turned that away."""
    if last.verdict != Verdict.BLOCKED or not backoff:
        return None
    block = last.turned_away or TurnedAway(at=last.started_at + timedelta(milliseconds=last.duration_ms))
    since = _by_current_clock(block.at, block.booted_at, booted_at)
    why = f"the site blocked the monitor ({last.cause})"
    if block.retry_after is not None:
        return Pause(since, since + timedelta(seconds=min(block.retry_after, backoff)), f"{why}, with Retry-After")
    doubled = _FIRST_PAUSE * 2 ** min(block.times - 1, _MOST_DOUBLINGS)
    return Pause(since, _end_of_pause(flow, since, min(doubled, backoff), announced), why)


def _after_refusals(
    flow: Flow, refusals: Refusals, backoff: float, booted_at: float | None, announced: Sequence[Span]
) -> Pause:
    since = _by_current_clock(refusals.last_at, refusals.booted_at, booted_at)
    why = f"the password was refused {refusals.count} times in a row"
    if not refusals.has_worked:
        return Pause(since, since + timedelta(seconds=backoff), why)
    pauses_left = _PAUSES_OF_A_WORKING_PASSWORD[refusals.count - _REFUSALS_ALLOWED :]
    return Pause(since, _end_of_pause(flow, since, min([*pauses_left, backoff]), announced), why)


def _end_of_pause(flow: Flow, since: datetime, seconds: float, announced: Sequence[Span]) -> datetime:
    """A pause ends with its maintenance window, or a failure that was planned would still stand after the window."""
    until = since + timedelta(seconds=seconds)
    windows = [*maintenance_windows(flow, since, until), *announced]
    ends = [window.end for window in windows if window.start <= since.timestamp() < window.end]
    return min([until, *(datetime.fromtimestamp(end, UTC) for end in ends)])


def _by_current_clock(moment: datetime, booted_then: float | None, booted_now: float | None) -> datetime:
    """Setting the clock back makes the machine seem to have started earlier, which no restart can do."""
    set_back = booted_then - booted_now if booted_then is not None and booted_now is not None else 0
    return moment - timedelta(seconds=set_back) if set_back > _CLOCK_STEP else moment


def unless_password_changed(refusals: Refusals | None, site: Site) -> Refusals | None:
    """Returns the refusals, or None if they were of another password than the site has now."""
    return refusals if refusals and refusals.fingerprint == _fingerprint(site, refusals.salt) else None


def record_sign_in(notes: AccountNotes, check: Check, site: Site, result: Result) -> None:
    """Only a sign-in that works ends a streak of refusals: an outage in between says nothing of the password."""
    steps = zip(check.flow.steps, result.steps, strict=False)
    if any(step.cause == Cause.LOGIN_REJECTED for step in result.steps):
        record_refusal(notes, site, result.started_at)
    elif any(step.sends_password and done.verdict.ok for step, done in steps):
        record_success(notes, site)


def prepare_to_record(notes: AccountNotes, site: Site) -> None:
    """Makes the slow hash that `record_success` will need, so that the end of a run does not wait for it."""
    if notes.working:
        _fingerprint(site, notes.working.salt)


def record_refusal(notes: AccountNotes, site: Site, started_at: datetime) -> None:
    salt = secrets.token_hex(16)
    notes.refusals = Refusals(
        count=notes.refusals.count + 1 if notes.refusals else 1,
        last_at=started_at,  # not the run's end, or five minutes would cost a five-minute check two runs
        salt=salt,
        fingerprint=_fingerprint(site, salt),
        has_worked=notes.working is not None and notes.working == _working(site, notes.working.salt),
        booted_at=awake.booted_at(),
    )


def record_success(notes: AccountNotes, site: Site) -> None:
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
