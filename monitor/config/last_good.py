"""Reads a project's files one by one, and keeps each as it last was good, so that a mistake stops nothing else."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, Self

from monitor.config.document import Source, parse, read_document
from monitor.config.envfile import environment
from monitor.config.errors import ConfigError, Problem, SecretUnavailable, collecting, in_order
from monitor.config.files import FlowFile, find_files, find_settings, load_flow_file, load_profile, load_settings
from monitor.config.flow import DEFAULT_PROFILE, Flow
from monitor.config.linking import fits, flows_in, link_again, link_flow
from monitor.config.profile import Profile
from monitor.config.references import SECTIONS
from monitor.config.settings import NO_SERVER, Settings
from monitor.domain.options import plain_key, suggest
from monitor.steps.heartbeat import Heartbeat

_FORMAT = 1
Texts = dict[str, bytes]  # by a file's path without its ending, such as `flows/chat`
_Stamp = tuple[int, int, int]  # it changes whenever a file does
_SETTINGS = "synthmon"


class VersionStore(Protocol):
    """Keeps the good versions between processes, and never raises. `validate` has none, so it loads no database."""

    def load(self) -> bytes | None: ...

    def save(self, value: bytes) -> None: ...


@dataclass
class Versions:
    """A file can be sound by itself, and not fit the others. So each flow also has the files it last linked with."""

    sound: Texts = field(default_factory=dict)
    linked: dict[str, Texts] = field(default_factory=dict)  # by flow: itself, the flows it uses, and its profiles

    def encode(self) -> bytes:
        """Writes each text once, however many flows share it."""
        numbers: dict[bytes, int] = {}

        def numbered(texts: Texts) -> dict[str, int]:
            return {key: numbers.setdefault(text, len(numbers)) for key, text in sorted(texts.items())}

        sound, linked = numbered(self.sound), {name: numbered(self.linked[name]) for name in sorted(self.linked)}
        texts = [text.decode("latin-1") for text in numbers]
        return zlib.compress(json.dumps({"format": _FORMAT, "sound": sound, "linked": linked, "texts": texts}).encode())

    @classmethod
    def decode(cls, value: bytes) -> Self:
        """What is in another format counts as empty."""
        try:
            stored = json.loads(zlib.decompress(value))
            if stored["format"] != _FORMAT:
                return cls()
            texts = [text.encode("latin-1") for text in stored["texts"]]
            return cls(
                sound={key: texts[number] for key, number in stored["sound"].items()},
                linked={name: {key: texts[n] for key, n in files.items()} for name, files in stored["linked"].items()},
            )
        except (zlib.error, ValueError, LookupError, TypeError):
            return cls()


class LastGood:
    """A file that breaks keeps its last good version, and one that is deleted does not. Mistakes are in `problems`.

    With a `store`, the versions that another process saved there count too.
    """

    def __init__(self, root: Path, store: VersionStore | None = None) -> None:
        self.root = root
        self.problems: list[Problem] = []
        self.settings, self.settings_source = Settings.defaults(), Source("synthmon.yaml")
        self.settings_were_good = False  # until they are, `settings` holds what is sound in them
        self.profiles: dict[str, Profile | None] = {}  # None for one that was never good
        self.profile_sources: dict[str, Source] = {}
        self.flow_files: dict[str, FlowFile] = {}  # one that was never good has problems
        self.flows: dict[str, Flow] = {}  # those that fit their profiles and the flows they use, or once did
        self.earlier_profiles: dict[str, dict[str, Profile]] = {}  # by flow: those whose new version does not fit it
        self._read_at: dict[str, _Stamp] = {}
        self._parsed: dict[str, FlowFile] = {}  # as the files are, sound or not
        self._versions = Versions()
        self._store, self._is_saving = store, False
        self._stored: bytes | None = None  # as it was last seen in the store
        self.reload()

    def edited(self) -> bool:
        return self._stamps() != self._read_at

    def reload(self) -> None:
        before, self._read_at, self.problems = self._read_at, self._stamps(), []
        unchanged = {file for file, stamp in self._read_at.items() if before.get(file) == stamp}
        self._before, self._versions, self._has_loaded = self._versions, Versions(), False
        self._settings_are_current, self._current_profiles = False, dict[str, Profile | None]()
        self._read_settings()
        with collecting(self.problems):
            environment(self.root)
        self._read_profiles()
        self._read_flow_files(unchanged)
        self._add_default_profile()
        self._link_flows()
        self.problems = in_order([*self.problems, *self._unknown_services()])
        self.save()

    def start_saving(self) -> None:
        """Stores the good versions, now and at each reload, for a process that runs checks or alerts on them."""
        self._is_saving = True
        self.save()

    def save(self) -> None:
        if self._store and self._is_saving:
            self._store.save(self._versions.encode())
            self._stored = self._store.load()

    def is_left_out(self, name: str) -> bool:
        """Whether a check of this flow cannot run, for want of a good version of some file."""
        if not (file := self.flow_files.get(name)) or (file.flow and not file.flow.enabled and not file.problems):
            return False
        flow = self.flows.get(name)
        usable = set(filter(self.profiles.get, flow.profile)) if flow and self.settings_were_good else set()
        return not file.flow or not usable.issuperset(file.flow.profile)

    def problems_of(self, flow: str, profile: str) -> list[Problem]:
        """Returns the problems that concern one check."""
        own_files = (f"flows/{flow}", f"profiles/{profile}")
        in_files = [problem for problem in self.problems if problem.file.rpartition(".")[0] in own_files]
        return in_order([*in_files, *self._link_problems.get(flow, ())])

    def mistakes_of(self, flow: str) -> list[Problem]:
        """Returns the problems that concern any of a flow's checks."""
        written = self.flow_files[flow].flow
        profiles = written.profile if written and self.problems else ("",)
        return in_order(problem for profile in profiles for problem in self.problems_of(flow, profile))

    def _earlier(self) -> Versions:
        """Returns the versions from before this reload. Those that another process has stored since then win."""
        if self._store and not self._has_loaded:
            self._has_loaded = True
            if (value := self._store.load()) and value != self._stored:
                self._stored, stored = value, Versions.decode(value)
                self._before = Versions(self._before.sound | stored.sound, self._before.linked | stored.linked)
        return self._before

    def _read_settings(self) -> None:
        path = find_settings(self.root, self.problems)
        with collecting(self.problems):
            if not self.problems:
                self._use_settings(path, None if path else b"")
                self._settings_are_current = True
                return
        if (content := self._earlier().sound.get(_SETTINGS)) is not None:
            self._versions.sound[_SETTINGS] = content
            with suppress(ConfigError, SecretUnavailable):  # a variable that it needs may have gone
                self._use_settings(path, content)
        if path and not self.settings_were_good:
            self.settings = _salvage_settings(path, self.root, self.problems)
        elif path and not content:  # there were no settings, and these may say whom to tell of their mistake
            alerts = _salvage_settings(path, self.root, self.problems).alerts
            self.settings = self.settings.model_copy(update={"alerts": alerts})

    def _use_settings(self, path: Path | None, content: bytes | None) -> None:
        """Loads the settings, or raises ConfigError. To have no file is a good version too, with no content."""
        document = read_document(path or self.root / "synthmon.yaml", self.root, content)
        self.settings = load_settings(document, self.root) if document.content else Settings.defaults()
        self.settings_source, self.settings_were_good = document.source, True
        self._versions.sound[_SETTINGS] = document.content

    def _paths_in(self, folder: str) -> dict[str, Path]:
        problems: list[Problem] = []
        paths = find_files(self.root, folder, problems)
        self.problems += problems
        if problems and not paths:  # a folder that cannot be read is not an empty one
            names = _inside(folder, self._earlier().sound)
            return {name: self._path_of(folder, name) for name in sorted(names)}
        return paths

    def _path_of(self, folder: str, name: str) -> Path:
        return self.root / folder / f"{name}.yaml"

    def _read_profiles(self) -> None:
        self.profiles = {}
        for name, path in self._paths_in("profiles").items():
            self.profiles[name] = None
            with collecting(self.problems):
                self._use_profile(path, None)
            self._current_profiles[name] = self.profiles[name]
            if not self.profiles[name] and (content := self._earlier().sound.get(f"profiles/{name}")):
                with suppress(ConfigError):  # this release may refuse what an earlier one took
                    self._use_profile(path, content)

    def _use_profile(self, path: Path, content: bytes | None) -> None:
        document = read_document(path, self.root, content)
        self.profiles[path.stem], self.profile_sources[path.stem] = load_profile(document), document.source
        self._versions.sound[f"profiles/{path.stem}"] = document.content

    def _read_flow_files(self, unchanged: set[str]) -> None:
        parsed, self.flow_files, self._parsed = self._parsed, {}, {}
        for name, path in self._paths_in("flows").items():
            file = parsed.get(name)
            if not file or file.problems or file.source.file not in unchanged:
                file = load_flow_file(path, self.root)
            self._parsed[name] = file
            self.problems += file.problems
            if file.problems and (content := self._earlier().sound.get(f"flows/{name}")):
                earlier = load_flow_file(path, self.root, content)
                file = file if earlier.problems else earlier
            self.flow_files[name] = file
            if not file.problems:
                self._versions.sound[f"flows/{name}"] = file.content

    def _add_default_profile(self) -> None:
        """Gives the flows that name no profile one with nothing in it, unless the project has a file of that name."""
        files = (*self.flow_files.values(), *self._parsed.values())
        is_wanted = any(file.flow and DEFAULT_PROFILE in file.flow.profile for file in files)
        if is_wanted and DEFAULT_PROFILE not in self.profiles:
            self.profiles[DEFAULT_PROFILE] = Profile.model_construct(set(), name=DEFAULT_PROFILE, url="")
            self.profile_sources[DEFAULT_PROFILE] = Source(f"profiles/{DEFAULT_PROFILE}.yaml")
            self._versions.sound[f"profiles/{DEFAULT_PROFILE}"] = b""

    def _link_flows(self) -> None:
        self.flows, self.earlier_profiles = {}, {}
        self._link_problems = {name: list[Problem]() for name in self.flow_files}
        earlier_files = {}
        for name, problems in self._link_problems.items():
            with suppress(ConfigError, SecretUnavailable):
                self.flows[name] = self._link(name, self.flow_files, self.profiles, self.settings_were_good)
            if name not in self.flows:  # an earlier version may be to blame, with a mistake that has been mended
                with collecting(problems):
                    self._link(name, self._parsed, self.profiles | self._current_profiles, self._settings_are_current)
            self.problems += problems
            if name in self.flows and (profiles := list(filter(self.profiles.get, self.flows[name].profile))):
                keys = [f"flows/{used}" for used in flows_in(name, self.flow_files)]
                keys += [f"profiles/{profile}" for profile in profiles]
                self._versions.linked[name] = {key: self._versions.sound[key] for key in keys}
            elif texts := self._earlier().linked.get(name):
                with suppress(ConfigError):
                    earlier_files[name] = self._link_as_before(name, texts)
        self.flow_files |= earlier_files  # only now, so that every flow's mistakes are those of today's files

    def _link(
        self, name: str, files: dict[str, FlowFile], profiles: dict[str, Profile | None], knows_settings: bool
    ) -> Flow:
        flow = link_flow(name, files, profiles, self.root)
        if flow.remote_locations and knows_settings and not self.settings.temporal.address:
            source = files[name].source
            raise ConfigError([source.problem(("locations",), f"other locations need a Temporal server; {NO_SERVER}")])
        used = (files[other].steps for other in flows_in(name, files)[1:])
        if any(isinstance(steps[-1].step, Heartbeat) for steps in used):
            fix = "write the `heartbeat` here, or name that flow under `depends_on`"
            raise ConfigError([files[name].source.problem(("steps",), f"uses a flow that watches a job; {fix}")])
        return flow

    def _link_as_before(self, name: str, texts: Texts) -> FlowFile:
        """Uses the flow as it last linked, with today's version of each profile that fits it. Raises ConfigError."""
        kept = {f"flows/{used}": text for used, text in _inside("flows", texts).items() if used in self.flow_files}
        files = {
            used: load_flow_file(self._path_of("flows", used), self.root, text)
            for used, text in _inside("flows", kept).items()
        }
        if problems := [problem for file in files.values() for problem in file.problems]:
            raise ConfigError(problems)
        flow, earlier = link_again(name, files), {}
        for account, text in _inside("profiles", texts).items():
            if (profile := self.profiles.get(account)) and fits(flow, files, profile, self.root):
                kept[f"profiles/{account}"] = self._versions.sound[f"profiles/{account}"]
            elif profile:
                kept[f"profiles/{account}"] = text
                earlier[account] = load_profile(read_document(self._path_of("profiles", account), self.root, text))
        if not (usable := tuple(account for account in flow.profile if f"profiles/{account}" in kept)):
            raise ConfigError([])
        self.flows[name], self.earlier_profiles[name] = flow.model_copy(update={"profile": usable}), earlier
        self._versions.linked[name] = kept
        return files[name]

    def _unknown_services(self) -> Iterator[Problem]:
        if self.settings_were_good and not self._settings_are_current:  # the file may no longer say this
            return
        for service, flows in self.settings.status_page.services.items():
            for name in (name for name in flows if name not in self.flow_files):
                fix = suggest(name, self.flow_files, f"add flows/{name}.yaml")
                at = ("status_page", "services", service)
                yield self.settings_source.problem(at, f"no flow is named `{name}`; {fix}")

    def _stamps(self) -> dict[str, _Stamp]:
        """Returns each file's stamp, by its path from the project's folder."""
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


def _inside(folder: str, texts: Texts) -> dict[str, bytes]:
    """Returns the texts of the files in a folder, by name."""
    return {key.partition("/")[2]: text for key, text in texts.items() if key.startswith(f"{folder}/")}


def _salvage_settings(path: Path, root: Path, problems: Iterable[Problem]) -> Settings:
    """Keeps the keys of the sections that have none of these problems, so that alerts can still be sent."""
    faulty = {tuple(map(plain_key, problem.key.split(".")[:2])) for problem in problems}
    with suppress(ConfigError):
        document = read_document(path, root)
        sound = {
            name: {key: value for key, value in section.items() if (plain_key(name), plain_key(key)) not in faulty}
            for name, section in document.data.items()
            if plain_key(name) in SECTIONS and isinstance(section, dict)
        }
        return parse(Settings, replace(document, data=sound, problems=()))
    return Settings.defaults()
