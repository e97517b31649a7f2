"""What an address says: whose it is, whether the profile ignores it, and what it is called in any build."""

import ipaddress
import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from monitor.domain.site import Site
from monitor.domain.traffic import Request

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_REPORTS = re.compile(
    r"/(telemetry|beacon|rum|heartbeat|envelope)(/(events?|track|collect))?/?$"
    r"|/(analytics|metrics)/(events?|track|collect)/?$"
    r"|^(/(api|v\d+|\w))*/(collect|track)(/events?)?/?$"
)
_FIGURES = re.compile(r"/(analytics|metrics)/?$")  # which a page may report, and may also read
_TRACKING = re.compile(r"/(collect|track)(/events?)?/?$")  # which customers also do, to parcels
# A bundler's hash has digits or capitals here and there, or else eight characters before the extension.
_LAST_HASH = re.compile(r"(?<=[.-])[\w-]{8}(?=\.\w+$)")
_GENERATED = re.compile(r"[^\W_]*(\d|[a-z][A-Z]+[a-z]{0,2}[A-Z]|[A-Z]{2}[a-z]{1,2}[A-Z])[^\W_]*|\b[a-f]{8,}\b")
_FILE_KINDS = ("script", "stylesheet", "image", "font")


def same_site(origin: str, other: str) -> bool:
    """`app.example.co.uk` and `api.example.co.uk` are one site. Two customers of one hosting service are not."""
    hosts = urlsplit(origin).hostname, urlsplit(other).hostname
    return bool(hosts[0] and hosts[1]) and (hosts[0] == hosts[1] or _domain(hosts[0]) == _domain(hosts[1]))


def is_sites(origin: str, site: Site) -> bool:
    return origin in site.allowed_origins or origin in site.header_origins or same_site(origin, site.origin)


def is_telemetry(request: Request) -> bool:
    """A name is only a hint, so such a write still counts where it turns out to be an action's work."""
    is_named = _REPORTS.search(request.path) or (request.method != "GET" and _FIGURES.search(request.path))
    return not request.top and bool(is_named)


def may_be_tracking(request: Request) -> bool:
    return not request.top and bool(_TRACKING.search(request.path))


def is_ignored(url: str, site: Site) -> bool:
    """A pattern names a path, or a host with or without one. It also covers whatever is below that."""
    parts = urlsplit(unquote(url).lower()) if site.ignore_requests else urlsplit("")
    for written in site.ignore_requests:
        host, slash, path = unquote(written).lower().split("://")[-1].partition("/")
        is_there = not host or any(fnmatchcase(name or "", host) for name in (parts.hostname, parts.netloc))
        asked = f"{parts.path}?{parts.query}" if "?" in path else parts.path
        pattern = ".*".join(map(re.escape, f"{slash}{path}".rstrip("/").split("*")))
        if is_there and re.match(f"{pattern}($|[/&])", asked):
            return True
    return False


def pattern_for(request: Request, site: Site) -> str:
    """What `ignore_requests` needs to cover this request in later runs too."""
    return re.sub(r"\{\{.*?\}\}|…", "*", _host_if_other(request, site) + _without_ids(request))


def signature(request: Request, site: Site) -> str:
    """Such as `GET /assets/app.*.js`."""
    return f"{request.method} {_host_if_other(request, site)}{_without_ids(request)}"


def _host_if_other(request: Request, site: Site) -> str:
    return "" if site.is_home(request.origin) else urlsplit(request.origin).netloc


def _without_ids(request: Request) -> str:
    path = request.path[:200]
    path = _LAST_HASH.sub("*", path) if request.kind in _FILE_KINDS else path
    path = _GENERATED.sub(lambda part: part[0] if re.fullmatch(r"v\d|woff2", part[0]) else "*", path)
    return re.sub(r"\*([._~-]?\*)+", "*", path)


@lru_cache(maxsize=1024)
def _domain(host: str) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # a site on one host never needs it

    return PublicSuffixList()
