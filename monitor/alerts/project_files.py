"""Reads the project's files for the watcher, in such a way that a mistake in one file silences nothing."""

import logging
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from monitor.alerts.channels.base import key_for
from monitor.config.document import M
from monitor.config.errors import Problem, SecretUnavailable
from monitor.config.flow import Flow
from monitor.config.linking import checks_needed
from monitor.config.live_project import stored_files
from monitor.config.profile import Profile
from monitor.config.references import alerts_for, resolve_key, written_keys
from monitor.config.settings import Alerts, Settings
from monitor.domain.site import origin_of
from monitor.domain.verdict import Verdict

log = logging.getLogger(__name__)


class CheckRef(NamedTuple):
    """Names a check by its flow and its profile."""

    flow: str
    profile: str


class AlertPolicy:
    """Holds what the files say about alerting on one check."""

    def __init__(self, files: "ProjectFiles", check: str, named: CheckRef) -> None:
        alerts, flow, profile = files.alerts(named), files.flow(named.flow), files.profiles.get(named.profile)
        self.verdicts = alerts.verdicts
        owners = (files.settings, flow, profile)
        sets_verdicts = any(owner and "verdicts" in written_keys(owner.alerts) for owner in owners)
        self.notifies_degraded = Verdict.DEGRADED in alerts.verdicts or not sets_verdicts
        self.after_failures = alerts.after_failures
        self.remind_every = timedelta(seconds=alerts.remind_every)
        self.flapping = alerts.flapping
        # This is false once it is disabled or no longer in the project.
        self.active = check in files.checks or files.never_read(named.flow)
        self.schedule = flow.schedule if flow and check in files.checks else None
        self.zone = flow.timezone if flow else "UTC"
        self.longest_run = timedelta(seconds=files.longest_run(flow) if flow else 0)
        self.maintenance = flow.maintenance if flow else ()
        self.tags = flow.tags if flow else ()
        self.account = _account(named.profile, profile)
        linked = files.last_good.flows.get(named.flow)
        self.signs_in = linked is not None and any(step.signs_in for step in linked.steps)
        # These are the checks of each flow that it needs, however indirectly.
        self.depends_on = checks_needed(flow, named.profile, files.present) if flow else ()

    @cached_property
    def schedule_in_words(self) -> str | None:
        return self.schedule.describe() + (f" ({self.zone})" if self.schedule.cron else "") if self.schedule else None

    def next_run(self, after: datetime) -> datetime | None:
        times = self.schedule.next_times(after, self.zone, 1) if self.schedule else []
        return times[0].astimezone(UTC) if times else None


def _account(name: str, profile: Profile | None) -> str:
    """Makes a digest of a profile's site and username as written, since the watcher is not given the site's secrets."""
    if not profile or not profile.username:
        return key_for(name)
    username = profile.username if "${" in profile.username else profile.username.lower()
    return key_for(f"{origin_of(profile.url) or profile.url} {username}")


class ProjectFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files = self.last_good = stored_files(root)
        self.settings: Settings = self._files.settings
        self.settings_were_emptied = False  # of their destinations, so `settings` is the version before
        self.problems: list[Problem] = []
        self.checks: dict[str, CheckRef] = {}  # those that are enabled
        self.locations: set[str] = set()  # of those
        # These outlive their files, for the sake of notices that are still pending.
        self.flows: dict[str, Flow] = {}
        self.profiles: dict[str, Profile] = {}
        self._alerts: dict[CheckRef | None, Alerts] = {}
        self._policies: dict[str, AlertPolicy] = {}
        self._apply_files()

    @property
    def settings_say_nothing(self) -> bool:
        """The settings are empty or were never sound, so they may yet turn out to name a destination."""
        are_unknown = not written_keys(self.settings) or not self._files.settings_were_good
        return are_unknown and not self.settings.alerts.has_destination

    def refresh(self) -> bool:
        """Reloads the files if any was edited, and returns whether one was."""
        if edited := self._files.edited():
            self._files.reload()
            self._apply_files()
        return edited

    def alerts(self, named: CheckRef | None) -> Alerts:
        """Returns the `alerts` block of a check, or the project's own. Its destinations still hold their references."""
        if named not in self._alerts:
            flow, profile = (self.flow(named.flow), self.profiles.get(named.profile)) if named else (None, None)
            try:
                alerts = alerts_for(self.settings, flow, profile, self.root)
            except SecretUnavailable:  # .env is unreadable, and so nothing that it names can be reached for now
                alerts = self.settings.alerts
            for key in ("verdicts", "after_failures", "remind_every", "flapping"):
                alerts = self._or_default(alerts, "alerts", key)
            self._alerts[named] = alerts
        return self._alerts[named]

    def in_doubt(self, named: CheckRef) -> bool:
        """Returns whether a file that has never been readable may say more about this check."""
        unreadable_env = any(problem.message.startswith(".env") for problem in self.problems)
        unread_profile = named.profile in self._files.profiles and named.profile not in self.profiles
        return self.never_read(named.flow) or unread_profile or unreadable_env or not self._files.settings_were_good

    def policy(self, check: str, named: CheckRef) -> AlertPolicy:
        if check not in self._policies:
            self._policies[check] = AlertPolicy(self, check, named)
        return self._policies[check]

    def longest_run(self, flow: Flow) -> float:
        """Returns the seconds that a run takes if every attempt uses all its time."""
        attempts = 1 + (self.settings.retries if flow.retries is None else flow.retries)
        in_queue = self._queue_timeout if flow.remote_locations else 0
        return (in_queue + flow.timeout) * attempts * max(len(flow.locations), 1)

    @cached_property
    def _queue_timeout(self) -> float:
        return self._or_default(self.settings.temporal, "temporal", "queue_timeout").queue_timeout

    @cached_property
    def tokens_per_day(self) -> int:
        return self._or_default(self.settings.model, "model", "max_tokens_per_day").max_tokens_per_day

    def _or_default(self, section: M, name: str, key: str) -> M:
        try:
            return resolve_key(section, name, key, self.root)
        except SecretUnavailable as error:
            log.warning("%s (its default is used)", error)
            return section.model_copy(update={key: type(section).model_fields[key].default})

    def flow(self, name: str) -> Flow | None:
        """Returns a flow's last good version, or the sound part of one that was broken from the start."""
        file = self._files.flow_files.get(name)
        return self.flows.get(name) or (file.flow if file else None)

    def never_read(self, flow: str) -> bool:
        return flow in self._files.flow_files and flow not in self.flows

    def _apply_files(self) -> None:
        files = self._files
        self.settings_were_emptied = self.settings.alerts.has_destination and not written_keys(files.settings)
        if not self.settings_were_emptied:
            self.settings = files.settings
        self.profiles |= {name: profile for name, profile in files.profiles.items() if profile}
        self.flows |= {name: file.flow for name, file in files.flow_files.items() if file.flow and not file.problems}
        self.present = {name: flow for name, flow in self.flows.items() if name in files.flow_files}
        self.checks = {
            check: CheckRef(name, profile)
            for name in files.flow_files
            if (flow := self.flow(name)) and flow.enabled
            for profile in flow.profile
            for check in flow.check_names(profile)
        }
        self.locations = {name for flow in self.present.values() if flow.enabled for name in flow.locations}
        for problem in files.problems:
            if problem not in self.problems:
                log.warning("%s (alerts go on without this version of the file)", problem)
        self.problems = files.problems
        self._alerts.clear()
        self._policies.clear()
        for cached in ("tokens_per_day", "_queue_timeout"):
            vars(self).pop(cached, None)
