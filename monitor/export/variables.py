"""The environment variables that an exported test reads its secrets from."""

import re
from dataclasses import dataclass, field

from monitor.config.profile import Profile
from monitor.config.sources import REFERENCE
from monitor.domain.site import Site


@dataclass(frozen=True)
class Variable:
    name: str
    value: str = field(repr=False)


def variables_of(profile: Profile, site: Site) -> dict[str, Variable]:
    """By the profile's name for each secret. `url` is among them when it comes from a reference."""
    written = {key: getattr(profile, key) for key in ("username", "password", "totp_secret")} | profile.secrets
    values = {key: getattr(site, key) for key in ("username", "password", "totp_secret")} | site.secrets
    found = {key: _variable(profile, key, text, values[key]) for key, text in written.items() if text}
    return found | ({URL: _variable(profile, "url", profile.url, site.url)} if "${" in profile.url else {})


URL = "the url"  # no secret can have this name


def _variable(profile: Profile, key: str, written: str, value: str) -> Variable:
    """The one that the profile names, if it names just one; else such as ACME_PASSWORD."""
    reference = REFERENCE.fullmatch(written.strip())
    made_up = re.sub(r"[^A-Z0-9]+", "_", f"{profile.name}_{key}".upper())
    return Variable((reference and reference["name"]) or re.sub(r"^(?![A-Z])_*", "SITE_", made_up), value)
