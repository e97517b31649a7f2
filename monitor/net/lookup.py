"""Asks a DNS server for records, and compares them with records as people write them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import dns.exception
import dns.message
import dns.name
import dns.rdata
import dns.rdatatype
import dns.resolver
import dns.reversename
from dns.rdtypes.txtbase import TXTBase

from monitor.net.reach import NoAnswer

Status = Literal["found", "no name", "no record", "referred", "failed", "silent"]
_MAY_BE_SHORTENED = ("MX", "SRV", "CAA")  # their first fields, such as a priority, may be left out
_SAMPLES = {"MX": "0 a.", "SRV": "0 0 0 a.", "CAA": '0 issue "a"'}
_LARGEST_PACKET = 1232  # bytes. A longer answer comes by TCP, so that none is lost in fragments


@dataclass(frozen=True)
class Answer:
    status: Status
    records: tuple[dns.rdata.Rdata, ...] = ()
    alias_of: str | None = None  # where the name's CNAME records lead
    error: str = ""  # of one that failed, such as SERVFAIL


def resolver_at(addresses: Sequence[str], port: int) -> dns.resolver.Resolver:
    resolver = dns.resolver.Resolver(configure=False)
    resolver.port, resolver.nameservers = port, list(addresses)
    return resolver


def own_resolver() -> dns.resolver.Resolver:
    """Returns this machine's. Raises NoAnswer."""
    try:
        return dns.resolver.Resolver()
    except dns.resolver.NoResolverConfiguration:
        raise NoAnswer("ERR_NAME_NOT_RESOLVED", "/etc/resolv.conf names none") from None


def reverse_name(address: str) -> str:
    return dns.reversename.from_address(address).to_text()


def ask(resolver: dns.resolver.Resolver, name: str, kind: str, limit: float) -> Answer:
    """Asks for the name as it stands, with no search domain. A lost packet is sent again until time is up."""
    asked = dns.name.from_text(name)
    resolver.use_edns(0, 0, _LARGEST_PACKET)
    try:
        answer = resolver.resolve(asked, kind, search=False, raise_on_no_answer=False, lifetime=limit)
    except dns.resolver.NXDOMAIN as error:
        return Answer("no name", alias_of=_unless_same(error.canonical_name, asked))
    except (dns.resolver.NoNameservers, dns.resolver.LifetimeTimeout) as error:
        reasons = [reason for *_, reason, response in error.kwargs["errors"] if response]
        return Answer("failed", error=_in_words(reasons[0])) if reasons else Answer("silent")
    except dns.exception.DNSException as error:
        return Answer("failed", error=_in_words(error))
    alias_of = _unless_same(answer.canonical_name, asked)
    if answer.rrset:
        return Answer("found", tuple(answer.rrset), alias_of)
    return Answer("referred" if _is_referral(answer.response) else "no record", alias_of=alias_of)


def _in_words(reason: str | Exception) -> str:
    if isinstance(reason, dns.message.ChainTooLong):
        return "with aliases that never end"
    return reason if isinstance(reason, str) else f"with something unusable ({type(reason).__name__})"


def _unless_same(name: dns.name.Name, asked: dns.name.Name) -> str | None:
    return None if name == asked else name.to_text(omit_final_dot=True)


def _is_referral(response: dns.message.Message) -> bool:
    return not response.answer and {records.rdtype for records in response.authority} == {dns.rdatatype.NS}


def as_text(record: dns.rdata.Rdata) -> str:
    """Writes a record as people do: a TXT in one piece, and a name without its last dot."""
    if isinstance(record, TXTBase):
        return b"".join(record.strings).decode(errors="replace")
    text = record.to_text()
    return text.removesuffix(".") if not text.endswith((" .", "\\.")) else text


def check_written(kind: str, written: str) -> None:
    """Raises ValueError for a text that no record of this type could match."""
    sample = _parsed(kind, _SAMPLES[kind]) if kind in _SAMPLES else None
    if kind != "TXT" and not _completed(kind, written, sample):
        raise ValueError(f"no {kind} record looks like this; write it as `dig +short` shows it, or change `type`")


def matches(record: dns.rdata.Rdata, written: str) -> bool:
    """A text must be the whole record. Only in a TXT, which may hold a key, does letter case count."""
    kind = dns.rdatatype.to_text(record.rdtype)
    if not isinstance(record, TXTBase):
        return _completed(kind, written, record) == record
    in_pieces = _parsed(kind, written) if written.startswith('"') else None
    return as_text(record).split() == (as_text(in_pieces) if in_pieces else written).split()


def _completed(kind: str, written: str, like: dns.rdata.Rdata | None) -> dns.rdata.Rdata | None:
    """Reads a record, with any first fields that it leaves out taken from `like`."""
    if (whole := _parsed(kind, written)) or not like or kind not in _MAY_BE_SHORTENED:
        return whole
    if kind == "MX" and written.isdecimal():  # a priority alone
        return None
    fields = like.to_text().split(maxsplit=2 if kind == "CAA" else -1)
    return _parsed(kind, " ".join([*fields[: -len(written.split())], written]))


def _parsed(kind: str, written: str) -> dns.rdata.Rdata | None:
    with suppress(dns.exception.DNSException, ValueError):
        # The library would read only the first line, and nothing after the `;` that starts a zone file's comment.
        if "\n" not in written and (";" not in written or '"' in written):
            return dns.rdata.from_text("IN", kind, written, origin=dns.name.root, relativize=False)
    return None
