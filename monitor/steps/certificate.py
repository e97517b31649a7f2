"""`certificate`, and the rules on a certificate whose chain and name have been verified."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from pydantic import Field

from monitor.domain.placeholders import ADDRESS
from monitor.domain.result import Timings
from monitor.domain.text import in_words, quoted
from monitor.domain.values import Duration
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.rules import proof
from monitor.engine.step import Account, Form, Step
from monitor.engine.step_run import StepRun
from monitor.net import reach
from monitor.net.reach import NoAnswer
from monitor.net.tls import Issued
from monitor.steps.options import Address, StepOptions

_LATE_SHARE = 1 / 6  # of a lifetime. Renewal is usually due with a third left, so by then it has been failing.
_LONGEST_NOTICE = 14 * 86400  # seconds


class CertificateOptions(StepOptions):
    url: Address | None = Field(default=None, description="An https:// address. Default: the profile's.")
    valid_for: Duration | None = Field(
        default=None,
        description=(
            "The run is degraded if less than this time is left before expiry. Default: a sixth of its lifetime, and "
            "at most 14 days."
        ),
    )


@dataclass(frozen=True, kw_only=True)
class Certificate(Step):
    """Check the chain, name and expiry of the site's TLS certificate. A missing intermediate certificate fails."""

    url: str | None = field(metadata=ADDRESS)
    valid_for: float | None

    written_as = Form(CertificateOptions, attrgetter("url", "valid_for"), lambda written: written.url or "")
    node = "direct"

    @property
    def address(self) -> str | None:
        return self.url

    def misfits(self, profile: Account, secrets: set[str]) -> Iterator[str]:
        url = self.url or "/"
        if (profile.url if url.startswith("/") else url).lower().startswith("http://"):
            yield f"an http:// address has no certificate; give this step or profile `{profile.name}` an https:// `url`"

    def run(self, step_run: StepRun) -> None:
        # The HTTP client is slow to load, and `validate` needs none.
        import httpx2 as httpx

        from monitor.net import tls
        from monitor.steps.request import sending

        attempt, client = step_run.attempt, step_run.attempt.client
        url = httpx.URL(sending.absolute_url(self.url or "/", attempt))
        limit = sending.time_allowed(step_run.timeout, attempt)
        host = attempt.vault.scrub(url.host)
        if url.scheme != "https":
            description = f"The monitor stopped: http://{host} has no certificate. Give the step an https:// `url`."
            raise StepFailed(Finding(Cause.BAD_STEP, description))

        def chain(issued: list[tls.Issued]) -> Chain:
            return Chain(host=host, certificates=issued, valid_for=self.valid_for, now=datetime.now(UTC))

        try:
            with client.recorded("TLS", str(url)):
                step_run.timings = client.timings
                verified = client.connect(url, limit, client.timings).certificates()
        except NoAnswer as error:
            if error.code != reach.BAD_CERTIFICATE:
                raise StepFailed(sending.unanswered(error, client.requests[-1], limit, attempt)) from None
            description = f"At {host}, {attempt.vault.scrub(str(error))}."
            with contextlib.suppress(NoAnswer):
                refused = client.connect(url, limit, Timings()).certificates(tls.checking_nothing())
                description += f" It {chain(refused).ending}."
            raise StepFailed(Finding(Cause.BAD_CERTIFICATE, description, "a valid certificate", str(error))) from None
        step_run.conclude([certificate_verified], chain(verified))
        step_run.degraded = ends_soon(chain(verified))


@dataclass(frozen=True, kw_only=True)
class Chain:
    host: str
    certificates: Sequence[Issued]  # the site's own comes first
    valid_for: float | None
    now: datetime

    @property
    def ending(self) -> str:
        """Says when the first of them ends, such as `ends on 2027-01-05 12:00 UTC`."""
        return self.ending_of(min(self.certificates, key=lambda issued: issued.ends))

    def ending_of(self, certificate: Issued) -> str:
        whose = "" if certificate is self.certificates[0] else f"rests on {quoted(certificate.subject)}, which "
        return f"{whose}{'ends' if certificate.ends > self.now else 'ended'} on {certificate.ends:%Y-%m-%d %H:%M} UTC"

    def notice_for(self, certificate: Issued) -> float:
        """Returns the seconds before its end from which a certificate ends soon."""
        minutes = round((certificate.ends - certificate.begins) * _LATE_SHARE / timedelta(minutes=1))
        return self.valid_for or min(minutes * 60, _LONGEST_NOTICE)


@proof
def certificate_verified(seen: Chain) -> str | None:
    """The certificate's chain is trusted, it names the host, and it has not expired."""
    has_ended = seen.certificates[0].ends <= seen.now  # since the handshake, which has verified the rest
    return None if has_ended else f"Its chain and name are right, and it {seen.ending}."


def ends_soon(seen: Chain) -> Finding | None:
    """Finds a certificate that ends soon. The site still works, so this degrades the step and is no veto."""
    for certificate in sorted(seen.certificates, key=lambda issued: issued.ends):
        if certificate.ends <= seen.now + timedelta(seconds=seen.notice_for(certificate)):
            wanted, ending = in_words(seen.notice_for(certificate)), seen.ending_of(certificate)
            description = f"The certificate of {seen.host} {ending}, which is within {wanted}."
            return Finding(Cause.CERTIFICATE_ENDING, description, f"valid for {wanted} more", f"it {ending}")
    return None
