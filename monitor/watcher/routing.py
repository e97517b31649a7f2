"""Which destinations a result goes to.

Files are read one by one rather than as a project, so that a mistake in one of them silences nothing.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from monitor.config.errors import ConfigError, Problem
from monitor.config.files import find_files, load_flow_file, load_profile, load_settings
from monitor.config.flow import Flow
from monitor.config.profile import Profile
from monitor.config.references import alerts_for, environment, resolve_settings
from monitor.config.settings import Settings
from monitor.domain.result import Result
from monitor.watcher.destination import Destination, Terminal
from monitor.watcher.s3 import Bucket
from monitor.watcher.sns import Topic, region_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Route:
    destinations: tuple[Destination, ...] = ()
    bucket: Bucket | None = None
    in_doubt: bool = False  # the only real destination may be in a file that cannot be read


class Routing:
    def __init__(self, root: Path) -> None:
        """Raises ConfigError or SecretUnavailable for the settings, of which there is no good version yet."""
        self._root = root
        self._settings = self._read_settings()
        self._flows: dict[str, Flow] = {}
        self._profiles: dict[str, Profile] = {}
        self._reported: dict[str, Sequence[Problem]] = {}
        if resolve_settings(self._settings, root, "alerts").alerts.apprise:
            log.warning("alerts.apprise is set, but this version does not send to those channels")
        for name in find_files(root, "flows", []):
            self._flow(name)
        for name in find_files(root, "profiles", []):
            self._profile(name)

    def route(self, result: Result) -> Route:
        """By the files as they are now. Raises SecretUnavailable."""
        try:
            self._settings = self._read_settings()
        except ConfigError as error:
            self._report("settings", error.problems)
        (flow, flow_known), (profile, profile_known) = self._flow(result.flow), self._profile(result.profile)
        alerts = alerts_for(self._settings, flow, profile, self._root)
        if result.verdict not in alerts.verdicts:
            return Route()
        env, topic = environment(self._root), alerts.sns_topic_arn
        region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or region_of(topic or "")
        return Route(
            destinations=(Topic(topic, env) if topic else Terminal(),),
            bucket=Bucket(alerts.s3_uri, env, region) if alerts.s3_uri else None,
            in_doubt=not topic and not (flow_known and profile_known),
        )

    def _read_settings(self) -> Settings:
        path = find_files(self._root, ".", [], only="synthmon").get("synthmon")
        return load_settings(path, self._root)[0] if path else Settings()

    def _flow(self, name: str) -> tuple[Flow | None, bool]:
        """The last good version, else what is sound in the file; and whether that tells the whole story."""
        if path := find_files(self._root, "flows", []).get(name):
            file = load_flow_file(path, self._root)
            self._report(f"flow {name}", file.problems)
            if file.flow and not file.problems:
                self._flows[name] = file.flow
            elif name not in self._flows:
                return file.flow, False
        return self._flows.get(name), True

    def _profile(self, name: str) -> tuple[Profile | None, bool]:
        if path := find_files(self._root, "profiles", []).get(name):
            try:
                self._profiles[name] = load_profile(path, self._root)[0]
            except ConfigError as error:
                self._report(f"profile {name}", error.problems)
                return self._profiles.get(name), name in self._profiles
        return self._profiles.get(name), True

    def _report(self, what: str, problems: Sequence[Problem]) -> None:
        if problems != self._reported.get(what):
            for problem in problems:
                log.warning("%s (alerts go on without this version of the file)", problem)
        self._reported[what] = problems
