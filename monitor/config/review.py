"""Finds what `validate` reports beyond loading: references with no value, likely slips, and files that are not read."""

# Path's own tests raise on a file that is closed to us, and os.path's do not.
# ruff: noqa: PTH112, PTH113

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

from monitor.config.document import Source
from monitor.config.envfile import cut_values, doubtful_lines
from monitor.config.errors import Problem, SecretUnavailable, in_order
from monitor.config.files import find_settings, is_yaml
from monitor.config.flow import Flow
from monitor.config.linking import inline
from monitor.config.project import Project
from monitor.config.references import SECTIONS, resolve, resolve_settings, resolve_site
from monitor.config.settings import NO_OTLP_EXTRA, NO_TEMPORAL_EXTRA, has_sdk
from monitor.config.sources import REFERENCE
from monitor.domain.placeholders import expand
from monitor.domain.text import in_words
from monitor.engine.step import texts_of

_NEEDS_A_MODEL = "needs a model, and none is on; set OPENAI_API_KEY, or `model.base_url` in synthmon.yaml"


def unresolved(project: Project, unset: list[Problem] | None = None) -> list[Problem]:
    """Finds the mistakes that loading leaves. Given a list, it puts the references that have no value there instead."""
    root = project.root
    settings = partial(resolve_settings, project.settings, root, needs_model=project.needs_model)
    attempts: list[tuple[Source, Callable[[], object]]] = [
        (project.settings_source, partial(settings, section)) for section in SECTIONS
    ]
    for name, profile in project.profiles.items():
        attempts.append((project.profile_sources[name], partial(resolve_site, profile, root)))
        attempts.append((project.profile_sources[name], partial(resolve, profile.alerts, root, ("alerts",))))
    for name, flow in project.flows.items():
        attempts.append((project.flow_files[name].source, partial(resolve, flow.alerts, root, ("alerts",))))
    problems: list[Problem] = []
    unset = problems if unset is None else unset
    for source, attempt in attempts:
        try:
            attempt()
        except SecretUnavailable as error:
            for path, message in error.mistakes:
                (unset if path in error.unset else problems).append(source.problem(path, message))
    return in_order(problems + _cut_values(project) + _waits_past_the_end(project))


def _cut_values(project: Project) -> list[Problem]:
    models = [project.settings, *project.profiles.values(), *(flow.alerts for flow in project.flows.values())]
    written = str([model.model_dump(warnings=False) for model in models])
    with suppress(SecretUnavailable):  # a .env that cannot be read is an error already
        return cut_values(project.root, {found["name"] for found in REFERENCE.finditer(written) if found["name"]})
    return []


def _waits_past_the_end(project: Project) -> list[Problem]:
    """Finds a wait that the flow's end would cut short. The flow still runs, as it is right about a quick site."""
    found = []
    for flow in project.flows.values():
        file = project.flow_files[flow.name]
        ends = (
            f"is longer than the {in_words(flow.timeout)} that flow `{flow.name}` may take; raise the flow's `timeout`"
        )
        if "step_timeout" in flow.model_fields_set and flow.step_timeout > flow.timeout:
            found.append(file.source.problem(("step_timeout",), f"this {ends}"))
        parts = (inline(flow.name, steps, project.flow_files) for steps in (file.steps, file.cleanup))
        for entry in chain.from_iterable(parts):
            limits = entry.step.time_limits if entry.step else {}
            found += [entry.problem(f"its `{key}` {ends}") for key, limit in limits.items() if limit > flow.timeout]
    return found


def file_warnings(project: Project) -> list[Problem]:
    """Finds what is written and has no effect, or not the one that was meant. It looks up no reference."""
    found = _ignored_files(project)
    with suppress(SecretUnavailable):  # a .env that cannot be read is an error already
        found += doubtful_lines(project.root)
    for name, flow in project.flows.items():
        source = project.flow_files[name].source
        if not flow.schedule and ("schedule",) in source.lines and not _says_manual(project.root / source.file):
            fix = "write one such as `every 5m`, or `manual` if that is meant"
            found.append(source.problem(("schedule",), f"this is empty, so the flow runs only by hand; {fix}"))
    return in_order(found)


def _says_manual(file: Path) -> bool:
    """Reads the file's text, since a loaded flow cannot tell `schedule: manual` from an empty key."""
    with suppress(OSError):
        return bool(re.search(rb"(?im)^\s*schedule\W+(manual|none)\b", file.read_bytes()))
    return False


def warnings(project: Project) -> list[Problem]:
    has_model = True  # one whose key cannot be resolved is an error already
    with suppress(SecretUnavailable):
        has_model = resolve_settings(project.settings, project.root, "model", needs_model=project.needs_model).model.on
    errors = _cut_values(project)
    found = [warning for warning in file_warnings(project) if warning not in errors]
    if project.settings.otlp.endpoint and not find_spec("opentelemetry"):
        found.append(project.settings_source.problem(("otlp",), NO_OTLP_EXTRA))
    if project.settings.temporal.address and not has_sdk():
        found.append(project.settings_source.problem(("temporal",), NO_TEMPORAL_EXTRA))
    for flow in project.flows.values():
        found += _flow_warnings(project, flow, has_model)
    return in_order(found)


def _flow_warnings(project: Project, flow: Flow, has_model: bool) -> Iterator[Problem]:
    file = project.flow_files[flow.name]
    if not has_model and (flow.pilot or project.settings.pilot) == "model":
        source = file.source if flow.pilot else project.settings_source
        yield source.problem(("pilot",), _NEEDS_A_MODEL)
    for steps in (file.steps, file.cleanup):
        for entry in inline(flow.name, steps, project.flow_files):
            step = entry.step
            if not has_model and step and step.needs_model:
                yield entry.problem(_NEEDS_A_MODEL)
            if step and step.optional and not step.can_be_skipped:
                yield entry.problem("this looks for nothing on the page, so `optional` never skips it; remove that")
            if step and any("${" in text.replace("${{", "") for text in texts_of(step)):
                fix = "put the reference in the profile's `vars` or `secrets`, and write {{ name }} here"
                yield entry.problem(f"${{...}} is plain text in a step; {fix}")


_MOST_FILES = 10_000  # of one folder, with those below it
_BYTES_READ = 65_536
_ALIKE = 0.85  # a slip of one letter in "synthmon"
# Words in a name that mark a backup, a sample, a file that is switched off, or prose.
_SET_ASIDE = re.compile(
    r"~$|^#|^readme|\.(md|rst)$"
    r"|[._-](bak|backup|old|orig|rej|save|sw[op]|te?mp|disabled|off|example|sample|dist|template|tmpl|j2)[\d._-]*$"
)
_YAML_IN_NAME = re.compile(r"\.ya?ml(\W|$)")
_CONFIG_ENDING = re.compile(r"\.([yaml]{3,4}|json|toml|ini|conf|cfg|txt)$")
_MISNAMED_ENV = re.compile(r"[._]?env(\.txt|\.rtf|\.env)?")
_OTHER_ENV = re.compile(r"\.env[. _-].+|.+\.env")
_KEYS = {"flows": ("profile", "steps"), "profiles": ("url",)}  # what every file of that folder has


def _ignored_files(project: Project) -> list[Problem]:
    """Finds the files that look meant for synthmon, and that it does not read because of their name or place."""
    root, uploads = project.root, _uploads(project)
    found = [*_in_root(root), *_in_folder(root, "flows"), *_in_folder(root, "profiles")]
    return [
        Problem(f"this is ignored; {fix}", _shown(path.relative_to(root).as_posix()))
        for path, fix in found
        if os.path.realpath(path) not in uploads
    ]


def _in_folder(root: Path, folder: str) -> Iterator[tuple[Path, str]]:
    for path in islice(_files_under(root / folder), _MOST_FILES):
        name, nested = _plain(path), path.parent != root / folder
        if name == ".env":
            yield path, f"move it beside {folder}/, to the project's folder"
        elif name.startswith(".") or _SET_ASIDE.search(name):
            continue
        elif is_yaml(path):
            if nested:
                yield path, f"folders inside {folder}/ are not read, so move it to {folder}/ itself"
        elif _YAML_IN_NAME.search(name) or _has_keys(path, *_KEYS[folder]):
            yield path, "end its name with .yaml" + (f", and move it to {folder}/ itself" if nested else "")


def _in_root(root: Path) -> Iterator[tuple[Path, str]]:
    settings = find_settings(root, [])
    for path in _listing(root):
        name = _plain(path)
        if path == settings or _SET_ASIDE.search(name):
            continue
        if os.path.isdir(path):
            folder = f"{name.removesuffix('s')}s"
            if folder in _KEYS and not _same(path, root / folder) and any(map(is_yaml, _listing(path))):
                yield path, f"move its files to {folder}/"
        elif _same(path, root / ".env"):
            continue
        elif path.name == ".env":
            yield path, "it is a link to a file that is gone"
        elif _MISNAMED_ENV.fullmatch(name) or (_OTHER_ENV.fullmatch(name) and not os.path.isfile(root / ".env")):
            yield path, "variables are read only from the file named .env"
        elif _looks_like_settings(name, alone=not settings):
            yield path, "settings are read only from the file named synthmon.yaml"
        elif _YAML_IN_NAME.search(name) and _has_keys(path, "profile", "steps"):
            yield path, "if it is a flow, move it to flows/"
        elif _YAML_IN_NAME.search(name) and _has_keys(path, "url", "password"):
            yield path, "if it is a profile, move it to profiles/"


def _looks_like_settings(name: str, alone: bool) -> bool:
    """Beside real settings, a name such as synthmon.staging.yaml is taken to be deliberate."""
    if re.match(r"\.?synthmon\.ya?ml(\.|$)", name):
        return True
    first_word = re.split(r"[. ]", name.lstrip("."))[0]
    return alone and bool(_CONFIG_ENDING.search(name) and get_close_matches(first_word, ["synthmon"], cutoff=_ALIKE))


def _has_keys(path: Path, *keys: str) -> bool:
    """Whether a file has these keys, at its top level as YAML or anywhere as JSON."""
    if not os.path.isfile(path):  # a pipe would never answer
        return False
    try:
        with path.open("rb") as stream:
            text = stream.read(_BYTES_READ).decode("ascii", "ignore").replace("\0", "")  # UTF-16 too, and no BOM
    except OSError:
        return False
    return all(re.search(rf'(?im)(^{key}s?|"{key}s?") *:', text) for key in keys)


def _uploads(project: Project) -> set[str]:
    written = {
        expand(path, project.profiles[profile].vars | values)
        for flow in project.flows.values()
        for path in flow.upload_paths
        for profile in flow.profile
        for values in flow.combinations()
    }
    return {os.path.realpath(project.root / path) for path in written if "\0" not in path}


def _files_under(folder: Path) -> Iterator[Path]:
    seen = {os.path.realpath(folder.parent)}
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back up
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files))


def _listing(folder: Path) -> list[Path]:
    try:
        return list(islice(folder.iterdir(), _MOST_FILES))
    except OSError:
        return []


def _same(path: Path, other: Path) -> bool:
    """On some disks, names that differ in letter case are one file."""
    try:
        return path.samefile(other)
    except OSError:
        return False


def _plain(path: Path) -> str:
    return path.name.strip().lower()


def _shown(name: str) -> str:
    return name if name.isprintable() and name == name.strip() else ascii(name)
