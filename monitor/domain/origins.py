"""Tells which hosts have one owner, and which origins a wildcard in `allowed_origins` stands for."""

import ipaddress
import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList


@lru_cache(maxsize=1024)
def registered_domain(host: str) -> str:
    """Returns the part of a host that has one owner. Two customers of one hosting service have two."""
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # a site on one host never needs it

    return PublicSuffixList()


def check_wildcard(pattern: str) -> None:
    """Raises ValueError unless every host that the origin stands for is under one owner's domain."""
    label, _, parent = (urlsplit(pattern).hostname or "").partition(".")
    if (
        pattern.count("*") > 1
        or not re.fullmatch(r"[a-z0-9_-]*\*[a-z0-9_-]*", label)
        or not re.search(r"[a-z]$", parent)
    ):
        raise ValueError("a wildcard is one * in the first part of a name, as in https://pr-*.preview.example.com")
    if not _suffixes().privatesuffix(parent) or registered_domain(f"any.{parent}") != registered_domain(parent):
        raise ValueError(
            f"anybody can have a name under {parent}, so this would send secrets to strangers; "
            "use a domain of your own, or give the exact origin, as in ${PREVIEW_URL:-https://example.com}"
        )


def is_allowed(origin: str, allowed: str) -> bool:
    """A * stands for part of one label, and never for a dot, a scheme or a port."""
    if "*" not in allowed:
        return origin == allowed
    (label, _, parent), (pattern, _, owned) = origin.partition("."), allowed.partition(".")
    host = urlsplit(allowed.replace("*", "any")).hostname or ""
    if parent != owned or not re.fullmatch(r"https?://[a-z0-9_-]+", label) or not fnmatchcase(label, pattern):
        return False
    return _suffixes().privatesuffix(urlsplit(origin).hostname or "") == registered_domain(host)
