"""`dns`, and the rules on a DNS server's answer."""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from monitor.domain.options import suggest
from monitor.domain.placeholders import literal, names_in
from monitor.domain.text import listed, quoted, seconds
from monitor.domain.values import Many, Text, not_empty
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.rules import proof, veto
from monitor.engine.step import Form
from monitor.engine.step_run import StepRun
from monitor.net import ports
from monitor.net.reach import NoAnswer
from monitor.steps.hosts import HostStep, address_of, host_of, is_ip, read, readable_by, written_out
from monitor.steps.options import StepOptions

if TYPE_CHECKING:
    from dns.resolver import Resolver

    from monitor.net.lookup import Status

_TYPES = ("A", "AAAA", "CAA", "CNAME", "DNSKEY", "DS", "HTTPS", "MX", "NS", "PTR", "SOA", "SRV", "SSHFP", "TLSA", "TXT")
_server_of = partial(address_of, usual_port=53)
_FOR_THE_ROOT = 5  # seconds
_MOST_SHOWN = 10  # records


def _record_type(text: str) -> str:
    if (kind := text.strip().upper()) not in _TYPES:
        raise ValueError(f"not a type of record that can be checked; {suggest(kind, _TYPES)}")
    return kind


class DnsOptions(StepOptions):
    shorthand = "name"

    name: Annotated[Text, readable_by(host_of)] = Field(
        description="The full name to look up, or an IP address for its PTR record."
    )
    type: Annotated[str, AfterValidator(_record_type)] | None = Field(
        default=None, description=f"One of {', '.join(_TYPES)}. Default: A."
    )
    expect: Annotated[Many[Text], AfterValidator(not_empty)] = Field(
        default=(), description="Records that must all be in the answer. Without it, any record passes."
    )
    server: Annotated[Text, readable_by(_server_of)] | None = Field(
        default=None,
        description=(
            "The DNS server to ask, by name or IP address, with an optional port. Default: this machine's resolver."
        ),
    )

    @field_validator("type")
    @classmethod
    def _fits_the_name(cls, kind: str, info: ValidationInfo) -> str:
        if kind != "PTR" and is_ip(info.data.get("name", "")):
            raise ValueError("an IP address has only a PTR record; write `type: PTR`, or give a host's name")
        return kind

    @field_validator("expect")
    @classmethod
    def _are_records(cls, records: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        from monitor.net.lookup import check_written  # dnspython is slow to load

        if {"name", "type"} <= info.data.keys():
            for record in (record for record in records if not names_in(record)):
                check_written(_type_for(info.data["name"], info.data["type"]), record.strip())
        return tuple(record.strip() for record in records)

    def in_words(self) -> str:
        return f"{self.name} {self.type}" if self.type else self.name


def _type_for(name: str, written: str | None) -> str:
    return written or ("PTR" if is_ip(name) else "A")


@dataclass(frozen=True, kw_only=True)
class Dns(HostStep):
    """Check that a name has DNS records of a type, and that they include the expected ones."""

    host: str
    type: str | None
    expect: tuple[str, ...]
    server: str | None

    written_as = Form(DnsOptions, attrgetter("name", "type", "expect", "server"), DnsOptions.in_words)

    def run(self, step_run: StepRun) -> None:
        from monitor.net import lookup
        from monitor.steps.request.sending import time_allowed

        attempt, scrub = step_run.attempt, step_run.attempt.vault.scrub
        host = read(host_of, self.host).removesuffix(".")
        kind, limit = _type_for(host, self.type), time_allowed(step_run.timeout, attempt)
        expected = list(map(literal, self.expect))
        for record in expected:
            read(partial(lookup.check_written, kind), record)
        server = written_out(read(_server_of, self.server)).removesuffix(":53") if self.server else None
        try:
            with attempt.client.recorded("DNS", f"dns:{f'//{server}/' if server else ''}{host}?type={kind}") as sent:
                resolver = self._resolver(limit)
                answer = lookup.ask(resolver, lookup.reverse_name(host) if is_ip(host) else host, kind, limit)
                sent.error = f"ERR_DNS_{answer.status.upper()}" if answer.status in ("failed", "silent") else None
        except NoAnswer as error:
            if not server:
                raise _own_resolver_fails(str(error)) from None
            description = f"Could not reach the DNS server {server}: {error}."
            raise StepFailed(Finding(Cause.UNREACHABLE, description, "an answer", str(error), server)) from None
        if sent.error and not server:
            _require_working(resolver, min(limit, _FOR_THE_ROOT))
        seen = Lookup(
            name=scrub(host),
            type=kind,
            server=server,
            status=answer.status,
            error=answer.error,
            alias_of=answer.alias_of and scrub(answer.alias_of),
            records=tuple(sorted(scrub(lookup.as_text(record)) for record in answer.records)),
            missing=tuple(
                scrub(text) for text in expected if not any(lookup.matches(record, text) for record in answer.records)
            ),
            limit=limit,
        )
        step_run.conclude(RULES, seen)

    def _resolver(self, limit: float) -> "Resolver":
        from monitor.net import lookup

        if not self.server:
            return lookup.own_resolver()
        host, port = _server_of(self.server)
        return lookup.resolver_at(ports.addresses_of(host, limit), port)


def _require_working(resolver: "Resolver", limit: float) -> None:
    """A broken zone looks just like a broken resolver, so this asks for the root, which no site can break."""
    from monitor.net import lookup

    root = lookup.ask(resolver, ".", "NS", limit)
    if root.status == "silent" or root.error == "SERVFAIL":
        raise _own_resolver_fails(f"it gives {root.error or 'no answer'} for the root zone too")


def _own_resolver_fails(why: str) -> StepFailed:
    description = f"The monitor's own DNS resolver does not work, so the name may be fine: {why}."
    return StepFailed(Finding(Cause.MONITOR_OFFLINE, description))


@dataclass(frozen=True, kw_only=True)
class Lookup:
    name: str
    type: str
    server: str | None  # None for this machine's resolver
    status: "Status"
    error: str = ""
    alias_of: str | None = None
    records: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # of those that are expected
    limit: float = 20

    @property
    def source(self) -> str:
        return f"the DNS server {self.server}" if self.server else "the monitor's resolver"

    @property
    def subject(self) -> str:
        return f"{self.name} is an alias of {self.alias_of}, which" if self.alias_of else self.name

    @property
    def wanted(self) -> str:
        return f"{self.type} {_in_words(self.missing)}" if self.missing else f"a record of type {self.type}"


def _in_words(records: tuple[str, ...]) -> str:
    rest = [f"{len(records) - _MOST_SHOWN} more"] if len(records) > _MOST_SHOWN else []
    return listed([*(quoted(record, 300) for record in records[:_MOST_SHOWN]), *rest])


@veto
def dns_silent(seen: Lookup) -> Finding | None:
    """The DNS server gave no answer in time."""
    if seen.status != "silent":
        return None
    description = f"No answer for {seen.name} {seen.type} came from {seen.source} in {seconds(seen.limit)}."
    return Finding(Cause.TIMEOUT, description, seen.wanted, "no answer", seen.server or f"the DNS of {seen.name}")


@veto
def dns_failed(seen: Lookup) -> Finding | None:
    """The DNS server answered with an error such as SERVFAIL or REFUSED, or only named other servers."""
    if seen.status not in ("failed", "referred"):
        return None
    what = seen.error or "only the names of other servers"
    usual = " Broken name servers or DNSSEC are the usual reasons." if seen.error == "SERVFAIL" else ""
    description = f"Asked for {seen.name} {seen.type}, {seen.source} answered {what}.{usual}"
    return Finding(Cause.DNS_FAILED, description, seen.wanted, what)


@veto
def no_such_name(seen: Lookup) -> Finding | None:
    """The DNS server says that the name, or the one that it is an alias of, does not exist."""
    description = f"{seen.subject} does not exist: {seen.source} answered NXDOMAIN."
    return Finding(Cause.NO_SUCH_NAME, description, seen.wanted, "NXDOMAIN") if seen.status == "no name" else None


@veto
def no_such_record(seen: Lookup) -> Finding | None:
    """The name exists, and has no record of this type."""
    description = f"{seen.subject} has no {seen.type} record, according to {seen.source}."
    if seen.server and seen.alias_of:
        description += " If that server does not hold the second name, check the alias with `type: CNAME`."
    return Finding(Cause.NO_SUCH_RECORD, description, seen.wanted, "none") if seen.status == "no record" else None


@veto
def record_missing(seen: Lookup) -> Finding | None:
    """The name has records of this type, and an expected one is not among them."""
    if not seen.records or not seen.missing:
        return None
    has = _in_words(seen.records)
    description = f"{seen.subject} lacks {seen.wanted}. According to {seen.source}, it has {has}."
    return Finding(Cause.EXPECTATION_FAILED, description, seen.wanted, has)


@proof
def records_found(seen: Lookup) -> str | None:
    """The name has records of this type, which include every expected one."""
    return f"{seen.subject} has {seen.type} {_in_words(seen.records)}." if seen.records and not seen.missing else None


RULES = (dns_silent, dns_failed, no_such_name, no_such_record, record_missing, records_found)
