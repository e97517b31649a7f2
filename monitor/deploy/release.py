"""Packs one archive with all that the instance needs but secrets: the image's source, the project, and host.sh.

It finds the variables that the instance needs, and refuses what works on this machine but would not work there.
A location's worker gets the `temporal` settings, and nothing else of the project.

The instance builds the image from that source, so there is no registry to trust or pay for. host.sh travels with each
release, because an instance's user data runs only once.
"""

import gzip
import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monitor.config.document import Source, read_document
from monitor.config.envfile import DASHBOARD_PASSWORD, environment
from monitor.config.errors import ConfigError, KeyPath, Problem, SecretUnavailable, in_order
from monitor.config.learned import learned_files, learned_problems
from monitor.config.profile import read_ca
from monitor.config.project import Project, load_settings_alone
from monitor.config.references import MODEL_ON_DEMAND, asks_for_model, resolve, resolve_settings, resolve_site
from monitor.config.review import unresolved, warnings
from monitor.config.settings import NO_SERVER, Alerts
from monitor.config.sources import REFERENCE, file_variable, substitute
from monitor.domain.options import plain_key
from monitor.domain.placeholders import expand, names_in
from monitor.domain.site import as_pem, is_loopback

# The stack gives the container these, whatever they are here.
FROM_STACK = frozenset(
    {"AWS_REGION", "AWS_DEFAULT_REGION", "SNS_TOPIC_ARN", "S3_BUCKET", "S3_PREFIX"}
    | {"SYNTHMON_NAME", "SYNTHMON_CLOUDWATCH"}
)
_MODEL_VARIABLES = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL")
# These take effect though no file names them.
UNNAMED = (*_MODEL_VARIABLES, DASHBOARD_PASSWORD)


@dataclass(frozen=True)
class Reference:
    written: str
    kind: str  # variable, file, ssm or secretsmanager
    target: str
    source: Source
    path: KeyPath

    @property
    def variable(self) -> str | None:
        """This carries the value to the instance. It is None if the instance finds the value for itself."""
        if self.kind == "file":
            return file_variable(self.target)
        return self.target if self.kind == "variable" and self.target not in FROM_STACK else None

    def problem(self, message: str) -> Problem:
        return self.source.problem(self.path, f"{self.written} {message}")


def yaml_files(project: Project) -> list[Path]:
    sources = [project.settings_source, *project.profile_sources.values()]
    sources += [file.source for file in project.flow_files.values()]
    return [path for source in sources if (path := project.root / source.file).is_file()]


def references_in(project: Project) -> Iterator[Reference]:
    flows = {file.source.file for file in project.flow_files.values()}
    for file in yaml_files(project):
        document = read_document(file, project.root)
        for path, text in _texts(document.data, ()):
            # Anywhere else in a flow, ${...} is plain text.
            if document.source.file not in flows or plain_key(str(path[0])) == "alerts":
                for found in REFERENCE.finditer(text):
                    if target := found["name"] or found["where"]:
                        kind = (found["source"] or "variable").lower()
                        yield Reference(found[0], kind, target.strip(), document.source, path)


def variables_for(project: Project) -> dict[str, str]:
    """Returns the variables that a valid project needs on the instance, with their values on this machine."""
    env = environment(project.root)
    has_model = resolve_settings(project.settings, project.root, "model", needs_model=project.needs_model).model.on
    unnamed = (name for name in UNNAMED if has_model or name not in _MODEL_VARIABLES)
    variables = {name: env[name] for name in unnamed if env.get(name, "").strip()}
    for reference in references_in(project):
        is_defaulted = ":-" in reference.written and reference.kind == "variable" and not env.get(reference.target)
        if reference.variable and not is_defaulted:
            with suppress(SecretUnavailable):  # then nothing uses it, as with the key of a model that is off
                variables[reference.variable] = substitute(reference.written, project.root, [])
    # They become the instance's `.env`, where a key would turn the model on for every flow.
    may_have_a_key = project.needs_model or not variables.keys().isdisjoint(_MODEL_VARIABLES)
    if may_have_a_key and not asks_for_model(project.settings, project.root):
        variables[MODEL_ON_DEMAND] = "true"
    return variables


def unwanted_variables(project: Project, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the values that the instance must not keep: a model key that nothing needs, or an outdated mark."""
    if asks_for_model(project.settings, project.root):
        return {MODEL_ON_DEMAND: "true"}
    env = environment(project.root)
    return {name: env[name] for name in _MODEL_VARIABLES if name in env and name not in variables}


def _texts(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, key))


_LARGEST_VALUE = 8192  # bytes, in SSM
_CONTAINERS_OWN = re.compile(r"AWS_\w+|HOME|HOSTNAME|LANG|PATH|SYNTHMON_HOME|SYNTHMON_BROWSER_ARGS")
_IN_THE_BUCKET = "this file is copied to the bucket as it is; write ${NAME}, and use .env"
_OR_WIDEN = "or pass --policy with a managed policy that allows it"


def instance_problems(project: Project, variables: Mapping[str, str]) -> Iterator[Problem]:
    for reference in references_in(project):
        if (name := reference.variable) and (reason := why_unshippable(name, variables.get(name, ""))):
            yield reference.problem(reason)
    for name in UNNAMED:
        if reason := why_unshippable(name, variables.get(name, "")):
            yield Problem(f"{name} {reason}")
    browser = resolve_settings(project.settings, project.root, "browser").browser
    for key, wrong in {"headless": not browser.headless, "binary": browser.binary, "driver": browser.driver}.items():
        if wrong and not browser.remote_url:
            yield project.settings_source.problem(
                ("browser", key), "the instance has its own Chromium, and no screen; remove this key"
            )
    heartbeat = project.settings.heartbeat
    for key, fine in {"name": ("${SYNTHMON_NAME}",), "cloudwatch": (True, "${SYNTHMON_CLOUDWATCH}")}.items():
        if key in heartbeat.model_fields_set and getattr(heartbeat, key) not in fine:
            yield project.settings_source.problem(
                ("heartbeat", key), "the stack's alarm would never get the heartbeat; remove this key"
            )


def out_of_reach(project: Project, folder: str, topic: str, evidence: str) -> Iterator[Problem]:
    """Finds what lies outside the role's SSM folder, topic and s3:// folder. The last two may not exist yet."""
    for reference in references_in(project):
        name = re.sub(r"^arn:[\w-]+:ssm:[\w-]+:\d+:parameter", "", reference.target)
        if reference.kind == "secretsmanager" or (reference.kind == "ssm" and not name.startswith(f"{folder}/")):
            fix = f"write ${{NAME}} or ${{ssm:{folder}/NAME}} instead, {_OR_WIDEN}"
            yield reference.problem(f"is not allowed by the instance's role; {fix}")
    for source, written in _alert_blocks(project):
        alerts = resolve(written, project.root, ("alerts",))
        reached = {
            "sns_topic_arn": alerts.sns_topic_arn == topic,
            "s3_uri": bool(evidence) and f"{alerts.s3_uri}/".startswith(f"{evidence}/"),
        }
        for key in reached:
            text = getattr(written, key)
            if text and not reached[key] and not any(found["name"] in FROM_STACK for found in REFERENCE.finditer(text)):
                fix = f"remove this key to use the stack's own, {_OR_WIDEN}"
                yield source.problem(("alerts", key), f"is not allowed by the instance's role; {fix}")


def instance_warnings(project: Project) -> Iterator[Problem]:
    if not any(flow.schedule and flow.enabled for flow in project.flows.values()):
        yield Problem("no flow is on a schedule, so the instance will run nothing; add `schedule: every 5m` to one")
    for name, profile in project.profiles.items():
        source = project.profile_sources[name]
        if is_loopback(resolve_site(profile, project.root).url):
            yield source.problem(("url",), "on the instance, this address is the container itself")
        secrets = {key: getattr(profile, key) for key in ("password", "totp_secret", "passkey")}
        secrets["proxy"] = profile.proxy if "@" in (profile.proxy or "") else None
        secrets["mailbox"] = profile.mailbox and profile.mailbox.password
        for key, value in secrets.items():
            if value and "${" not in value:
                yield source.problem((key,), _IN_THE_BUCKET)
    temporal = project.settings.temporal
    for key in ("encryption_key", "api_key", "client_key"):
        if (value := getattr(temporal, key)) and "${" not in value:
            yield project.settings_source.problem(("temporal", key), _IN_THE_BUCKET)
    model = resolve_settings(project.settings, project.root, "model", needs_model=project.needs_model).model
    if model.on and is_loopback(model.base_url or ""):
        yield Problem("on the instance, the model's address is the container itself; check `model.base_url`")


def why_unshippable(name: str, value: str) -> str | None:
    if _CONTAINERS_OWN.fullmatch(name) or not name.isascii():
        return "cannot have this name on the instance; give the variable another"
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        return "is not UTF-8 text, which is all that SSM holds; change the value"
    if size > _LARGEST_VALUE or re.search(r"\{\{.*\}\}", value, re.DOTALL):
        return "cannot go in SSM, which takes 8 KB at most and no {{ }}; keep it in Secrets Manager, and pass --policy"
    return None


def _alert_blocks(project: Project) -> Iterator[tuple[Source, Alerts]]:
    yield project.settings_source, project.settings.alerts
    yield from ((project.profile_sources[name], profile.alerts) for name, profile in project.profiles.items())
    yield from ((project.flow_files[name].source, flow.alerts) for name, flow in project.flows.items())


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


def release_of(project_files: dict[str, bytes], location: str | None = None) -> Release:
    """Packs these files with the image's source, so that the same files give the same bytes.

    With a `location`, host.sh runs that location's worker.
    """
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
    if problems := in_order([*unresolved(project), *learned_problems(project)]):
        raise ConfigError(problems)
    variables = variables_for(project)
    if problems := list(instance_problems(project, variables)):
        raise ConfigError(problems)
    doubtful = in_order([*warnings(project), *instance_warnings(project)])
    files = [*yaml_files(project), *learned_files(project)]
    paths = {path.relative_to(project.root).as_posix(): path for path in files} | _uploads(project)
    release = release_of({name: path.read_bytes() for name, path in paths.items()} | _authorities(project))
    return Shipment(release, variables, doubtful, unwanted_variables(project, variables))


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
