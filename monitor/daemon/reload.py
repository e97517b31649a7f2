"""A project's checks, as its files are edited."""

from collections.abc import Collection
from pathlib import Path

from monitor.config.errors import ConfigError, Problem, SecretUnavailable
from monitor.config.project import Check, Flow, home_of, project_of, read_files


class LiveProject:
    """A flow that breaks keeps its last good checks. One that was never good is left out."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        """Raises ConfigError when there is no folder, or the settings or `.env` are broken."""
        self._files = read_files(root)
        if not self._files.settings_were_good:
            raise ConfigError(self.problems)
        try:
            self._home = home or home_of(root)
        except SecretUnavailable:
            raise ConfigError(self.problems) from None
        self._checks: dict[str, list[Check]] = {}
        self._take_up()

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

    def reload(self) -> None:
        self._files.reload()
        self._take_up()

    def _take_up(self) -> None:
        self.project = project_of(self._files, self._home)
        self._checks = {
            name: self.project.checks([name]) if name in self.project.flows else self._checks.get(name, [])
            for name in self._files.flow_files
        }
