"""`domain`, and the rules on what a registry says of a domain."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from pydantic import Field

from monitor.domain import awake
from monitor.domain.text import in_words, length_of_time
from monitor.domain.values import Duration, Text, check_site_url
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import proof, veto
from monitor.engine.step import Account, Form
from monitor.engine.step_run import StepRun
from monitor.steps.hosts import HostStep, host_of, is_ip, read, readable_by
from monitor.steps.options import StepOptions

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_OUT_OF_THE_DNS = ("clienthold", "serverhold", "redemptionperiod", "pendingdelete")  # statuses, without their spaces
_YEAR, _TO_PAY = timedelta(days=366), timedelta(days=46)
_RESERVED = ("example", "test")  # for samples and trials, which bring their own `server`


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # it is slow to load

    return PublicSuffixList(only_icann=True)  # a host's customers, such as those under github.io, are in no registry


def registered_name(text: str) -> str:
    """Returns the domain that is registered for a host or an address, such as example.co.uk. Raises ValueError."""
    host = host_of(urlsplit(text).hostname or "" if "://" in text else text).removesuffix(".")
    is_public = _suffixes().is_public(ending := host.rpartition(".")[2], accept_unknown=False) or ending in _RESERVED
    if is_ip(host) or not is_public or not (name := _suffixes().privatesuffix(host)):
        raise ValueError("no registry has this name; give the step a domain, as in `domain: example.com`")
    return name


class DomainOptions(StepOptions):
    shorthand = "name"

    name: Annotated[Text, readable_by(registered_name)] | None = Field(
        default=None, description="The domain, or a host under it. Default: that of the profile's `url`."
    )
    valid_for: Duration = Field(
        default=30 * 86400.0, description="The run is degraded if less than this time is left before expiry."
    )
    server: Annotated[Text, readable_by(check_site_url)] | None = Field(
        default=None, description="The address of an RDAP server. Default: the one that IANA lists for the domain."
    )

    @classmethod
    def null_means_absent(cls, key: str) -> bool:
        return key == "name"  # so that the verb can stand alone


@dataclass(frozen=True, kw_only=True)
class Domain(HostStep):
    """Check with its registry that a domain is registered, and does not expire soon."""

    host: str | None
    valid_for: float
    server: str | None

    written_as = Form(DomainOptions, attrgetter("name", "valid_for", "server"), lambda written: written.name or "")

    @property
    def has_time_budget(self) -> bool:
        return True  # a slow registry says nothing of the site

    def misfits(self, profile: Account, secrets: set[str]) -> Iterator[str]:
        yield from super().misfits(profile, secrets)
        if self.host or "${" in profile.url:
            return
        try:
            registered_name(profile.url)
        except ValueError:
            whose = f"the `url` of profile `{profile.name}` is on no public domain" if profile.url else "has no domain"
            yield f"{whose}; give the step one, as in `domain: example.com`"

    def run(self, step_run: StepRun) -> None:
        from monitor.net.rdap import Registries, Unavailable  # the HTTP client is slow to load
        from monitor.steps.request.sending import time_allowed

        attempt, scrub = step_run.attempt, step_run.attempt.vault.scrub
        domain = read(registered_name, self.host or attempt.site.origin)
        registries = Registries(attempt.client, attempt.cache, awake.now() + time_allowed(step_run.timeout, attempt))
        try:
            server = read(check_site_url, self.server) if self.server else registries.server_for(domain)
            found, age = registries.registration(domain, f"{server.rstrip('/')}/domain/{domain}")
        except Unavailable as error:
            step_run.degraded = _unknown(scrub(domain), scrub(str(error)))
            return
        now = datetime.now(UTC)
        seen = Registered(
            name=scrub(domain), exists=found.exists, ends=found.ends, statuses=found.statuses, now=now, age=age
        )
        step_run.conclude([domain_lapsed, domain_registered], seen)
        step_run.degraded = ends_soon(seen, self.valid_for)
        if seen.may_be_unpaid and found.at_registrar and not step_run.degraded:
            with suppress(Unavailable):  # the registry's date then stands
                step_run.degraded = unpaid(seen, registries.registration(domain, found.at_registrar)[0].ends)


@dataclass(frozen=True, kw_only=True)
class Registered:
    name: str
    exists: bool = True
    ends: datetime | None
    statuses: tuple[str, ...] = ()
    now: datetime
    age: float = 0  # seconds since the registry said so

    @property
    def ending(self) -> str:
        """Says when it ends, such as `ends on 2027-01-05 12:00 UTC`."""
        assert self.ends
        return f"{'ends' if self.ends > self.now else 'ended'} on {self.ends:%Y-%m-%d %H:%M} UTC"

    @property
    def may_be_unpaid(self) -> bool:
        """Whether its last year began lately. Many registries add that by themselves, and take it back if unpaid."""
        return self.ends is not None and _YEAR - _TO_PAY <= self.ends - self.now <= _YEAR

    @property
    def as_of(self) -> str:
        return f" The registry said so {length_of_time(self.age)} ago." if self.age else ""


def _unknown(name: str, why: str) -> Finding:
    description = f"The monitor cannot tell when the domain {name} ends, but that is not an outage: {why}."
    return Finding(Cause.EXPIRY_UNKNOWN, description)


@veto
def domain_lapsed(seen: Registered) -> Finding | None:
    """The registry does not know the domain, has taken it out of the DNS, or says that it has expired."""
    if not seen.exists:
        what = "is not registered"
    elif held := [status for status in seen.statuses if status.replace(" ", "") in _OUT_OF_THE_DNS]:
        what = f'has the status "{held[0]}", which takes it out of the DNS'
    elif seen.ends and seen.ends <= seen.now:
        what = seen.ending
    else:
        return None
    description = f"The domain {seen.name} {what}.{seen.as_of}"
    return Finding(Cause.DOMAIN_LAPSED, description, "a registered domain", f"it {what}")


@proof
def domain_registered(seen: Registered) -> str | None:
    """The registry knows the domain, and says that it has not expired."""
    return f"{seen.name} {seen.ending}.{seen.as_of}" if seen.ends and seen.ends > seen.now else None


def unpaid(seen: Registered, at_registrar: datetime | None) -> Finding | None:
    """Finds a domain that only its registry has renewed. The registrar's record may lag, so this is no veto."""
    if not at_registrar or at_registrar > seen.now + timedelta(days=1):  # the two dates often differ by hours
        return None
    ending = replace(seen, ends=at_registrar).ending
    description = f"The domain {seen.name} {ending}, says its registrar. The registry has added a year, maybe unpaid."
    return Finding(Cause.DOMAIN_ENDING, description, "a renewal at the registrar", f"it {ending}")


def ends_soon(seen: Registered, valid_for: float) -> Finding | None:
    """Finds a domain that ends soon, or that may. The site still works, so this degrades the step and is no veto."""
    if not seen.ends:
        return _unknown(seen.name, "its registry publishes no date. Remove the step")
    if seen.ends > seen.now + timedelta(seconds=valid_for):
        return None
    wanted = in_words(valid_for)
    description = f"The domain {seen.name} {seen.ending}, which is within {wanted}.{seen.as_of}"
    return Finding(Cause.DOMAIN_ENDING, description, f"registered for {wanted} more", f"it {seen.ending}")
