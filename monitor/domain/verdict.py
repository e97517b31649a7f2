"""Defines verdicts, their causes, the exit codes that follow from them, and the pilots' names."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self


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
    """Says why a step is not plainly healthy. Each has its name in results, and the verdict that it gives."""

    verdict: Verdict

    SLOW = "slow", Verdict.DEGRADED
    FLAKY = "flaky", Verdict.DEGRADED
    HEAL_PENDING = "heal_pending", Verdict.DEGRADED
    DOUBTFUL_REPLY = "doubtful_reply", Verdict.DEGRADED
    PAGE_ERRORS = "page_errors", Verdict.DEGRADED
    REGIONAL_FAILURE = "regional_failure", Verdict.DEGRADED
    CERTIFICATE_ENDING = "certificate_ending", Verdict.DEGRADED
    DOMAIN_ENDING = "domain_ending", Verdict.DEGRADED
    EXPIRY_UNKNOWN = "expiry_unknown", Verdict.DEGRADED

    UNREACHABLE = "unreachable", Verdict.UNHEALTHY
    SERVER_ERROR = "server_error", Verdict.UNHEALTHY
    REQUEST_REFUSED = "request_refused", Verdict.UNHEALTHY
    BROKEN_PAGE = "broken_page", Verdict.UNHEALTHY
    SIGNED_OUT = "signed_out", Verdict.UNHEALTHY
    LOGIN_REJECTED = "login_rejected", Verdict.UNHEALTHY
    LOGIN_FAILED = "login_failed", Verdict.UNHEALTHY
    UNTRUSTED_ORIGIN = "untrusted_origin", Verdict.UNHEALTHY
    CONTROL_MISSING = "control_missing", Verdict.UNHEALTHY
    CONTROL_DEAD = "control_dead", Verdict.UNHEALTHY
    NO_REPLY = "no_reply", Verdict.UNHEALTHY
    BAD_REPLY = "bad_reply", Verdict.UNHEALTHY
    EXPECTATION_FAILED = "expectation_failed", Verdict.UNHEALTHY
    TIMEOUT = "timeout", Verdict.UNHEALTHY
    REPORTED = "reported", Verdict.UNHEALTHY
    BAD_CERTIFICATE = "bad_certificate", Verdict.UNHEALTHY
    NO_SUCH_NAME = "no_such_name", Verdict.UNHEALTHY
    NO_SUCH_RECORD = "no_such_record", Verdict.UNHEALTHY
    DNS_FAILED = "dns_failed", Verdict.UNHEALTHY
    DOMAIN_LAPSED = "domain_lapsed", Verdict.UNHEALTHY
    JOB_LATE = "job_late", Verdict.UNHEALTHY
    JOB_FAILED = "job_failed", Verdict.UNHEALTHY

    RATE_LIMITED = "rate_limited", Verdict.BLOCKED
    BOT_CHECK = "bot_check", Verdict.BLOCKED

    BROWSER_FAILED = "browser_failed", Verdict.INCONCLUSIVE
    MODEL_FAILED = "model_failed", Verdict.INCONCLUSIVE
    NO_MODEL = "no_model", Verdict.INCONCLUSIVE
    BUDGET_SPENT = "budget_spent", Verdict.INCONCLUSIVE
    SECRET_UNAVAILABLE = "secret_unavailable", Verdict.INCONCLUSIVE
    AMBIGUOUS_TARGET = "ambiguous_target", Verdict.INCONCLUSIVE
    UNSUPPORTED_LOGIN = "unsupported_login", Verdict.INCONCLUSIVE
    INTERNAL = "internal", Verdict.INCONCLUSIVE
    MONITOR_STALLED = "monitor_stalled", Verdict.INCONCLUSIVE
    MONITOR_OFFLINE = "monitor_offline", Verdict.INCONCLUSIVE
    PROXY_FAILED = "proxy_failed", Verdict.INCONCLUSIVE
    TUNNEL_FAILED = "tunnel_failed", Verdict.INCONCLUSIVE
    MAILBOX_FAILED = "mailbox_failed", Verdict.INCONCLUSIVE
    SESSION_LAPSED = "session_lapsed", Verdict.INCONCLUSIVE
    TOO_LARGE = "too_large", Verdict.INCONCLUSIVE
    BAD_STEP = "bad_step", Verdict.INCONCLUSIVE
    LOCATION_SILENT = "location_silent", Verdict.INCONCLUSIVE
    WORKER_LOST = "worker_lost", Verdict.INCONCLUSIVE
    WORKER_MISMATCH = "worker_mismatch", Verdict.INCONCLUSIVE
    NO_PING_YET = "no_ping_yet", Verdict.INCONCLUSIVE
    PING_MISSED = "ping_missed", Verdict.INCONCLUSIVE

    def __new__(cls, name: str, verdict: Verdict = Verdict.UNHEALTHY) -> Self:
        cause = str.__new__(cls, name)
        cause._value_, cause.verdict = name, verdict
        return cause


NO_ANSWER = (Cause.LOCATION_SILENT, Cause.WORKER_LOST, Cause.WORKER_MISMATCH)  # from a location's workers
ENDING = (Cause.CERTIFICATE_ENDING, Cause.DOMAIN_ENDING)  # a date that will bring an outage
OF_A_JOB = (Cause.JOB_LATE, Cause.JOB_FAILED)  # read from our own records, so no retry or pause changes them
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
