"""The environment variables that an exported test reads its secrets from."""

import re
from dataclasses import dataclass, field

from monitor.config.profile import Profile
from monitor.config.sources import REFERENCE
from monitor.domain.site import Site

URL = "the url"  # no secret can have this name
_ACCOUNT_KEYS = ("username", "password", "totp_secret")


@dataclass(frozen=True)
class EnvironmentVariable:
    name: str
    value: str = field(repr=False)


def variables_of(profile: Profile, site: Site) -> dict[str, EnvironmentVariable]:
    """By the profile's name for each secret. `url` is among them when it comes from a reference."""
    written = {key: getattr(profile, key) for key in _ACCOUNT_KEYS} | profile.secrets
    values = {key: getattr(site, key) for key in _ACCOUNT_KEYS} | site.secrets
    found = {key: _variable(profile, key, text, values[key]) for key, text in written.items() if text}
    return found | ({URL: _variable(profile, "url", profile.url, site.url)} if "${" in profile.url else {})


def _variable(profile: Profile, key: str, written: str, value: str) -> EnvironmentVariable:
    """The one that the profile names, if it names just one; else such as ACME_PASSWORD."""
    reference = REFERENCE.fullmatch(written.strip())
    made_up = re.sub(r"[^A-Z0-9]+", "_", f"{profile.name}_{key}".upper())
    return EnvironmentVariable((reference and reference["name"]) or re.sub(r"^(?![A-Z])_*", "SITE_", made_up), value)
