"""Follows a project's checks as its files are edited, with the last good versions that its state folder holds."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from monitor.config.errors import ConfigError, Problem, SecretUnavailable
from monitor.config.last_good import LastGood
from monitor.config.project import Check, Flow, home_of, project_of, require_folder
from monitor.store import last_good
from monitor.store.home import Home
from monitor.store.signals import last_beat

_NAME = "configuration"


@dataclass(frozen=True)
class _InDatabase:
    home: Home

    def load(self) -> bytes | None:
        return last_good.load(self.home, _NAME)

    def save(self, value: bytes) -> None:
        last_good.save(self.home, _NAME, value)


def stored_files(root: Path, home: Path | None = None) -> LastGood:
    """It writes nothing until `start_saving` is called, and reads the database only if a file has a mistake."""
    try:
        return LastGood(root, _InDatabase(Home(home or home_of(root))))
    except SecretUnavailable:  # `.env` says where the state is, and its problem is reported with the others
        return LastGood(root)


class LiveProject:
    """A flow that breaks keeps its last good checks. One that was never good is left out."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        """Raises ConfigError when there is no folder, `.env` is broken, or a new project's settings are."""
        require_folder(root)
        self._files = stored_files(root, home)
        try:
            self._home = home or home_of(root)
        except SecretUnavailable:
            raise ConfigError(self.problems) from None
        if not self._files.settings_were_good and not self.has_run:
            raise ConfigError(self.problems)
        self._take_up()

    @property
    def has_run(self) -> bool:
        """Whether a daemon or a check has ever run here, so that somebody may rely on it."""
        home = Home(self._home)
        return last_beat(home, "daemon") is not None or any(home.locks.glob("check-*"))

    @property
    def checks(self) -> list[Check]:
        return [check for checks in self._checks.values() for check in checks]

    def check_named(self, name: str) -> Check | None:
        return next((check for check in self._checks.get(name.partition("/")[0], ()) if check.name == name), None)

    @property
    def problems(self) -> list[Problem]:
        return self._files.problems

    @property
    def profile_names(self) -> Collection[str]:
        """Of broken ones too."""
        return self._files.profiles.keys()

    def problems_of(self, flow: str, profile: str) -> list[Problem]:
        return self._files.problems_of(flow, profile)

    def flow_named(self, name: str) -> Flow | None:
        """Of one that is broken, what is sound in it. It has no steps."""
        file = self._files.flow_files.get(name)
        return file.flow if file else None

    def edited(self) -> bool:
        return self._files.edited()

    def start_saving(self) -> None:
        """Store the good versions for the next start, now and at each reload."""
        self._files.start_saving()

    def save(self) -> None:
        self._files.save()

    def reload(self) -> None:
        self._files.reload()
        self._take_up()

    def _take_up(self) -> None:
        self.project = project_of(self._files, self._home)
        if not self._files.settings_were_good:  # nothing may run on a guess at them
            self.project = self.project.model_copy(update={"flows": {}})
        self._checks: dict[str, list[Check]] = {name: self.project.checks([name]) for name in self.project.flows}
