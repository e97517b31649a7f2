"""Decides which destinations are notified of a check, and which of the monitor's faults. It contacts none of them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel, ValidationError

from monitor.alerts.channels import Channel
from monitor.alerts.channels.base import Destination, Terminal
from monitor.alerts.channels.sns import Topic
from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.s3 import Bucket
from monitor.config.settings import Alerts
from monitor.domain.verdict import FaultCause
from monitor.store import last_good
from monitor.store.home import Home
from monitor.store.incidents import UNKNOWN, CheckState, Fault

_SETTINGS = ""  # stands for the settings among the names of checks
_REMEMBERED_FOR = timedelta(days=1)  # after the last day on which the files named them


@dataclass(frozen=True)
class Route:
    keys: tuple[str, ...]  # of its destinations
    bucket: Bucket | None = None


class _WrittenRoute(BaseModel, frozen=True):
    """Holds destinations as the files have them, with their references unresolved."""

    sns_topic_arn: str | None = None
    apprise: tuple[str, ...] = ()


class _LastRoutes(BaseModel):
    format: int = 1
    routes: dict[str, tuple[date, _WrittenRoute]] = {}  # by `flow/profile`


class Routes:
    """Finds destinations, and remembers the last ones, since an empty or half-written file is sound and names none."""

    def __init__(self, files: ProjectFiles, home: Home | None = None, only: Destination | None = None) -> None:
        """The last destinations are stored in `home`. `only` takes every notice, whatever the files say."""
        self._files, self._home, self._only, self._memory = files, home, only, _LastRoutes()
        self._routes: dict[object, Route] = {}
        self._destinations: dict[str, Destination] = {}
        self._buckets: dict[str, Bucket] = {}
        self.lost: list[str] = []  # the checks that have a destination only from memory; `""` for the settings
        if home and (stored := last_good.load(home, "destinations")):
            with suppress(ValidationError):
                oldest = datetime.now(UTC).date() - _REMEMBERED_FOR
                routes = _LastRoutes.model_validate_json(stored).routes
                self._memory.routes = {name: (day, route) for name, (day, route) in routes.items() if day >= oldest}
        self.refresh()

    def refresh(self) -> None:
        """Works the routes out again. It is called when the files have changed, and once a day."""
        files, self.day, self.lost = self._files, datetime.now(UTC).date(), []
        self.clear()
        if files.settings.alerts.has_destination:
            self._memory.routes[_SETTINGS] = self.day, _written(files.settings.alerts)
        elif not files.settings_say_nothing:
            self._memory.routes.pop(_SETTINGS, None)
        if files.settings_were_emptied or (files.settings_say_nothing and _SETTINGS in self._memory.routes):
            self.lost.append(_SETTINGS)
        for check, named in files.checks.items():
            if (alerts := files.alerts(named)).has_destination or alerts.only_prints:
                self._memory.routes[_name(named)] = self.day, self._written_for(named)
            elif self._written_for(named) != _WrittenRoute():
                self.lost.append(check)
        self._blocks = list(dict.fromkeys(self._written_for(named) for named in [None, *files.checks.values()]))
        self._numbers: dict[str, int] = {}  # of the URLs, through the whole project, so that no two share a name
        for url in (url for block in self._blocks for url in block.apprise):
            self._number(url)
        if self._home and not self._only:
            last_good.save(self._home, "destinations", self._memory.model_dump_json().encode())

    def clear(self) -> None:
        """Drops the destinations, with their clients and whatever they have resolved."""
        self._routes, self._destinations, self._buckets = {}, {}, {}

    def of(self, about: CheckState | Fault) -> Route:
        named = CheckRef(about.flow, about.profile) if isinstance(about, CheckState) else None
        is_for_all = isinstance(about, Fault) and about.cause == FaultCause.NO_SUBSCRIBER
        if (named, is_for_all) not in self._routes:
            self._routes[named, is_for_all] = self._route(named, is_for_all=is_for_all)
        return self._routes[named, is_for_all]

    def destination(self, key: str) -> Destination | None:
        """Finds a destination by its key, even one that was removed lately, so that its page can still be resolved."""
        if key not in self._destinations:
            remembered = dict.fromkeys(written for _, written in self._memory.routes.values())
            found = [dest for written in (*self._blocks, *remembered) for dest in self._build(written)]
            for dest in [self._only] if self._only else [*found, Terminal()]:
                self._destinations.setdefault(dest.key, dest)
        return self._destinations.get(key)

    def all_destinations(self) -> list[Destination]:
        found = [self._only] if self._only else [dest for written in self._blocks for dest in self._build(written)]
        return list({dest.key: dest for dest in found}.values())

    def every_bucket(self) -> list[Bucket]:
        blocks = [self._files.alerts(named) for named in [None, *self._files.checks.values()]]
        return [self._bucket(alerts) for alerts in {block.s3_uri: block for block in blocks if block.s3_uri}.values()]

    def checks_of(self, destination: Destination) -> list[str]:
        """Returns the checks whose notices go to a destination."""
        checks = self._files.checks.items()
        return [check for check, named in checks if destination.key in self._route(named, is_for_all=False).keys]

    def unrouted_checks(self) -> list[str]:
        """Returns the checks whose notices are only printed."""
        return [check for check, named in self._files.checks.items() if self._written_for(named) == _WrittenRoute()]

    def _route(self, named: CheckRef | None, *, is_for_all: bool) -> Route:
        if self._only:
            return Route((self._only.key,))
        found, alerts = [] if is_for_all else self._build(self._written_for(named)), self._files.alerts(named)
        if not named:
            return Route(tuple(dest.key for dest in found or self.all_destinations()) or (Terminal.key,))
        in_doubt = (UNKNOWN,) if self._files.in_doubt(named) else ()  # it may be named in a file that cannot be read
        keys = tuple(dest.key for dest in found) or (Terminal.key, *in_doubt)
        return Route(keys, self._bucket(alerts) if alerts.s3_uri else None)

    def _written_for(self, named: CheckRef | None) -> _WrittenRoute:
        alerts, routes = self._files.alerts(named), self._memory.routes
        written = _written(alerts)
        if self._files.settings_say_nothing and _SETTINGS in routes:
            before = routes[_SETTINGS][1]
            written = _WrittenRoute(
                sns_topic_arn=written.sns_topic_arn or before.sns_topic_arn,
                apprise=written.apprise if "apprise" in alerts.model_fields_set else before.apprise,
            )
        if named and _name(named) in routes and not alerts.only_prints:
            is_gone = named.flow not in self._files.flows
            return routes[_name(named)][1] if is_gone or written == _WrittenRoute() else written
        return written

    def _build(self, written: _WrittenRoute) -> list[Destination]:
        root = self._files.root
        topics = [Topic(written.sns_topic_arn, root)] if written.sns_topic_arn else []
        return [*topics, *(Channel(url, self._number(url), root) for url in written.apprise)]

    def _number(self, url: str) -> int:
        return self._numbers.setdefault(url, len(self._numbers) + 1)

    def _bucket(self, alerts: Alerts) -> Bucket:
        return self._buckets.setdefault(str(alerts.s3_uri), Bucket(alerts, self._files.root))


def _written(alerts: Alerts) -> _WrittenRoute:
    return _WrittenRoute(sns_topic_arn=alerts.sns_topic_arn, apprise=tuple(dict.fromkeys(alerts.apprise)))


def _name(named: CheckRef) -> str:
    return f"{named.flow}/{named.profile}"
