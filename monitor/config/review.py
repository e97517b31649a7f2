"""Finds what `validate` reports beyond loading: references with no value, files that are not read, and likely slips."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from monitor.config.document import Source
from monitor.config.envfile import cut_values, doubtful_lines
from monitor.config.errors import Problem, SecretUnavailable, in_order
from monitor.config.flow import Flow
from monitor.config.ignored_files import ignored_files
from monitor.config.linking import inline
from monitor.config.project import Project
from monitor.config.references import SECTIONS, resolve, resolve_settings, resolve_site
from monitor.config.settings import NO_OTLP_EXTRA, NO_TEMPORAL_EXTRA, has_sdk
from monitor.config.sources import REFERENCE
from monitor.engine.step import texts_of

_GET_A_MODEL = "set OPENAI_API_KEY, or `model.base_url` in synthmon.yaml"


def unresolved(project: Project) -> list[Problem]:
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
    problems = []
    for source, attempt in attempts:
        try:
            attempt()
        except SecretUnavailable as error:
            problems += [source.problem(*mistake) for mistake in error.mistakes]
    return in_order(problems + _cut_values(project))


def _cut_values(project: Project) -> list[Problem]:
    models = [project.settings, *project.profiles.values(), *(flow.alerts for flow in project.flows.values())]
    written = str([model.model_dump(warnings=False) for model in models])
    with suppress(SecretUnavailable):  # a .env that cannot be read is an error already
        return cut_values(project.root, {found["name"] for found in REFERENCE.finditer(written) if found["name"]})
    return []


def file_warnings(project: Project) -> list[Problem]:
    """What is written and has no effect, or not the one that was meant. It looks up no reference."""
    found = ignored_files(project)
    with suppress(SecretUnavailable):  # a .env that cannot be read is an error already
        found += doubtful_lines(project.root)
    for name, flow in project.flows.items():
        source = project.flow_files[name].source
        if not flow.schedule and ("schedule",) in source.lines and not _says_manual(project.root / source.file):
            fix = "write one such as `every 5m`, or `manual` if that is meant"
            found.append(source.problem(("schedule",), f"this is empty, so the flow runs only by hand; {fix}"))
    return in_order(found)


def _says_manual(file: Path) -> bool:
    """The loaded flow cannot tell that from an empty key."""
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
        yield source.problem(("pilot",), f"needs a model, and none is on; {_GET_A_MODEL}")
    for written in (file.steps, file.cleanup):
        for placed in inline(flow.name, written, project.flow_files):
            step = placed.step
            if not has_model and step and step.needs_model:
                yield placed.problem(f"needs a model, and none is on; {_GET_A_MODEL}")
            if step and any("${" in text.replace("${{", "") for text in texts_of(step)):
                fix = "put the reference in the profile's `vars` or `secrets`, and write {{ name }} here"
                yield placed.problem(f"${{...}} is plain text in a step; {fix}")
