"""Points checks at a preview of their site, for `run --url`."""

from collections.abc import Sequence
from urllib.parse import urlsplit, urlunsplit

from monitor.config.errors import ConfigError, Problem
from monitor.config.linking import fits
from monitor.config.profile import Profile
from monitor.config.project import Check, Project
from monitor.config.references import resolve
from monitor.config.sources import REFERENCE
from monitor.domain.site import Site, origin_of
from monitor.domain.text import listed

# What a preview gets only if the profile allows its origin.
_SECRET_KEYS = ("username", "password", "totp_secret", "secrets", "headers", "basic_auth", "mailbox", "passkey")
_ADDRESS_KEYS = {"url", "allowed_origins"}


def at_preview(checks: Sequence[Check], project: Project, address: str) -> tuple[list[Check], list[str]]:
    """Returns the checks at `address`, with notes on what does not go there.

    Raises ConfigError if one cannot be made there, and SecretUnavailable.
    """
    of_the_site = [check for check in checks if check.flow.needs_site]
    elsewhere = [check for check in checks if not check.flow.needs_site]  # such as a port, which names its own host
    profiles = {check.profile.name: check.profile for check in of_the_site}
    sites = {name: _addresses_of(profile, project) for name, profile in profiles.items()}
    if not sites:
        raise ConfigError([Problem("--url: none of these flows uses a site, so none would look at the preview")])
    if len({site.origin for site in sites.values()}) > 1:
        fix = "choose the flows of one site, by name or with --tag or --profile"
        raise ConfigError([Problem(f"--url: profiles {listed(sorted(sites))} are for different sites; {fix}")])
    origin = origin_of(address)
    moved = {name: _moved(profile, sites[name], address) for name, profile in profiles.items()}
    refused = [name for name, site in sites.items() if not site.trusts(origin) and _secret_keys(profiles[name])]
    fix = f"if {origin} is yours, add it to that profile's `allowed_origins`"
    if problems := [
        Problem(f"--url: {check.name} needs a secret of profile `{check.profile.name}`; {fix}")
        for check in of_the_site
        if check.profile.name in refused
        and not fits(check.flow, project.flow_files, moved[check.profile.name], project.root)
    ]:
        raise ConfigError(problems)
    notes = [
        f"Profile `{name}` does not send its {listed(_secret_keys(profiles[name]))} to the preview; {fix}."
        for name in refused
    ]
    if elsewhere:
        notes.append(f"NOT ON THE PREVIEW: {', '.join(check.name for check in elsewhere)}, which use no site.")
    return [check.model_copy(update={"profile": moved[check.profile.name]}) for check in of_the_site] + elsewhere, notes


def _addresses_of(profile: Profile, project: Project) -> Site:
    done = resolve(profile, project.root, leave=Profile.model_fields.keys() - _ADDRESS_KEYS)
    return Site(url=done.url, allowed_origins=done.allowed_origins)


def _secret_keys(profile: Profile) -> list[str]:
    return [f"`{key}`" for key in _SECRET_KEYS if getattr(profile, key)]


def _moved(profile: Profile, site: Site, address: str) -> Profile:
    """An address with no path keeps the profile's, which stays as written so that its references stay secret."""
    origin = origin_of(address)
    changes = {"url": address.replace("${", "$${"), "replaces": "" if origin == site.origin else site.origin}
    if urlsplit(address)[2:] in (("", "", ""), ("/", "", "")) and (
        rest := urlunsplit(("", "", *urlsplit(site.url)[2:]))
    ):
        changes["url"] = origin + _as_written(rest, profile, is_trusted=site.trusts(origin))
    if site.trusts(origin):
        return profile.model_copy(update=changes)
    kept = {key: value for key, value in profile if key not in _SECRET_KEYS}
    return Profile.model_construct(profile.model_fields_set - set(_SECRET_KEYS), **kept | changes)


def _as_written(rest: str, profile: Profile, *, is_trusted: bool) -> str:
    """Returns what follows the host in the profile's `url`. Raises ConfigError if a reference may not be passed on."""
    if rest == "/" or profile.url.endswith(rest):
        return rest
    host = REFERENCE.sub(lambda found: "x" * len(found[0]), profile.url).partition("://")[2]
    start = next((position for position, letter in enumerate(host) if letter in "/?#"), None)
    if is_trusted and start is not None:
        return profile.url[start - len(host) :]
    fix = "give the whole address of the page to start from"
    raise ConfigError([Problem(f"--url: the path of profile `{profile.name}` comes from a reference; {fix}")])
