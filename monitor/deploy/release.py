"""Packs one archive with all that the instance needs but secrets: the image's source, the project, and host.sh.

A location's worker gets the `temporal` settings, and nothing else of the project.
"""

import gzip
import hashlib
import io
import json
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from monitor.config.errors import ConfigError, Problem, in_order
from monitor.config.profile import read_ca
from monitor.config.project import Project, load_settings_alone
from monitor.config.references import resolve, resolve_settings
from monitor.config.review import unresolved, warnings
from monitor.config.settings import NO_SERVER
from monitor.deploy.review import (
    instance_problems,
    instance_warnings,
    references_in,
    unwanted_variables,
    variables_for,
    why_unshippable,
    yaml_files,
)
from monitor.domain.placeholders import expand, names_in
from monitor.domain.site import as_pem, is_loopback

# In a checkout these are links to the repository's own files. A wheel holds copies.
_ASSETS = Path(__file__).with_name("assets")
TEMPLATE = _ASSETS / "synthmon.yaml"
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Release:
    archive: bytes = field(repr=False)
    project_files: tuple[str, ...]

    @property
    def id(self) -> str:
        return hashlib.sha256(self.archive).hexdigest()[:12]


def build_release(project: Project) -> Release:
    """Packs a project, so that the same files give the same bytes. Raises ConfigError."""
    paths = {path.relative_to(project.root).as_posix(): path for path in yaml_files(project)} | _uploads(project)
    return release_of({name: path.read_bytes() for name, path in paths.items()} | _authorities(project))


def release_of(project_files: dict[str, bytes], location: str | None = None) -> Release:
    """Packs these files with the image's source. With a `location`, host.sh runs that location's worker."""
    source = _image_source()
    files = {
        "host.sh": (_ASSETS / "host.sh").read_bytes(),
        # The instance builds an image only when this changes.
        "image-tag": hashlib.sha256(_tar(source)).hexdigest()[:12].encode(),
        **({"location": location.encode()} if location else {}),
        **{f"source/{name}": content for name, content in source.items()},
        **{f"project/{name}": content for name, content in project_files.items()},
    }
    return Release(gzip.compress(_tar(files), compresslevel=3, mtime=0), tuple(sorted(project_files)))


def _image_source() -> dict[str, bytes]:
    """Returns the files of the running synthmon itself, laid out as in its repository."""
    paths = {name: _ASSETS / name for name in ("Dockerfile", "pyproject.toml", "constraints.txt")}
    for path in _PACKAGE.rglob("*"):
        inner = path.relative_to(_PACKAGE.parent)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in inner.parts):
            paths[inner.as_posix()] = path
    return {name: path.read_bytes() for name, path in paths.items()}


def _authorities(project: Project) -> dict[str, bytes]:
    """Returns each `ca` file with only its certificates, since some hold a private key too."""
    files = {}
    for name, profile in project.profiles.items():
        path = profile.ca and resolve(profile, project.root, leave=type(profile).model_fields.keys() - {"url", "ca"}).ca
        if path and "-----BEGIN" not in path:
            if Path(path).is_absolute() or os.path.normpath(path).startswith(("..", "~")):
                reason = "would not be on the instance; put it in the project's folder, and give its path from there"
                raise ConfigError([project.profile_sources[name].problem(("ca",), f"{path} {reason}")])
            files[os.path.normpath(path)] = as_pem(read_ca(path, project.root)).encode()
    return files


def _uploads(project: Project) -> dict[str, Path]:
    root = project.root
    secret = {(root / Path(ref.target).expanduser()).resolve() for ref in references_in(project) if ref.kind == "file"}
    secret.add((root / ".env").resolve())
    files, problems = {}, []
    for file, written in _upload_paths(project):
        name = os.path.normpath(written)
        if names_in(name) or not (root / name).is_file():
            reason = "is not a file that can be shipped; name one that exists, with no secret or run_id in its path"
        elif not Path(os.path.normpath(root / name)).is_relative_to(root) or Path(name).is_absolute():
            reason = "would not be on the instance; put it in the project's folder, and give its path from there"
        elif (root / name).resolve() in secret:
            reason = "holds secrets, which are never put in a release; upload another file"
        else:
            files[name] = root / name
            continue
        problems.append(Problem(f"{written} {reason}", file, key="upload"))
    if problems:
        raise ConfigError(problems)
    return files


def _upload_paths(project: Project) -> Iterator[tuple[str, str]]:
    """Yields each path that a flow uploads, after the name of that flow's file."""
    for check in project.checks():
        if paths := check.flow.upload_paths:
            others = type(check.profile).model_fields.keys() - {"url", "vars"}
            values = resolve(check.profile, project.root, leave=others).vars | check.vars
            file = project.flow_files[check.flow.name].source.file
            yield from ((file, expand(path, values)) for path in paths)


def _tar(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755 if name == "host.sh" else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


@dataclass(frozen=True)
class Shipment:
    release: Release
    variables: dict[str, str] = field(repr=False)
    warnings: list[Problem]
    unwanted: dict[str, str] = field(default_factory=dict, repr=False)  # values that must not stay on the instance


def pack(project: Project) -> Shipment:
    """Packs a project. Raises ConfigError with all that `validate` would refuse, or else that the instance would."""
    if problems := unresolved(project):
        raise ConfigError(problems)
    variables = variables_for(project)
    if problems := list(instance_problems(project, variables)):
        raise ConfigError(problems)
    doubtful = in_order([*warnings(project), *instance_warnings(project)])
    return Shipment(build_release(project), variables, doubtful, unwanted_variables(project, variables))


_THROUGH_SSM = ("encryption_key", "api_key", "ca", "client_cert", "client_key")  # so they are never on its disk


def pack_worker(root: Path, location: str) -> Shipment:
    """Packs a worker. References are resolved here, since its region may not have them. Raises ConfigError."""
    settings, source = load_settings_alone(root)
    temporal = resolve_settings(settings, root, "temporal").temporal
    if not temporal.address:
        raise ConfigError([Problem(f"a worker needs a Temporal server; {NO_SERVER}")])
    written = {"address": temporal.address, "namespace": temporal.namespace, "tls": temporal.uses_tls}
    variables = {}
    for key in (key for key in _THROUGH_SSM if getattr(temporal, key)):
        name, value = f"TEMPORAL_{key.upper()}", getattr(temporal, key)
        if reason := why_unshippable(name, value):
            raise ConfigError([source.problem(("temporal", key), reason)])
        written[key], variables[name] = f"${{{name}}}", value
    own = {"synthmon.yaml": json.dumps({"temporal": written, "workers": settings.workers}, indent=2).encode()}
    warnings = []
    if is_loopback(f"//{temporal.address}"):
        warnings.append(source.problem(("temporal", "address"), "on the instance, this is the container itself"))
    return Shipment(release_of(own, location), variables, warnings)
