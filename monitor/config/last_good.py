"""A project's files, read one by one, so that a mistake in one stops nothing else."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from monitor.config.document import Source
from monitor.config.envfile import environment
from monitor.config.errors import ConfigError, Problem, collecting, in_order, suggest
from monitor.config.files import FlowFile, find_files, load_flow_file, load_profile, load_settings, salvage_settings
from monitor.config.flow import Flow
from monitor.config.linking import link_flow
from monitor.config.locations import NO_SERVER
from monitor.config.profile import Profile
from monitor.config.settings import Settings


class LastGood:
    """A file that breaks keeps its last good version. Its mistakes are in `problems`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[Problem] = []
        self.settings, self.settings_source = Settings.defaults(), Source("synthmon.yaml")
        self.settings_were_good = False  # until they are, `settings` holds what is sound in them
        self.profiles: dict[str, Profile | None] = {}  # None for one that was never good
        self.profile_sources: dict[str, Source] = {}
        self.flow_files: dict[str, FlowFile] = {}  # one that was never good has problems
        self.flows: dict[str, Flow] = {}  # those that fit their profiles and the flows they use
        self.reload()

    def edited(self) -> bool:
        return self._stamps() != self._read_at

    def reload(self) -> None:
        self._read_at, self.problems = self._stamps(), []
        self._read_settings()
        with collecting(self.problems):
            environment(self.root)
        self._read_profiles()
        self._read_flow_files()
        self.flows, self._link_problems = {}, {name: list[Problem]() for name in self.flow_files}
        for name, problems in self._link_problems.items():
            with collecting(problems):
                self.flows[name] = self._link(name)
            self.problems += problems
        self.problems = in_order([*self.problems, *self._unknown_services()])

    def problems_of(self, flow: str, profile: str) -> list[Problem]:
        """Those that concern a check."""
        own_files = (f"flows/{flow}", f"profiles/{profile}")
        in_files = [problem for problem in self.problems if problem.file.rpartition(".")[0] in own_files]
        return in_order([*in_files, *self._link_problems.get(flow, ())])

    def _link(self, name: str) -> Flow:
        flow = link_flow(name, self.flow_files, self.profiles, self.root)
        if flow.remote_locations and self.settings_were_good and not self.settings.temporal.address:
            source = self.flow_files[name].source
            raise ConfigError([source.problem(("locations",), f"other locations need a Temporal server; {NO_SERVER}")])
        return flow

    def _unknown_services(self) -> Iterator[Problem]:
        for service, flows in self.settings.status_page.services.items():
            for name in (name for name in flows if name not in self.flow_files):
                fix = suggest(name, self.flow_files, f"add flows/{name}.yaml")
                at = ("status_page", "services", service)
                yield self.settings_source.problem(at, f"no flow is named `{name}`; {fix}")

    def _read_settings(self) -> None:
        if not (path := find_files(self.root, ".", self.problems, only="synthmon").get("synthmon")):
            self.settings = Settings.defaults()
        else:
            with collecting(self.problems):
                self.settings, self.settings_source = load_settings(path, self.root)
        self.settings_were_good |= not self.problems
        if path and not self.settings_were_good:
            self.settings = salvage_settings(path, self.root, self.problems)

    def _read_profiles(self) -> None:
        earlier, self.profiles = self.profiles, {}
        for name, path in find_files(self.root, "profiles", self.problems).items():
            self.profiles[name] = earlier.get(name)
            with collecting(self.problems):
                self.profiles[name], self.profile_sources[name] = load_profile(path, self.root)

    def _read_flow_files(self) -> None:
        unlisted: list[Problem] = []
        paths = find_files(self.root, "flows", unlisted)
        self.problems += unlisted
        if unlisted and not paths:  # a folder that cannot be read is not an empty one
            return
        earlier, self.flow_files = self.flow_files, {}
        for name, path in paths.items():
            file = load_flow_file(path, self.root)
            self.problems += file.problems
            was_good = name in earlier and not earlier[name].problems
            self.flow_files[name] = earlier[name] if file.problems and was_good else file

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for pattern in (".env", "synthmon.[yY]*", "profiles/*", "flows/*"):
            with suppress(OSError):  # a folder that is closed to us
                for path in self.root.glob(pattern):
                    with suppress(OSError):  # an editor is replacing it
                        status = path.stat()
                        stamps[path] = status.st_ctime_ns, status.st_size, status.st_ino
        return stamps
