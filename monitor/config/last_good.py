"""A project's files, read one by one, so that a mistake in one stops nothing else."""

import os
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

_Stamp = tuple[int, int, int]  # it changes whenever a file does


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
        self._read_at: dict[str, _Stamp] = {}
        self._parsed: dict[str, FlowFile] = {}  # as the files are, sound or not
        self.reload()

    def edited(self) -> bool:
        return self._stamps() != self._read_at

    def reload(self) -> None:
        before, self._read_at, self.problems = self._read_at, self._stamps(), []
        unchanged = {file for file, stamp in self._read_at.items() if before.get(file) == stamp}
        self._read_settings()
        with collecting(self.problems):
            environment(self.root)
        self._read_profiles()
        self._read_flow_files(unchanged)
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

    def _read_flow_files(self, unchanged: set[str]) -> None:
        unlisted: list[Problem] = []
        paths = find_files(self.root, "flows", unlisted)
        self.problems += unlisted
        if unlisted and not paths:  # a folder that cannot be read is not an empty one
            return
        earlier, parsed, self.flow_files, self._parsed = self.flow_files, self._parsed, {}, {}
        for name, path in paths.items():
            file = parsed.get(name)
            if not file or file.problems or file.source.file not in unchanged:
                file = load_flow_file(path, self.root)
            self._parsed[name] = file
            self.problems += file.problems
            was_good = name in earlier and not earlier[name].problems
            self.flow_files[name] = earlier[name] if file.problems and was_good else file

    def _stamps(self) -> dict[str, _Stamp]:
        """By path from the project's folder."""
        stamps = {}
        for folder in ("", "profiles/", "flows/"):
            with suppress(OSError), os.scandir(self.root / folder) as entries:  # it may be closed to us
                for entry in entries:
                    if folder or entry.name == ".env" or entry.name.lower().startswith("synthmon.y"):
                        try:
                            status = entry.stat()
                        except OSError:  # an editor is replacing it
                            continue
                        stamps[folder + entry.name] = status.st_ctime_ns, status.st_size, status.st_ino
        return stamps
