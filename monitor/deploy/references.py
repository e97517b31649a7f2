"""The references in a project's files, and the variables that the instance needs for them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monitor.config.document import Source, plain_key, read_document
from monitor.config.envfile import environment
from monitor.config.errors import KeyPath, Problem, SecretUnavailable
from monitor.config.project import Project
from monitor.config.references import MODEL_ON_DEMAND, asks_for_model, resolve_settings
from monitor.config.sources import REFERENCE, file_variable, substitute

# The stack gives the container these, whatever they are here.
FROM_STACK = frozenset(
    {"AWS_REGION", "AWS_DEFAULT_REGION", "SNS_TOPIC_ARN", "S3_BUCKET", "S3_PREFIX"}
    | {"SYNTHMON_NAME", "SYNTHMON_CLOUDWATCH"}
)
_MODEL_VARIABLES = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL")
# These take effect though no file names them.
UNNAMED = (*_MODEL_VARIABLES, "SYNTHMON_DASHBOARD_PASSWORD")


@dataclass(frozen=True)
class Reference:
    written: str
    kind: str  # variable, file, ssm or secretsmanager
    target: str
    source: Source
    path: KeyPath

    @property
    def variable(self) -> str | None:
        """What carries its value to the instance. None if the instance finds that for itself."""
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
    """By name, with their values on this machine. For a project that is valid."""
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


def unasked_for(project: Project, variables: Mapping[str, str]) -> dict[str, str]:
    """The values that the instance must not keep: this machine's key if nothing needs it, or an outdated mark."""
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
