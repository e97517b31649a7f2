"""Picks the addresses that tell a lost network from a site that is away, for a project that sets no `connectivity`.

They are the alert services, and a few other sites, that answered when the site last passed. A service that is down for
good, or was never right, therefore hides no outage. Only a service's host and port are taken from its URL.
"""

import json
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qs

from monitor.config.aws import region_of
from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable
from monitor.config.project import Check, Project
from monitor.config.references import alerts_for
from monitor.config.sources import substitute
from monitor.engine.attribution import same_site
from monitor.net import reach
from monitor.net.reach import Address, address_of
from monitor.store.files import write_atomically
from monitor.store.home import Home

log = logging.getLogger(__name__)

# Most Apprise URLs have a token where a host would be, and no resolver may be asked for that. So schemes are listed.
_HOSTED = {
    "discord": "discord.com",
    "gchat": "chat.googleapis.com",
    "opsgenie": "api.opsgenie.com",
    "pagerduty": "events.pagerduty.com",
    "pover": "api.pushover.net",
    "slack": "hooks.slack.com",
    "tgram": "api.telegram.org",
    "twilio": "api.twilio.com",
}
_NAME_THEIR_HOST = ("apprise", "form", "gotify", "http", "json", "rocket", "workflow", "xml")  # also with an `s`
_HTTPS, _SMTP, _SUBMISSION, _SMTP_OVER_TLS = 443, 25, 587, 465


def addresses_of(project: Project) -> list[Address]:
    """Lists the project's alert services, but for any whose reference cannot be resolved."""
    settings, root = project.settings, project.root
    flows = [flow for flow in project.flows.values() if flow.alerts.model_fields_set]
    blocks = [alerts_for(settings, flow, None, root) for flow in (None, *flows)]
    blocks += [profile.alerts for profile in project.profiles.values()]
    urls = [*(url for block in blocks for url in block.apprise), settings.heartbeat.url]
    found = [_of_topic(arn, root) for arn in resolved([block.sns_topic_arn for block in blocks], root)]
    found += map(_of_channel, resolved(urls, root))
    return list(dict.fromkeys(filter(None, found)))


def resolved(written: list[str | None], root: Path) -> Iterator[str]:
    for text in dict.fromkeys(filter(None, written)):
        with suppress(SecretUnavailable):
            yield substitute(text, root, []).strip()


def _of_topic(arn: str, root: Path) -> Address | None:
    env = environment(root)
    if endpoint := env.get("AWS_ENDPOINT_URL_SNS") or env.get("AWS_ENDPOINT_URL"):
        return address_of(endpoint)
    domain = "amazonaws.com.cn" if arn.startswith("arn:aws-cn:") else "amazonaws.com"
    return (f"sns.{region}.{domain}", _HTTPS) if (region := region_of(arn)) else None


def _of_channel(url: str) -> Address | None:
    scheme = url.partition(":")[0].lower()
    if scheme in _HOSTED:
        return _HOSTED[scheme], _HTTPS
    if scheme in ("mailto", "mailtos"):
        return _of_mail_server(url, is_secure=scheme == "mailtos")
    return _named_in(url) if scheme.removesuffix("s") in _NAME_THEIR_HOST else None


def _of_mail_server(url: str, *, is_secure: bool) -> Address | None:
    options = {name: values[0] for name, values in parse_qs(url.partition("?")[2]).items()}
    secure_port = _SMTP_OVER_TLS if options.get("mode") == "ssl" else _SUBMISSION
    address = _named_in(url, secure_port if is_secure else _SMTP)
    return address and (options.get("smtp", address[0]), address[1])


def _named_in(url: str, usual_port: int | None = None) -> Address | None:
    """A password with a bare `/` or `#` in it would be read as the host, so a URL that may have one gives none."""
    after_scheme = url.partition("://")[2].partition("?")[0]
    account = after_scheme.rpartition("@")[0]
    return None if "/" in account or "#" in account else address_of(url, usual_port)


_FRESH_FOR = 60  # seconds, or a check's interval if that is shorter
_MOST_SERVICES, _MOST_SITES = 5, 3


class ReferenceHosts:
    """Keeps each site's hosts on disk, since each of cron's runs is a new process. Threads may share it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._survey: _Survey | None = None
        self._renewals: dict[str, tuple[_Survey, threading.Thread]] = {}  # the latest for each site
        self._lock = threading.Lock()

    def of(self, origin: str, project: Project) -> tuple[Address, ...]:
        return () if _sets_connectivity(project) else self._stored(origin)

    def renew(self, origin: str, check: Check, project: Project) -> None:
        """Finds the hosts again, in the background, for a site that has just passed from this machine."""
        if _sets_connectivity(project):
            return
        interval = check.flow.schedule and check.flow.schedule.interval
        fresh_for = min(interval or _FRESH_FOR, _FRESH_FOR)
        with self._lock:
            survey = self._survey
            if not survey or survey.project is not project or time.monotonic() - survey.began > fresh_for:
                self._survey = survey = _Survey(project)
            earlier, thread = self._renewals.get(origin, (None, None))
            if earlier is not survey and not (thread and thread.is_alive()):
                thread = threading.Thread(target=self._renew, args=(origin, survey), daemon=True)
                self._renewals[origin] = survey, thread
                thread.start()

    def close(self) -> None:
        deadline = time.monotonic() + reach.CONNECT_WITHIN + 1
        with self._lock:
            for _, thread in self._renewals.values():
                thread.join(max(deadline - time.monotonic(), 0))

    def _renew(self, origin: str, survey: "_Survey") -> None:
        try:
            found = survey.hosts_for(origin)
        except Exception as error:  # its text may hold a channel's URL
            log.error("the alert services could not be tried (%s)", type(error).__name__)
            found = ()
        with suppress(OSError):
            if found != self._stored(origin):
                self._path(origin).unlink(missing_ok=True)  # so that a full disk keeps none that has stopped answering
                write_atomically(self._path(origin), json.dumps(found).encode(), durable=False)

    def _stored(self, origin: str) -> tuple[Address, ...]:
        try:
            return tuple((str(host), int(port)) for host, port in json.loads(self._path(origin).read_bytes()))
        except (OSError, ValueError, TypeError):
            return ()

    def _path(self, origin: str) -> Path:
        return self._home.lock("witnesses", origin)


def informative(addresses: Sequence[Address], site: Address, monitored: Sequence[Address]) -> list[Address]:
    """Returns those that are on no monitored site, and whose silence says something of the way to `site`."""
    is_here = reach.is_this_machine(site[0])
    apart = [
        address
        for address in addresses
        if reach.is_this_machine(address[0]) == is_here and not any(_is_on(address, other) for other in monitored)
    ]
    if is_here or not apart or reach.is_private(site[0]):
        return apart
    return [address for address in apart if not reach.is_private(address[0])]


def farthest(addresses: Sequence[Address]) -> list[Address]:
    """Returns those for a check that has no site. A near one would still answer when the way out is lost."""
    elsewhere = [address for address in addresses if not reach.is_this_machine(address[0])]
    return [address for address in elsewhere if not reach.is_private(address[0])] or elsewhere or list(addresses)


class _Survey:
    """Makes one try of the services, which all the sites that pass at about the same time share."""

    def __init__(self, project: Project) -> None:
        self.project, self.began = project, time.monotonic()
        self._answers: dict[Address, bool] = {}
        self._lock = threading.Lock()

    def hosts_for(self, origin: str) -> tuple[Address, ...]:
        with self._lock:
            if not self._services:
                return ()
            if not (site := reach.address_of(origin)):
                return tuple(self._answering(farthest(self._services)[:_MOST_SERVICES]))
            monitored = [site, *self._sites, *self._allowed_origins]
            if not (services := self._answering(informative(self._services, site, monitored)[:_MOST_SERVICES])):
                return ()
            others = informative(self._sites[: 4 * _MOST_SITES], site, [site])  # each may need its name resolved
            return (*services, *self._answering(others[:_MOST_SITES]))

    def _answering(self, addresses: list[Address]) -> list[Address]:
        untried = [address for address in addresses if address not in self._answers]
        self._answers |= dict.fromkeys(untried, False) | dict.fromkeys(reach.answering(untried), True)
        return [address for address in addresses if self._answers[address]]

    @cached_property
    def _services(self) -> list[Address]:
        return addresses_of(self.project)

    @cached_property
    def _sites(self) -> list[Address]:
        return _addresses([profile.url for profile in self.project.profiles.values()], self.project)

    @cached_property
    def _allowed_origins(self) -> list[Address]:
        profiles = self.project.profiles.values()
        return _addresses([url for profile in profiles for url in profile.allowed_origins], self.project)


def _addresses(written: list[str | None], project: Project) -> list[Address]:
    return list(dict.fromkeys(filter(None, map(reach.address_of, resolved(written, project.root)))))


def _is_on(address: Address, site: Address) -> bool:
    """On this machine only the port tells one server from another."""
    if reach.is_this_machine(address[0]) and reach.is_this_machine(site[0]):
        return address[1] == site[1]
    return same_site(*(f"//[{host}]" if ":" in host else f"//{host}" for host, _ in (address, site)))


def _sets_connectivity(project: Project) -> bool:
    return "connectivity" in project.settings.model_fields_set
