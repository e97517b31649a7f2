"""Finds a project's files, and loads each on its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from monitor.config.document import Document, Source, parse, read_document
from monitor.config.errors import ConfigError, Problem, SecretUnavailable, collecting
from monitor.config.flow import SHORTEST_INTERVAL, Flow, Schedule
from monitor.config.profile import Profile
from monitor.config.references import SECTIONS, resolve
from monitor.config.settings import Settings
from monitor.config.step_parser import WrittenStep, parse_step
from monitor.domain.options import Null, closest, plain_key
from monitor.steps.heartbeat import Heartbeat

_A_MINUTE = 60


@dataclass(frozen=True)
class FlowFile:
    """A flow before its `use:` steps are followed. What is sound in it is kept, so that it can be checked further."""

    source: Source
    flow: Flow | None  # without its steps; None when `profile` or `for_each` is in doubt
    steps: tuple[WrittenStep, ...]
    cleanup: tuple[WrittenStep, ...]
    problems: tuple[Problem, ...]
    content: bytes = field(default=b"", repr=False)


def is_yaml(path: Path) -> bool:
    """Hidden files belong to editors."""
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")


def find_files(root: Path, folder: str, problems: list[Problem], only: str | None = None) -> dict[str, Path]:
    """Returns the YAML files in a folder of the project, by name."""
    found: dict[str, Path] = {}
    try:
        paths = sorted((root / folder).iterdir(), key=lambda path: path.name)
    except FileNotFoundError:
        return found
    except OSError as error:
        problems.append(Problem(f"cannot be listed ({error.strerror}); make it a readable folder", folder))
        return found
    for path in paths:
        if is_yaml(path) and only in (None, path.stem) and found.setdefault(path.stem, path) != path:
            message = f"has the same name as {found[path.stem].name}; rename or remove one"
            problems.append(Problem(message, path.relative_to(root).as_posix(), 1))
    return found


def find_settings(root: Path, problems: list[Problem]) -> Path | None:
    return find_files(root, ".", problems, only="synthmon").get("synthmon")


def load_settings(document: Document, root: Path) -> Settings:
    """Loads the settings, and resolves the keys outside the sections, which any run needs. Raises ConfigError."""
    try:
        return resolve(parse(Settings, document), root, leave=SECTIONS)
    except SecretUnavailable as error:
        raise ConfigError(document.source.problem(*mistake) for mistake in error.mistakes) from None


def load_profile(document: Document) -> Profile:
    """Raises ConfigError."""
    return parse(Profile, document).model_copy(update={"name": document.source.name})


def load_flow_file(path: Path, root: Path, content: bytes | None = None) -> FlowFile:
    """Loads a flow's file, with any mistakes in its `problems`. `linking.link_flow` makes a Flow of it."""
    try:
        document = read_document(path, root, content)
    except ConfigError as error:
        source = Source(path.relative_to(root).as_posix())
        return FlowFile(source, None, (WrittenStep(None, source, ()),), (), tuple(error.problems))
    problems = list(document.problems)
    data, lists = dict(document.data), {}
    for key, value in document.data.items():
        if (name := plain_key(key)) in ("steps", "cleanup"):
            lists[name], data[key] = _parse_steps(value, document.source, name, problems), []
    flow = _parse_header(replace(document, data=data, problems=()), problems)
    steps = lists.get("steps", (WrittenStep(None, document.source, ()),))
    named = flow.model_copy(update={"name": path.stem}) if flow else None
    problems += _misplaced_heartbeats([*steps[:-1], *lists.get("cleanup", ())])
    if named and isinstance(steps[-1].step, Heartbeat):
        named = _with_schedule_for(steps[-1].step, named)
    return FlowFile(document.source, named, steps, lists.get("cleanup", ()), tuple(problems), document.content)


def _misplaced_heartbeats(entries: list[WrittenStep]) -> Iterator[Problem]:
    """A check has one job's pings, and the wait for the first must not keep other steps from being taken."""
    for entry in entries:
        if isinstance(entry.step, Heartbeat):
            yield entry.problem("a flow watches one job, in the last of its `steps`; move this there, or to a new flow")


def _with_schedule_for(heartbeat: Heartbeat, flow: Flow) -> Flow:
    """A job that is looked at only by hand is not watched. The schedule still counts as not written."""
    if "schedule" in flow.model_fields_set:
        return flow
    schedule = Schedule(interval=max(min(heartbeat.every, _A_MINUTE), SHORTEST_INTERVAL))
    return Flow.model_construct(flow.model_fields_set, **dict(flow) | {"schedule": schedule})


def _parse_header(document: Document, problems: list[Problem]) -> Flow | None:
    with collecting(problems):
        return parse(Flow, document)
    # These two alone decide which names the steps may use.
    keys = {key: value for key, value in document.data.items() if closest(key, ("profile", "for_each"))}
    try:
        return parse(Flow, replace(document, data=keys | {"steps": []}))
    except ConfigError:
        return None


def _parse_steps(data: Any, source: Source, key: str, problems: list[Problem]) -> tuple[WrittenStep, ...]:
    if key == "cleanup" and (isinstance(data, Null) or data == []):
        return ()
    if not isinstance(data, list) or not data:
        problems.append(source.problem((key,), "expected a list of steps; start each with `- `, as in `- login`"))
        return (WrittenStep(None, source, (key,)),)
    steps = []
    for index, entry in enumerate(data):
        try:
            steps.append(parse_step(entry, source, (key, index)))
        except ConfigError as error:
            problems += error.problems
            steps.append(WrittenStep(None, source, (key, index), may_capture="capture" in str(entry).lower()))
    return tuple(steps)
