"""Where a draft comes from and goes: the flow that it starts from, the flow that it is saved as, and its spare copy."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

from monitor.authoring.writing.flow_text import Entry, FlowText
from monitor.authoring.writing.report import Refusal
from monitor.config.errors import ConfigError, Problem
from monitor.config.files import FlowFile, find_files, load_flow_file
from monitor.config.json_schema import FOLDER, modeline
from monitor.config.linking import link_flow
from monitor.config.project import Project, load_around_mistakes
from monitor.domain.options import suggest
from monitor.domain.values import name_of
from monitor.store.files import write_atomically
from monitor.store.home import Home

_COPIES_KEPT = 50
_NAME = re.compile(r"(?:\./)?(?:flows/)?(\w[\w.-]{0,99}?)(?:\.ya?ml)?", re.IGNORECASE)


def load_for(root: Path, profile: str) -> Project:
    """Loads the project, whose flows and other profiles may have mistakes. Raises ConfigError."""
    project, files = load_around_mistakes(root)
    if problems := [problem for problem in files.problems if problem.file.rpartition(".")[0] == f"profiles/{profile}"]:
        raise ConfigError(problems)
    if profile not in project.profiles:
        sites = [name for name, other in project.profiles.items() if other.url]
        fix = suggest(profile, sites) if sites else "run `synthmon init URL` to start a project, or pass --project DIR"
        raise ConfigError([Problem(f"no profile is named `{profile}` in {root}; {fix}")])
    return project


class DraftFile:
    def __init__(self, project: Project, profile: str, flow: str | None) -> None:
        """`flow` names one of the project's flows, or the spare copy of an earlier draft. Raises ConfigError."""
        self._root, self._profile, self._copies = project.root, profile, project.home / "drafts"
        self.copy = self._copies / f"unsaved-{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(2)}.yaml"
        self.name: str | None = None  # of the flow that it was read from, or was last saved as
        self._on_disk: dict[str, bytes] = {}  # by flow: what we read or wrote, and so may replace
        self.entries: list[Entry] = []
        if flow:
            self.start = self._find(name_of(flow), project)
            if self.start.problems:
                raise ConfigError(self.start.problems)
            self.text, self.entries = FlowText.of(self.start)
        else:
            schema = modeline("flow") if (self._root / FOLDER).is_dir() else ""
            name = profile if re.fullmatch(r"[\w.-]+", profile) else "'" + profile.replace("'", "''") + "'"
            self.text = FlowText(f"{schema}profile: {name}\n# schedule: every 5m\nsteps:\n")
            self.start = self._load("draft", f"{self.text.head}  - login\n".encode())
        self._saved = self.text.with_steps(self.entries)

    def is_saved(self, text: str) -> bool:
        return text == self._saved and (self.name is not None or not self.entries)

    def keep_copy(self, text: str) -> bool:
        """Keeps what is unsaved, so that even a killed process loses nothing. Returns whether there is a copy."""
        try:
            if self.is_saved(text):
                self.copy.unlink(missing_ok=True)
                return False
            Home(self._copies.parent).create()
            self._copies.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self.copy, text.encode(), durable=False)
            for old in set(sorted(self._copies.glob("unsaved-*.yaml"))[:-_COPIES_KEPT]) - {self.copy}:
                old.unlink(missing_ok=True)
        except OSError:
            return False
        return True

    def save(self, written_name: str | None, text: str, *, replace: bool) -> Path:
        """Writes the flow if `validate` would accept it. Raises Refusal and ConfigError."""
        if not (written_name := (written_name or "").strip() or self.name):
            raise Refusal("The flow needs a name, such as `checkout`.")
        if not (found := _NAME.fullmatch(written_name)):
            raise Refusal("A flow's name is one word of letters, digits, - and _, such as `new-order`.")
        existing = find_files(self._root, "flows", [])
        # Some file systems take two names that differ in letter case for one.
        name = next(
            (other for other in (found[1], *existing) if other in existing and _same(other, found[1])), found[1]
        )
        path = existing.get(name, self._root / "flows" / f"{name}.yaml")
        shown, project = path.relative_to(self._root), load_for(self._root, self._profile)
        files = project.flow_files | {name: self._load(name, text.encode())}
        link_flow(name, files, project.profiles, self._root, self._profile)
        try:
            if path.is_symlink() and not path.resolve().is_relative_to(self._root):
                raise Refusal(f"{shown} is a link that leads out of the project. Choose another name.")
            if name in existing and not replace and path.read_bytes() != self._on_disk.get(name):
                why = "has been edited meanwhile" if name in self._on_disk else "exists already"
                raise FileTaken(f"{shown} {why}, and was left as it is.")
            path.parent.mkdir(exist_ok=True)
            write_atomically(path.resolve(), text.encode(), path.stat().st_mode & 0o777 if name in existing else 0o644)
        except OSError as error:
            raise Refusal(f"{shown} cannot be written ({error.strerror}).") from None
        self.name, self._on_disk[name], self._saved = name, text.encode(), text
        with suppress(OSError):
            self.copy.unlink(missing_ok=True)
        return path

    def _find(self, name: str, project: Project) -> FlowFile:
        if file := project.flow_files.get(name):
            self.name, self._on_disk[name] = name, file.content
            return file
        if copy := next((path for path in self._copies.glob("*.yaml") if path.stem == name), None):
            self.copy = copy
            return self._load(name, copy.read_bytes())
        fix = suggest(name, project.flow_files, "leave it out to write a new one")
        raise ConfigError([Problem(f"no flow is named `{name}`; {fix}")])

    def _load(self, name: str, content: bytes) -> FlowFile:
        return load_flow_file(self._root / "flows" / f"{name}.yaml", self._root, content)


class FileTaken(Refusal):
    """Each face adds its own way to replace the file."""


def _same(name: str, other: str) -> bool:
    return name.casefold() == other.casefold()
