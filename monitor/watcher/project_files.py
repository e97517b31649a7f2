"""The project as the watcher sees it. Files are read one by one, so that a mistake in one silences nothing."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from monitor.config.alerts import Alerts
from monitor.config.errors import ConfigError, Problem, SecretUnavailable
from monitor.config.files import find_files, load_flow_file, load_profile, load_settings
from monitor.config.flow import Flow
from monitor.config.profile import Profile
from monitor.config.project import load_project
from monitor.config.references import alerts_for, resolve_key
from monitor.config.schema import M
from monitor.config.settings import Settings
from monitor.domain.result import check_name
from monitor.watcher.rules import Rules

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Named:
    """A check, by its flow's and its profile's names."""

    flow: str
    profile: str


class ProjectFiles:
    def __init__(self, root: Path) -> None:
        """Raises ConfigError for the settings, of which there is no good version yet."""
        self.root = root
        self.settings = self._read_settings()
        self.problems: list[Problem] = []
        self.checks: dict[str, Named] = {}  # those that are enabled
        # Last good versions. They outlive their files, for the sake of notices that are still owed.
        self.flows: dict[str, Flow] = {}
        self.profiles: dict[str, Profile] = {}
        self._unread_flows: dict[str, Flow | None] = {}  # broken from the start, with what is sound in them
        self._unread_profiles: set[str] = set()
        self._alerts: dict[Named | None, Alerts] = {}
        self._stamps: object = None
        self.refresh()

    def refresh(self) -> None:
        if (stamps := self._stamp_files()) == self._stamps:
            return
        with suppress(ConfigError, SecretUnavailable):  # it is among the problems
            self.settings = self._read_settings()
        self._read_profiles()
        self._read_flows()
        self._find_problems()
        self._alerts.clear()
        vars(self).pop("tokens_per_day", None)
        self._stamps = stamps

    def alerts(self, named: Named | None) -> Alerts:
        """The block that applies to a check, or the project's own. Its destinations still hold their references."""
        if named not in self._alerts:
            flow, profile = (self._flow(named.flow), self.profiles.get(named.profile)) if named else (None, None)
            try:
                alerts = alerts_for(self.settings, flow, profile, self.root)
            except SecretUnavailable:  # .env is unreadable, and so nothing that it names can be reached for now
                alerts = self.settings.alerts
            for key in ("verdicts", "after_failures", "remind_every"):
                alerts = self._or_default(alerts, "alerts", key)
            self._alerts[named] = alerts
        return self._alerts[named]

    def in_doubt(self, named: Named) -> bool:
        """Whether something that has never been readable may say more about this check."""
        unreadable_env = any(problem.message.startswith(".env") for problem in self.problems)
        return named.flow in self._unread_flows or named.profile in self._unread_profiles or unreadable_env

    def rules(self, check: str, named: Named) -> Rules:
        alerts, flow = self.alerts(named), self._flow(named.flow)
        retries = flow.retries if flow and flow.retries is not None else self.settings.retries
        return Rules(
            verdicts=alerts.verdicts,
            after_failures=alerts.after_failures,
            remind_every=timedelta(seconds=alerts.remind_every),
            active=check in self.checks or named.flow in self._unread_flows,
            schedule=flow.schedule if flow and check in self.checks else None,
            zone=flow.timezone if flow else "UTC",
            longest_run=timedelta(seconds=flow.timeout * (retries + 1) if flow else 0),
            maintenance=flow.maintenance if flow else (),
        )

    @cached_property
    def tokens_per_day(self) -> int:
        return self._or_default(self.settings.model, "model", "max_tokens_per_day").max_tokens_per_day

    def _or_default(self, section: M, name: str, key: str) -> M:
        try:
            return resolve_key(section, name, key, self.root)
        except SecretUnavailable as error:
            log.warning("%s (its default is used)", error)
            return section.model_copy(update={key: type(section).model_fields[key].default})

    def _flow(self, name: str) -> Flow | None:
        return self.flows.get(name) or self._unread_flows.get(name)

    def _stamp_files(self) -> list[tuple[Path, int, int]]:
        paths = [path for folder in (".", "flows", "profiles") for path in find_files(self.root, folder, []).values()]
        stamps = []
        for path in [*paths, self.root / ".env"]:
            with suppress(OSError):
                status = path.stat()
                stamps.append((path, status.st_ctime_ns, status.st_size))
        return stamps

    def _read_settings(self) -> Settings:
        path = find_files(self.root, ".", [], only="synthmon").get("synthmon")
        return load_settings(path, self.root)[0] if path else Settings()

    def _read_profiles(self) -> None:
        paths = find_files(self.root, "profiles", [])
        for name, path in paths.items():
            with suppress(ConfigError):
                self.profiles[name] = load_profile(path, self.root)[0]
        self._unread_profiles = paths.keys() - self.profiles.keys()

    def _read_flows(self) -> None:
        self._unread_flows, self.checks = {}, {}
        for name, path in find_files(self.root, "flows", []).items():
            file = load_flow_file(path, self.root)
            if file.flow and not file.problems:
                self.flows[name] = file.flow
            elif name not in self.flows:
                self._unread_flows[name] = file.flow
            if (flow := self._flow(name)) and flow.enabled:
                for profile in flow.profile:
                    self.checks |= {check_name(name, profile, one): Named(name, profile) for one in flow.combinations()}

    def _find_problems(self) -> None:
        before, self.problems = self.problems, []
        try:
            load_project(self.root)
        except ConfigError as error:
            self.problems = error.problems
        for problem in self.problems:
            if problem not in before:
                log.warning("%s (alerts go on without this version of the file)", problem)
