"""`Session` takes a flow's steps from Python, one at a time, and judges them as a scheduled run does."""

import shutil
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Self

from monitor.config import linking
from monitor.config.document import Document, Source, parse
from monitor.config.errors import ConfigError, Problem, SecretUnavailable
from monitor.config.flow import Flow
from monitor.config.learned import with_shared
from monitor.config.profile import Profile
from monitor.config.project import Check, Project, home_of, load_around_mistakes, load_settings_alone
from monitor.config.references import resolve_settings, resolve_site
from monitor.config.step_parser import VERBS, Beside, WrittenStep, class_of, options_of, parse_step
from monitor.domain import verdict
from monitor.domain.options import Null, Quoted, suggest
from monitor.domain.result import StepResult, new_run_id, new_trace_id
from monitor.domain.script import Scripts
from monitor.domain.text import listed
from monitor.domain.values import name_of
from monitor.domain.verdict import Verdict
from monitor.engine.step import Step
from monitor.runner.job import Job
from monitor.runner.live import Control, LiveAttempt, Taken
from monitor.steps.expect import OPEN_THE_SITE
from monitor.store import database, pings
from monitor.store.home import Home
from monitor.store.scripts import ScriptFolder

__all__ = ["ConfigError", "Control", "Degraded", "Session", "StepFailed", "StepResult"]
__tracebackhide__ = True  # pytest then shows a failure at the caller's line

_FOLDERS_KEPT = 50  # of evidence
_CALLER = Source("")


class StepFailed(AssertionError):
    """A step did not pass. Its verdict is `unhealthy` if the site is at fault, else `blocked` or `inconclusive`."""

    def __init__(self, result: StepResult, evidence: Path) -> None:
        super().__init__(result, evidence)
        self.result, self.evidence = result, evidence
        self.cause, self.verdict = result.cause, result.verdict

    def __str__(self) -> str:
        return f"{self.result.name}: {self.result.description} ({self.cause}; the evidence is in {self.evidence})"


class Degraded(UserWarning):
    """A step passed but was slow or in doubt, or a step of the cleanup was skipped."""


class _Steps:
    """Has a method for each verb in the registry."""

    def step(self, step: str | Mapping[str, Any]) -> Any:
        raise NotImplementedError

    if TYPE_CHECKING:

        def __getattr__(self, verb: str) -> Callable[..., StepResult]: ...


class Cleanup(_Steps):
    """Collects the steps that are taken when the session ends, whatever has happened."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.written: list[WrittenStep] = []

    def step(self, step: str | Mapping[str, Any]) -> None:
        self.written += _parsed(step, self._project)


class Session(_Steps):
    """One browser on one site, for use in a `with` block. It alerts nobody, and adds nothing to the history.

    Name a profile of the project, or give a profile's keys, such as `url`. With `flow`, it starts from what that flow
    has learned, and has its `timeout`, `step_timeout`, `pilot` and `heal`. Raises ConfigError.
    """

    def __init__(
        self,
        profile: str | None = None,
        *,
        project: str | Path = ".",
        flow: str | None = None,
        vars: Mapping[str, object] | None = None,
        timeout: str | float | timedelta | None = None,
        step_timeout: str | float | timedelta | None = None,
        **profile_keys: Any,
    ) -> None:
        if bool(profile) == bool(profile_keys) or (flow and not profile):
            raise TypeError(
                "give the name of a profile, with or without a `flow`, or else `url` and other profile keys"
            )
        root = Path(project).expanduser().resolve()
        given = {"for_each": vars, "timeout": timeout, "step_timeout": step_timeout}
        with _as_mistakes_of_the_caller():
            loaded = _project_with(profile, flow, root) if profile else _project_for(profile_keys, root)
            self._prepare(loaded, _check_for(loaded, profile or "site", flow, given))

    def _prepare(self, project: Project, check: Check) -> None:
        self._project, self._check = project, check
        self._attempt: LiveAttempt | None = None
        self._was_opened = False
        self._one_at_a_time = threading.Lock()
        self._taken: list[WrittenStep] = []
        self.run_id = new_run_id(datetime.now(UTC))
        self.evidence = self._project.home / "api" / self.run_id
        self.cleanup = Cleanup(self._project)
        self.variables: dict[str, str] = {}  # what steps have captured, apart from secrets

    def __enter__(self) -> Self:
        if self._was_opened:  # it would repeat the cleanup, and write over the evidence
            raise RuntimeError("a session is used once; make a new `Session` for each `with` block")
        home = Home(self._project.home)
        home.create()
        self.evidence.parent.mkdir(mode=0o700, exist_ok=True)
        (self.evidence.parent / ".gitignore").write_text("*\n")  # the folder need not be a project's, which has one
        for old in sorted(self.evidence.parent.glob("2*"))[:-_FOLDERS_KEPT]:
            shutil.rmtree(old, ignore_errors=True)
        with _as_mistakes_of_the_caller():
            job = self._job(home)
        with self._as_failure_of("starting the session"):
            self._attempt = self._start(job, home)
        self._was_opened = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        attempt, self._attempt = self._open_attempt(), None
        outcome = attempt.finish(cleanup := steps_of(self.cleanup.written))
        failed = next((result for result in outcome.steps if result.failed_cleanup), None)
        if failed and error:
            error.add_note(f"The cleanup failed too: {StepFailed(failed, self.evidence)}")
        elif failed:
            raise StepFailed(failed, self.evidence)
        elif not error and sum(result.cleanup and result.got_through for result in outcome.steps) < len(cleanup):
            self._require_fit(self.cleanup.written)  # a misspelt variable is one reason
            warnings.warn(f"Some of the cleanup was skipped; see {self.evidence}", Degraded, stacklevel=2)

    def step(self, step: str | Mapping[str, Any]) -> StepResult:
        """Takes a step as YAML has it, such as `{"click": "Billing"}`. Raises StepFailed, or ConfigError."""
        written = _parsed(step, self._project)
        with self._one_at_a_time:
            self._require_fit(written)
            return self._take_all(written)

    def controls(self) -> list[Control]:
        """Lists what can be named on the page, in reading order. It opens the site if no step has."""
        with self._one_at_a_time, self._as_failure_of("listing the controls"):
            if not any(step.needs_browser for step in steps_of(self._taken)):
                self._take([OPEN_THE_SITE])
            return self._open_attempt().controls()

    def _take_all(self, written: list[WrittenStep]) -> StepResult:
        """Takes one step, or those of a `use`, and returns the last result.

        For as long as the steps are the flow's, those to come are known, as they are to a scheduled run.
        """
        while True:
            done, planned = steps_of(self._taken), list(self._check.flow.steps)
            steps = steps_of(written)
            follows_the_flow = done + steps == planned[: len(done) + len(steps)]
            self._taken.append(written[0])
            taken = self._take(planned[len(done) :] if follows_the_flow else steps)
            self._taken += written[1 : 1 + taken.skipped_with_it]
            if not (written := written[1 + taken.skipped_with_it :]):
                return taken.result

    def _take(self, steps: list[Step]) -> Taken:
        with self._as_failure_of(steps[0].name):
            taken = self._open_attempt().take(steps, steps_of(self.cleanup.written))
        result, self.variables = taken.result, taken.variables
        if not result.got_through:
            raise StepFailed(result, self.evidence)
        if result.verdict == Verdict.DEGRADED:
            warnings.warn(f"{result.name}: {result.description}", Degraded, stacklevel=2)
        return taken

    def _require_fit(self, written: list[WrittenStep]) -> None:
        capturing = [entry for entry in self._taken if entry.step and entry.step.sets]
        flow, profile, root = self._check.flow, self._check.profile, self._project.root
        with _as_mistakes_of_the_caller():
            if problems := list(linking.misfits(_CALLER, flow, capturing + written, profile, root)):
                raise ConfigError(problems)

    def _start(self, job: Job, home: Home) -> LiveAttempt:
        return LiveAttempt(job, home)

    def _open_attempt(self) -> LiveAttempt:
        if not self._attempt:
            raise RuntimeError("a session takes steps only inside its `with` block")
        return self._attempt

    @contextmanager
    def _as_failure_of(self, name: str) -> Iterator[None]:
        try:
            yield
        except verdict.StepFailed as failed:
            result = StepResult(name=name, verdict=failed.finding.cause.verdict, **vars(failed.finding))
            raise StepFailed(result, self.evidence) from None

    def _job(self, home: Home) -> Job:
        check, root = self._check, self._project.root
        site = resolve_site(check.profile, root)
        settings = resolve_settings(self._project.settings, root, "model", "browser", needs_model=check.needs_model)
        has_script = check.flow.steps and check.pilot != "model"
        scripts = ScriptFolder(home.scripts, check.name, site.origin).load() if has_script else Scripts()
        with database.opened(home) if check.flow.has_heartbeat else nullcontext() as db:
            record = pings.record_of(db, home, check.name) if db else None
        return Job(
            check=check,
            site=site,
            browser=settings.browser,
            model=settings.model,
            token_allowance=settings.model.max_tokens_per_run,
            scripts=with_shared(scripts, check, site, root) if has_script else scripts,
            root=root,
            run_dir=self.evidence,
            cache=home.cache,
            pings=record,
            run_id=self.run_id,
            attempt=1,
            connectivity=settings.connectivity,
            trace_id=new_trace_id() if site.trace else None,
        )


def _method_for(verb: str) -> Callable[..., Any]:
    model = options_of(verb)

    def method(self: _Steps, value: Any = None, /, **options: Any) -> Any:
        # An option comes first, as in `dns(name=...)`, unless the first argument has given it.
        own = set(model.model_fields if model else ())
        if model and value is not None:
            own -= {model.shorthand}
        beside = {key: options.pop(key, None) for key in Beside.model_fields if key not in own}
        if options := {key: option for key, option in options.items() if option is not None}:
            if not model:
                raise TypeError(f"{verb}() takes one text or dict, and no keywords but {listed(list(beside))}")
            if value is not None and not model.shorthand:
                raise TypeError(f"{verb}() takes its options as keywords or as one dict, but not both")
            if value is not None and model.shorthand in options:
                raise TypeError(f"{verb}() was given `{model.shorthand}` twice: as its first argument, and by name")
            value = options if value is None else {model.shorthand: value, **options}
        beside = {key: given for key, given in beside.items() if given is not None}
        return self.step({verb: Null() if value is None else value, **beside})

    method.__name__, method.__doc__ = verb, class_of(verb).__doc__
    return method


for _verb in VERBS:
    setattr(_Steps, _verb, _method_for(_verb))


def _as_yaml(value: Any) -> Any:
    """Returns what the loader would have read from a file in which every text is quoted."""
    match value:
        case Null():
            return value
        case None:
            return Null("null")
        case str() | PurePath():
            return Quoted(value)
        case bool() | int() | float():
            return str(value).lower()
        case timedelta():
            return str(value.total_seconds())
        case Mapping():
            return {str(key): _as_yaml(item) for key, item in value.items()}
        case list() | tuple():
            return [_as_yaml(item) for item in value]
    raise TypeError(f"a step's values are texts, numbers, lists and dicts, not {type(value).__name__}")


def _parsed(step: str | Mapping[str, Any], project: Project) -> list[WrittenStep]:
    """Returns several steps for a `use`."""
    with _as_mistakes_of_the_caller():
        return inlined((parse_step(_as_yaml(step), _CALLER, ()),), project)


def inlined(written: tuple[WrittenStep, ...], project: Project, flow: str = "") -> list[WrittenStep]:
    """Replaces each `use` by its flow's steps. Raises ConfigError if that flow has a mistake."""
    steps = linking.inline(flow, written, project.flow_files)
    used = {entry.source.file for entry in steps}
    files = [file for file in project.flow_files.values() if file.source.file in used]
    if problems := [problem for file in files for problem in file.problems]:
        raise ConfigError(problems)
    return steps


def steps_of(written: Iterable[WrittenStep]) -> list[Step]:
    return [entry.step for entry in written if entry.step]


def _project_with(profile: str, flow: str | None, root: Path) -> Project:
    """A mistake in another flow or profile does not stop a session."""
    project, files = load_around_mistakes(root)
    if problems := files.problems_of(name_of(flow or ""), profile):
        raise ConfigError(problems)
    return project


def _project_for(profile_keys: dict[str, Any], root: Path) -> Project:
    """Only the settings are read, since the folder need not be a project."""
    profile = parse(Profile, Document(_CALLER, _as_yaml(profile_keys), ())).model_copy(update={"name": "site"})
    settings, _ = load_settings_alone(root)
    return Project.model_construct(
        root=root, home=home_of(root), settings=settings, profiles={"site": profile}, flows={}
    )


def _check_for(project: Project, profile: str, flow_name: str | None, given: dict[str, Any]) -> Check:
    """The caller's keys replace the flow's, and each of its `vars` is a `for_each` with one value."""
    if profile not in project.profiles:
        fix = suggest(profile, project.profiles) if project.profiles else "pass the project's folder as `project`"
        raise ConfigError([Problem(f"no profile is named `{profile}` in {project.root}; {fix}")])
    keys = {key: value for key, value in given.items() if value is not None}
    flow = parse(Flow, Document(_CALLER, _as_yaml(keys | {"profile": profile, "steps": []}), ()))
    if flow_name:
        own = {"for_each": flow.for_each} | {key: getattr(flow, key) for key in keys}
        flow = project.checks([flow_name], profile)[0].flow.model_copy(update=own)
    else:
        flow = flow.model_copy(update={"name": "session"})
    if len(flow.combinations()) > 1:
        raise TypeError("each of `vars` has one value")
    return project.check_of(flow, project.profiles[profile], flow.combinations()[0])


@contextmanager
def _as_mistakes_of_the_caller() -> Iterator[None]:
    """Raises ConfigError. What the caller wrote is in no file, so it has no line."""
    try:
        yield
    except SecretUnavailable as error:
        raise ConfigError([Problem(str(error))]) from None
    except ConfigError as error:
        raise ConfigError(
            problem if problem.file else replace(problem, line=None) for problem in error.problems
        ) from None
