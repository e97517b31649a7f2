"""Defines verdicts, their causes, the exit codes that follow from them, and the pilots' names."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    HEALTHY = "healthy"
    DEGRADED = "degraded"
    UNHEALTHY = "unhealthy"
    BLOCKED = "blocked"
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"  # of a step or a location, never of a run

    @property
    def ok(self) -> bool:
        return self in (Verdict.HEALTHY, Verdict.DEGRADED)


class Cause(StrEnum):
    SLOW = "slow"
    FLAKY = "flaky"
    HEAL_PENDING = "heal_pending"
    DOUBTFUL_REPLY = "doubtful_reply"
    PAGE_ERRORS = "page_errors"
    REGIONAL_FAILURE = "regional_failure"
    CERTIFICATE_ENDING = "certificate_ending"

    UNREACHABLE = "unreachable"
    SERVER_ERROR = "server_error"
    REQUEST_REFUSED = "request_refused"
    BROKEN_PAGE = "broken_page"
    SIGNED_OUT = "signed_out"
    LOGIN_REJECTED = "login_rejected"
    LOGIN_FAILED = "login_failed"
    UNTRUSTED_ORIGIN = "untrusted_origin"
    CONTROL_MISSING = "control_missing"
    CONTROL_DEAD = "control_dead"
    NO_REPLY = "no_reply"
    BAD_REPLY = "bad_reply"
    EXPECTATION_FAILED = "expectation_failed"
    TIMEOUT = "timeout"
    REPORTED = "reported"
    BAD_CERTIFICATE = "bad_certificate"

    RATE_LIMITED = "rate_limited"
    BOT_CHECK = "bot_check"

    BROWSER_FAILED = "browser_failed"
    MODEL_FAILED = "model_failed"
    NO_MODEL = "no_model"
    BUDGET_SPENT = "budget_spent"
    SECRET_UNAVAILABLE = "secret_unavailable"
    AMBIGUOUS_TARGET = "ambiguous_target"
    UNSUPPORTED_LOGIN = "unsupported_login"
    INTERNAL = "internal"
    MONITOR_STALLED = "monitor_stalled"
    MONITOR_OFFLINE = "monitor_offline"
    PROXY_FAILED = "proxy_failed"
    TUNNEL_FAILED = "tunnel_failed"
    MAILBOX_FAILED = "mailbox_failed"
    SESSION_LAPSED = "session_lapsed"
    TOO_LARGE = "too_large"
    BAD_STEP = "bad_step"
    LOCATION_SILENT = "location_silent"
    WORKER_LOST = "worker_lost"
    WORKER_MISMATCH = "worker_mismatch"

    @property
    def verdict(self) -> Verdict:
        return next((verdict for verdict, causes in _NOT_THE_SITE_FAILING.items() if self in causes), Verdict.UNHEALTHY)


_NOT_THE_SITE_FAILING = {
    Verdict.DEGRADED: {
        Cause.SLOW,
        Cause.FLAKY,
        Cause.HEAL_PENDING,
        Cause.DOUBTFUL_REPLY,
        Cause.PAGE_ERRORS,
        Cause.REGIONAL_FAILURE,
        Cause.CERTIFICATE_ENDING,
    },
    Verdict.BLOCKED: {Cause.RATE_LIMITED, Cause.BOT_CHECK},
    Verdict.INCONCLUSIVE: {
        Cause.BROWSER_FAILED,
        Cause.MODEL_FAILED,
        Cause.NO_MODEL,
        Cause.BUDGET_SPENT,
        Cause.SECRET_UNAVAILABLE,
        Cause.AMBIGUOUS_TARGET,
        Cause.UNSUPPORTED_LOGIN,
        Cause.INTERNAL,
        Cause.MONITOR_STALLED,
        Cause.MONITOR_OFFLINE,
        Cause.PROXY_FAILED,
        Cause.TUNNEL_FAILED,
        Cause.MAILBOX_FAILED,
        Cause.SESSION_LAPSED,
        Cause.TOO_LARGE,
        Cause.BAD_STEP,
        Cause.LOCATION_SILENT,
        Cause.WORKER_LOST,
        Cause.WORKER_MISMATCH,
    },
}
NO_ANSWER = (Cause.LOCATION_SILENT, Cause.WORKER_LOST, Cause.WORKER_MISMATCH)  # from a location's workers
_EXIT_CODES = {Verdict.UNHEALTHY: 1, Verdict.INCONCLUSIVE: 4, Verdict.BLOCKED: 3}  # in order of precedence
USAGE_ERROR = 2
ACCEPT = "`synthmon accept CHECK`"  # in a description; the step's result has the check's own name there


def exit_code(verdicts: Iterable[Verdict]) -> int:
    seen = set(verdicts)
    return next((code for verdict, code in _EXIT_CODES.items() if verdict in seen), 0)


@dataclass(frozen=True)
class Finding:
    """Why a step is not plainly healthy, in words for the person who is woken."""

    cause: Cause
    description: str
    expected: str | None = None
    seen: str | None = None
    origin: str | None = None  # that could not be reached at all
    retry_after: float | None = None  # seconds for which the site asked the monitor to stay away


class StepFailed(Exception):
    """Ends the step from wherever the reason was found."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.description)
        self.finding = finding


PilotName = Literal["replay", "repair", "builtin", "model"]
PilotChoice = Literal["auto", PilotName]
