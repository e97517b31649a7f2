"""A project read file by file, so that a mistake in one stops nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from monitor.config.errors import ConfigError, Problem, SecretUnavailable, in_order
from monitor.config.files import FlowFile, find_files, load_flow_file, load_profile, load_settings
from monitor.config.linking import link_flow
from monitor.config.project import Check, Profile, Project, Settings, home_of


class LiveProject:
    """A file that breaks keeps its last good version. One that was never good is left out."""

    def __init__(self, root: Path) -> None:
        """Raises ConfigError when there is no folder, or the settings or `.env` are broken."""
        if not root.is_dir():
            raise ConfigError([Problem(f"{root} is not a folder; pass the project's folder to --project")])
        self._root = root
        self.problems: list[Problem] = []
        with self._collecting():
            home = home_of(root)
            self.project = Project(root=root, home=home, settings=self._read_settings(), profiles={}, flows={})
        if self.problems:
            raise ConfigError(self.problems)
        self._files: dict[str, FlowFile] = {}
        self._checks: dict[str, list[Check]] = {}
        self.reload()

    @property
    def checks(self) -> list[Check]:
        return [check for checks in self._checks.values() for check in checks]

    def edited(self) -> bool:
        return self._stamps() != self._read_at

    def reload(self) -> None:
        self._read_at, self.problems = self._stamps(), []
        settings = self.project.settings
        with self._collecting():
            settings = self._read_settings()
        profiles = self._read_profiles()
        names = self._read_flow_files()
        sound = {name: profile for name, profile in profiles.items() if profile}
        flows = {}
        for name in names:
            with self._collecting():
                flow = link_flow(name, self._files, profiles, self._root)
                if usable := tuple(one for one in flow.profile if one in sound):
                    flows[name] = flow.model_copy(update={"profile": usable})
        self.project = self.project.model_copy(
            update={"settings": settings, "profiles": sound, "flows": flows, "flow_files": self._files}
        )
        self._checks = {
            name: self.project.checks([name]) if name in flows else self._checks.get(name, []) for name in names
        }
        self.problems = in_order(self.problems)

    def _read_settings(self) -> Settings:
        path = find_files(self._root, ".", self.problems, only="synthmon").get("synthmon")
        return load_settings(path, self._root)[0] if path else Settings()

    def _read_profiles(self) -> dict[str, Profile | None]:
        profiles = {}
        for name, path in find_files(self._root, "profiles", self.problems).items():
            profiles[name] = self.project.profiles.get(name)
            with self._collecting():
                profiles[name] = load_profile(path, self._root)[0]
        return profiles

    def _read_flow_files(self) -> list[str]:
        unlisted: list[Problem] = []
        paths = find_files(self._root, "flows", unlisted)
        self.problems += unlisted
        if unlisted and not paths:  # a folder that cannot be read is not an empty one
            return list(self._files)
        earlier, self._files = self._files, {}
        for name, path in paths.items():
            file = load_flow_file(path, self._root)
            self.problems += file.problems
            was_good = name in earlier and not earlier[name].problems
            self._files[name] = earlier[name] if file.problems and was_good else file
        return list(paths)

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for pattern in (".env", "synthmon.*", "profiles/*", "flows/*"):
            for path in self._root.glob(pattern):
                with suppress(OSError):  # an editor is replacing it
                    status = path.stat()
                    stamps[path] = status.st_ctime_ns, status.st_size, status.st_ino
        return stamps

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self.problems += error.problems
        except SecretUnavailable as error:
            self.problems.append(Problem(str(error)))
