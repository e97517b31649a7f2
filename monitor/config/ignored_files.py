"""Files that look meant for synthmon, and that it does not read because of their name or their place."""

# Path's own tests raise on a file that is closed to us, and os.path's do not.
# ruff: noqa: PTH112, PTH113

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from monitor.config.errors import Problem
from monitor.config.files import find_files, is_yaml
from monitor.config.project import Project
from monitor.domain.placeholders import expand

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


def ignored_files(project: Project) -> list[Problem]:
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
    settings = find_files(root, ".", [], only="synthmon").get("synthmon")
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
    """At its top level as YAML, or anywhere as JSON."""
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


def _same(one: Path, other: Path) -> bool:
    """On some disks, names that differ in letter case are one file."""
    try:
        return one.samefile(other)
    except OSError:
        return False


def _plain(path: Path) -> str:
    return path.name.strip().lower()


def _shown(name: str) -> str:
    return name if name.isprintable() and name == name.strip() else ascii(name)
