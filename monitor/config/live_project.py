"""Follows a project's checks as its files are edited, with the last good versions that its state folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from monitor.config.errors import ConfigError, SecretUnavailable
from monitor.config.flow import Flow
from monitor.config.last_good import LastGood
from monitor.config.project import Check, home_of, project_of, require_folder
from monitor.store import last_good
from monitor.store.home import Home
from monitor.store.signals import last_beat

_NAME = "configuration"
Stopped = Literal["disabled", "removed"]


@dataclass(frozen=True)
class _InDatabase:
    home: Home

    def load(self) -> bytes | None:
        return last_good.load(self.home, _NAME)

    def save(self, value: bytes) -> None:
        last_good.save(self.home, _NAME, value)


def stored_files(root: Path) -> LastGood:
    """Reads the files, and the database too if one has a mistake. Nothing is written until `start_saving`."""
    try:
        return LastGood(root, _InDatabase(Home(home_of(root))))
    except SecretUnavailable:  # `.env` says where the state is, and its problem is reported with the others
        return LastGood(root)


class LiveProject(LastGood):
    """A flow that breaks keeps its last good checks. One that was never good is left out."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        """Raises ConfigError when there is no folder, `.env` is broken, or a new project's settings are."""
        require_folder(root)
        try:
            self._home = Home(home or home_of(root))
        except SecretUnavailable:
            raise ConfigError(LastGood(root).problems) from None
        super().__init__(root, _InDatabase(self._home))
        if not self.settings_were_good and not self.has_run:
            raise ConfigError(self.problems)

    @property
    def has_run(self) -> bool:
        """Whether a daemon or a check has ever run here, so that somebody may rely on it."""
        return last_beat(self._home, "daemon") is not None or any(self._home.locks.glob("check-*"))

    @property
    def checks(self) -> list[Check]:
        return [check for checks in self._checks.values() for check in checks]

    def check_named(self, name: str) -> Check | None:
        return next((check for check in self._checks.get(name.partition("/")[0], ()) if check.name == name), None)

    def flow_named(self, name: str) -> Flow | None:
        """Returns a flow without its steps, or what is sound in a broken one."""
        file = self.flow_files.get(name)
        return file.flow if file else None

    def why_stopped(self, check: str) -> Stopped | None:
        """Says whether the files have disabled a check, or no longer have it. A mistake in a file does neither."""
        if not (file := self.flow_files.get(check.partition("/")[0])):
            return "removed"
        if not (flow := file.flow):
            return None
        if not flow.enabled:
            return "disabled"
        is_listed = self.check_named(check) or any(check in flow.check_names(profile) for profile in flow.profile)
        return None if is_listed or file.problems else "removed"

    def reload(self) -> None:
        super().reload()
        self.project = project_of(self, self._home.path)
        if not self.settings_were_good:  # nothing may run on a guess at them
            self.project = self.project.model_copy(update={"flows": {}})
        self._checks: dict[str, list[Check]] = {name: self.project.checks([name]) for name in self.project.flows}
