"""Defines verdicts, their causes, the exit codes that follow from them, and the pilots' names.

The sentence under each verdict and cause is its row in docs/results.md.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self


class Verdict(StrEnum):
    HEALTHY = "healthy"
    """Every step passed."""
    DEGRADED = "degraded"
    """The flow passed, but something needs a look."""
    UNHEALTHY = "unhealthy"
    """A customer could not have done this."""
    BLOCKED = "blocked"
    """The site turned the monitor away."""
    INCONCLUSIVE = "inconclusive"
    """The monitor failed, and the site may be fine."""
    SKIPPED = "skipped"
    """A step or a location did not run. A whole run never has this verdict."""

    @property
    def ok(self) -> bool:
        return self in (Verdict.HEALTHY, Verdict.DEGRADED)


class Cause(StrEnum):
    """Says why a step is not plainly healthy. Each has its name in results, and the verdict that it gives."""

    verdict: Verdict

    SLOW = "slow", Verdict.DEGRADED
    """A step stays much slower than usual or passed a limit that you set, or a reply no longer streams."""
    FLAKY = "flaky", Verdict.DEGRADED
    """The flow passed on a retry, or after an outage during a `poll`."""
    HEAL_PENDING = "heal_pending", Verdict.DEGRADED
    """The flow passed with a heal that awaits your review."""
    DOUBTFUL_REPLY = "doubtful_reply", Verdict.DEGRADED
    """A reply may be no answer, or differs from those of good runs."""
    PAGE_ERRORS = "page_errors", Verdict.DEGRADED
    """The page has a broken image, an uncaught error or a refused request that good runs did not have."""
    REGIONAL_FAILURE = "regional_failure", Verdict.DEGRADED
    """Some locations failed, but fewer than the flow's `quorum`."""
    CERTIFICATE_ENDING = "certificate_ending", Verdict.DEGRADED
    """A certificate is valid, but expires soon."""
    DOMAIN_ENDING = "domain_ending", Verdict.DEGRADED
    """A domain's registration expires soon."""
    EXPIRY_UNKNOWN = "expiry_unknown", Verdict.DEGRADED
    """The registry did not say when a domain expires."""

    UNREACHABLE = "unreachable", Verdict.UNHEALTHY
    """DNS, TLS or the connection failed, or redirects looped."""
    SERVER_ERROR = "server_error", Verdict.UNHEALTHY
    """A request answered 5xx or broke off, a page came with a 4xx, or a `tcp` port closed at once."""
    REQUEST_REFUSED = "request_refused", Verdict.UNHEALTHY
    """The step's request answered 4xx or nothing but errors, or a stream ended in an error."""
    BROKEN_PAGE = "broken_page", Verdict.UNHEALTHY
    """The page lost a script or a style sheet, or its script replaced the page with an error."""
    SIGNED_OUT = "signed_out", Verdict.UNHEALTHY
    """The sign-in form came back after a `login` had passed, or a `request` was redirected to that form."""
    LOGIN_REJECTED = "login_rejected", Verdict.UNHEALTHY
    """The site refused the password or the one-time code."""
    LOGIN_FAILED = "login_failed", Verdict.UNHEALTHY
    """The sign-in form was sent, and no signed-in page followed."""
    UNTRUSTED_ORIGIN = "untrusted_origin", Verdict.UNHEALTHY
    """A form, a link or a request with a secret is on an origin that the profile does not allow."""
    CONTROL_MISSING = "control_missing", Verdict.UNHEALTHY
    """A control or an option is not there, or using the control would put a secret where it does not belong."""
    CONTROL_DEAD = "control_dead", Verdict.UNHEALTHY
    """A control is disabled, covered or read-only, or does nothing, or the browser refuses to send its form."""
    NO_REPLY = "no_reply", Verdict.UNHEALTHY
    """A reply never came or never finished, or too few replies came."""
    BAD_REPLY = "bad_reply", Verdict.UNHEALTHY
    """A reply is canned, garbled, cut short or an error message."""
    EXPECTATION_FAILED = "expectation_failed", Verdict.UNHEALTHY
    """An `expect` was not met, a `do` no longer has its effect, or a download is the wrong file."""
    TIMEOUT = "timeout", Verdict.UNHEALTHY
    """A request went unanswered, the page froze or stayed blank, or the flow's `timeout` ran out."""
    REPORTED = "reported", Verdict.UNHEALTHY
    """The model reported a fault, or judged a claim to be false."""
    BAD_CERTIFICATE = "bad_certificate", Verdict.UNHEALTHY
    """A certificate was refused, or has expired."""
    NO_SUCH_NAME = "no_such_name", Verdict.UNHEALTHY
    """The DNS server says that the name does not exist (NXDOMAIN)."""
    NO_SUCH_RECORD = "no_such_record", Verdict.UNHEALTHY
    """The name has no DNS record of that type."""
    DNS_FAILED = "dns_failed", Verdict.UNHEALTHY
    """The DNS server answered with an error such as SERVFAIL, or only named other servers."""
    DOMAIN_LAPSED = "domain_lapsed", Verdict.UNHEALTHY
    """A domain is not registered, is on hold, or has expired."""
    JOB_LATE = "job_late", Verdict.UNHEALTHY
    """A job has not pinged in time."""
    JOB_FAILED = "job_failed", Verdict.UNHEALTHY
    """A job has reported a failure."""

    RATE_LIMITED = "rate_limited", Verdict.BLOCKED
    """A request answered 429, or a step failed while the site said that a rate limit was reached."""
    BOT_CHECK = "bot_check", Verdict.BLOCKED
    """A challenge such as a CAPTCHA stood in the way."""

    BROWSER_FAILED = "browser_failed", Verdict.INCONCLUSIVE
    """The browser did not start or crashed, or its worker hung or was killed."""
    MODEL_FAILED = "model_failed", Verdict.INCONCLUSIVE
    """The model gave an error, got nowhere, or used over half of a `timeout` that ran out."""
    NO_MODEL = "no_model", Verdict.INCONCLUSIVE
    """The step needs a model, but there is none or `pilot` rules it out."""
    BUDGET_SPENT = "budget_spent", Verdict.INCONCLUSIVE
    """The model reached `max_tokens_per_run` or `max_tokens_per_day`."""
    SECRET_UNAVAILABLE = "secret_unavailable", Verdict.INCONCLUSIVE
    """A secret has no usable value, or the `ca` file cannot be used."""
    AMBIGUOUS_TARGET = "ambiguous_target", Verdict.INCONCLUSIVE
    """Several controls, options or texts fit equally well, or `compare` cannot read a value for certain."""
    UNSUPPORTED_LOGIN = "unsupported_login", Verdict.INCONCLUSIVE
    """The site asks for a way of signing in that synthmon lacks."""
    INTERNAL = "internal", Verdict.INCONCLUSIVE
    """synthmon has a bug, or a file to upload has gone."""
    MONITOR_STALLED = "monitor_stalled", Verdict.INCONCLUSIVE
    """A step failed while the monitor was paused or had almost no processor time."""
    MONITOR_OFFLINE = "monitor_offline", Verdict.INCONCLUSIVE
    """The site did not answer, and neither did the alert services or the `connectivity` addresses."""
    PROXY_FAILED = "proxy_failed", Verdict.INCONCLUSIVE
    """The proxy could not be reached, or answered 407."""
    TUNNEL_FAILED = "tunnel_failed", Verdict.INCONCLUSIVE
    """The proxy would not connect to the site, and there is no `connectivity` to tell which of the two is down."""
    MAILBOX_FAILED = "mailbox_failed", Verdict.INCONCLUSIVE
    """The mailbox for sign-in links and codes refused the monitor, or could not be reached."""
    SESSION_LAPSED = "session_lapsed", Verdict.INCONCLUSIVE
    """A shared sign-in ended in the middle of a flow that may not be repeated."""
    TOO_LARGE = "too_large", Verdict.INCONCLUSIVE
    """An answer is over 10 MB, or a `download` is over 100 MB."""
    BAD_STEP = "bad_step", Verdict.INCONCLUSIVE
    """A step cannot be taken as it is written, such as `back` on the first page."""
    LOCATION_SILENT = "location_silent", Verdict.INCONCLUSIVE
    """No worker at a location took the run in time, or Temporal could not be used."""
    WORKER_LOST = "worker_lost", Verdict.INCONCLUSIVE
    """A location's worker took the run, and gave no result."""
    WORKER_MISMATCH = "worker_mismatch", Verdict.INCONCLUSIVE
    """A location's worker has another version of synthmon or another encryption key."""
    NO_PING_YET = "no_ping_yet", Verdict.INCONCLUSIVE
    """A job has never pinged, and is not late yet. This sends no alert."""
    PING_MISSED = "ping_missed", Verdict.INCONCLUSIVE
    """A job is late, but `synthmon serve` was not running to take its ping."""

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


class FaultCause(StrEnum):
    """Says what the watcher has found wrong with the monitor itself, where no run's `Cause` says it."""

    DISK_LOW = "disk_low"
    """The state folder's disk has under 500 MB left (a tenth, on a disk under 5 GB), or room for under 1,000 files."""
    DISK_FULL = "disk_full"
    """That disk has under 10 MB left (a hundredth, on a disk under 1 GB), or no room for another file."""
    CANNOT_RECORD = "cannot_record"
    """The state folder is read-only, or the database is unusable. If the database was lost, no RECOVERED follows."""
    PROJECT_BROKEN = "project_broken"
    """A file of the project has had a mistake for a minute."""
    DESTINATION_LOST = "destination_lost"
    """The files no longer name a destination for a check that had one. The last destinations stay in use."""
    NO_SUBSCRIBER = "no_subscriber"
    """An SNS topic has no confirmed subscriber, so it drops every alert."""
    DELIVERY_FAILING = "delivery_failing"
    """Another destination still fails to take an alert that is 15 minutes old. No RECOVERED follows."""
    NOTICE_REFUSED = "notice_refused"
    """Another destination refuses an alert, even when the alert is shortened. No RECOVERED follows."""
    UNREADABLE_RESULT = "unreadable_result"
    """A result is damaged, or comes from a newer synthmon. No RECOVERED follows. If the result is a file in
    `.synthmon/outbox/unreadable/`, move it back to `outbox/` to have it read again."""
