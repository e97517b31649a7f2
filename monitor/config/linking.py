"""Joining a flow to the flows it uses and the profiles it names, and what can be checked only then."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from os.path import isfile
from pathlib import Path
from typing import Any

from monitor.config.errors import ConfigError, Problem, suggest
from monitor.config.files import FlowFile
from monitor.config.flow import Flow
from monitor.config.inlining import inline
from monitor.config.profile import Profile
from monitor.config.step_parser import Placed
from monitor.config.values import SECRET_NAMES
from monitor.domain.placeholders import expand, names_in, placeholder
from monitor.domain.steps import Chat, Do, Expect, Goto, Judge, Login, Step, Upload

# Wider than a real placeholder, so that `{{ vars.plan }}` is reported and not typed as it stands.
_MEANT_AS_PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w-]*(?:[. ][\w-]+)*)\s*\}\}")


def link_flow(
    name: str, files: Mapping[str, FlowFile], profiles: Mapping[str, Profile | None], root: Path, only: str = ""
) -> Flow:
    """The flow, ready to run with its own profiles or with `only`. Raises ConfigError.

    A profile that is None has mistakes of its own, which are reported with its file.
    """
    file = files[name]
    problems = list(file.problems)
    parts: list[list[Placed]] = []
    for written in (file.steps, file.cleanup):
        try:
            parts.append(inline(name, written, files))
        except ConfigError as error:
            problems += error.problems
            parts.append([Placed(None, file.source, ())])
    steps, cleanup = parts
    problems += _unproven(steps)
    if file.flow:
        for wanted in [only] if only else file.flow.profile:
            if wanted not in profiles:
                fix = suggest(wanted, profiles, f"add profiles/{wanted}.yaml")
                problems.append(file.source.problem(("profile",), f"no profile is named `{wanted}`; {fix}"))
            elif profile := profiles[wanted]:
                problems += _misfits(file, file.flow, steps + cleanup, profile, root)
    # A flow is no sounder than the flows it uses.
    used = {placed.source.file for placed in steps + cleanup}
    problems += [problem for other in files.values() if other.source.file in used for problem in other.problems]
    if problems or not file.flow:
        raise ConfigError(problems)
    lists = {"steps": tuple(one.step for one in steps), "cleanup": tuple(one.step for one in cleanup)}
    return file.flow.model_copy(update=lists)


def texts_of(step: Step) -> Iterator[str]:
    def walk(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple) or is_dataclass(value):
            for item in value if isinstance(value, tuple) else vars(value).values():
                yield from walk(item)

    return walk(step)


def _unproven(steps: list[Placed]) -> Iterator[Problem]:
    for placed in reversed(steps):
        if placed.step is None or isinstance(placed.step, Expect | Judge | Chat):
            return
        if isinstance(placed.step, Do):
            yield placed.problem("nothing checks that this worked; add an `expect`, `judge` or `chat` after it")


def _misfits(file: FlowFile, flow: Flow, steps: list[Placed], profile: Profile, root: Path) -> Iterator[Problem]:
    for name in flow.for_each.keys() & profile.secret_names:
        yield file.source.problem(("for_each", name), f"profile `{profile.name}` has a secret of this name; rename one")
    known = sorted({*flow.for_each, *profile.vars, *profile.secret_names, "run_id"})
    for placed in steps:
        if (step := placed.step) is None:
            continue
        used = {name for text in texts_of(step) for name in _MEANT_AS_PLACEHOLDER.findall(text)}
        for name in sorted(used.difference(known)):
            key = "totp_secret" if name == "totp" else name
            fix = suggest(name, known, "add it to the profile's `vars` or `secrets`, or to `for_each`")
            fix = f"add `{key}` to the profile" if name in SECRET_NAMES else fix
            yield placed.problem(f"{placeholder(name)} has no value in {flow.name}/{profile.name}; {fix}")
        if isinstance(step, Goto):
            for name in sorted(names_in(step.path) & profile.secret_names):
                yield placed.problem(f"{placeholder(name)} is a secret, which never goes in a URL; use a plain var")
        if isinstance(step, Login) and not (profile.username or profile.password):
            yield placed.problem(f"profile `{profile.name}` has no account; add `username` and `password` to it")
        if isinstance(step, Upload):
            yield from map(placed.problem, _missing_files(step, flow, profile, root))


def _missing_files(step: Upload, flow: Flow, profile: Profile, root: Path) -> Iterator[str]:
    plain = {name: value for name, value in profile.vars.items() if "${" not in value}
    paths = {expand(path, plain | values) for _, path in step.fields for values in flow.combinations()}
    for path in sorted(paths):
        # Path.is_file raises on a name that is too long or a folder that is closed to us.
        if not names_in(path) and not isfile(root / path):  # noqa: PTH113
            yield f"there is no file {path}; give its path from the project's folder"
