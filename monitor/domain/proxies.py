"""Reads the proxies that the environment names, in one place, so that the browser and `request` agree.

Chromium and Python each read `no_proxy` in their own way, and a secret must not take a route that nobody meant.
"""

import re
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Self

from monitor.domain.site import ascii_host

_NEVER_PROXIED = "localhost 127.0.0.0/8 ::1 169.254.0.0/16 fe80::/10"  # as in the browser
_NO_DOT = "<local>"  # stands for each name that has none
_WITH_A_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")


@dataclass(frozen=True)
class Bypass:
    """Hosts that are reached without a proxy."""

    hosts: str | IPv4Network | IPv6Network  # a name may hold `*`
    port: int | None = None

    def covers(self, host: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if self.hosts == _NO_DOT:
            return "." not in host and ":" not in host
        if isinstance(self.hosts, str):
            return fnmatchcase(host, self.hosts)
        try:
            return ip_address(host) in self.hosts
        except ValueError:
            return False

    def for_chromium(self) -> str:
        if not self.port:
            return str(self.hosts)
        if isinstance(self.hosts, str):
            return f"{self.hosts}:{self.port}"
        address = self.hosts.network_address
        return f"[{address}]:{self.port}" if address.version == 6 else f"{address}:{self.port}"


@dataclass(frozen=True)
class Proxies:
    by_scheme: dict[str, str] = field(repr=False)  # an address may hold a password
    bypasses: tuple[Bypass, ...] = ()

    @classmethod
    def of_environment(cls) -> Self:
        named = urllib.request.getproxies_environment()
        by_scheme = {scheme: url for scheme in ("http", "https") if (url := named.get(scheme) or named.get("all"))}
        entries = re.findall(r"[^\s,;]+", f"{_NEVER_PROXIED} {named.get('no', '')}") if by_scheme else []
        return cls(by_scheme, tuple(bypass for entry in entries for bypass in _bypasses(entry)))

    def to_reach(self, scheme: str, host: str, port: int | None) -> str | None:
        """Returns the proxy's address, or None if the host is reached directly."""
        port = port or (443 if scheme == "https" else 80)
        address = self.by_scheme.get(scheme)
        if not address or any(bypass.covers(host, port) for bypass in self.bypasses):
            return None
        return address if "://" in address else f"http://{address}"


def _bypasses(entry: str) -> list[Bypass]:
    """Reads one entry of `no_proxy`. A name covers its subdomains, and an entry that makes no sense covers nothing."""
    if entry == _NO_DOT:
        return [Bypass(entry)]
    host, port = entry.rpartition("://")[2].rstrip("/"), None
    if found := _WITH_A_PORT.fullmatch(host):
        host, port = found[1], int(found[2])
    with suppress(ValueError):
        network = ip_network(re.sub(r"[][]", "", host), strict=False)
        return [Bypass(network, port if network.num_addresses == 1 else None)]
    with suppress(ValueError):
        name = ascii_host(host.removeprefix("*.").removeprefix("."))
        if re.fullmatch(r"[\w.*-]+", name):
            is_a_pattern = "*" in name and not host.startswith(("*.", "."))  # `10.*` must not cover 172.10.0.1
            return [Bypass(name, port)] if is_a_pattern else [Bypass(name, port), Bypass(f"*.{name}", port)]
    return []
