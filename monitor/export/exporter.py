"""Exporting a flow: learn it if need be, render the file, and try it until it passes or cannot be repaired."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor.config.project import Check, Project
from monitor.config.references import resolve_settings, resolve_site
from monitor.domain import awake
from monitor.domain.result import Result
from monitor.domain.vault import Vault
from monitor.domain.verdict import StepFailed
from monitor.export.code import inline
from monitor.export.locators import LocatedControl
from monitor.export.pytest_run import PytestResult, browser_variables, run_pytest
from monitor.export.render import ExportSpec, RenderedFile, render
from monitor.export.repair import RepairCandidates, candidates_from
from monitor.export.runtime.locator import Locator
from monitor.export.statements import ExportedTest, NotExportable, NotLearned
from monitor.export.translate import translate
from monitor.export.variables import variables_of
from monitor.store.accounts import Account
from monitor.store.files import locked
from monitor.store.home import Home
from monitor.store.scripts import ScriptFolder

_MAX_ATTEMPTS = 3
_START_UP = 60  # seconds for pytest and a browser, beyond the flow's own time
_MODEL_TRIES = 3  # timeouts' worth of time, for one choice


class LearningFailed(Exception):
    def __init__(self, result: Result) -> None:
        super().__init__(result.health_description)
        self.result = result


class GaveUp(Exception):
    """With pytest's last output."""


class Exporter:
    """For the checks of one flow with one profile. Raises SecretUnavailable."""

    def __init__(self, project: Project, checks: list[Check], tell: Callable[[str], None]) -> None:
        self._project, self._checks, self._tell = project, checks, tell
        self._home = Home(project.home)
        self._site = resolve_site(checks[0].profile, project.root)
        self._scrub = Vault(self._site).scrub

    def spec(self, out: Path, learn: Callable[[Check], Result]) -> ExportSpec:
        """Raises LearningFailed and NotExportable."""
        tests, first = [self._test_for(check, learn) for check in self._checks], self._checks[0]
        files = os.path.relpath(self._project.root, out.absolute().parent)
        return ExportSpec(tests, self._site, variables_of(first.profile, self._site), first.flow.step_timeout, files)

    def proven(self, spec: ExportSpec) -> RenderedFile:
        """A file that has passed under pytest. Raises GaveUp."""
        repairs: dict[LocatedControl, Locator] = {}
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            rendered = render(spec, repairs)
            self._tell(f"Attempt {attempt} of {_MAX_ATTEMPTS}: running the test with pytest.")
            result = self._try(rendered)
            if result.passed:
                return rendered
            output, repairs_left = self._scrub(result.output), _MAX_ATTEMPTS - attempt
            candidates = candidates_from(result.output, rendered, repairs) if repairs_left else None
            if not candidates or not (chosen := self._choose(candidates, output, is_last=repairs_left == 1)):
                break
            old = repairs.get(candidates.control, candidates.control.locator)
            self._tell(self._scrub(f"  {inline(old)} did not find one control. Trying {inline(chosen)}."))
            repairs[candidates.control] = chosen
        raise GaveUp(output)

    def _test_for(self, check: Check, learn: Callable[[Check], Result]) -> ExportedTest:
        folder = ScriptFolder(self._home.scripts, check.name, self._site.origin)
        try:
            return translate(check, self._site, folder.load().approved)
        except NotLearned:
            self._tell(f"{check.name} has no script for all its steps yet, so it is run first, with no alerts.")
        flow = check.flow.model_copy(update={"session": False})  # a shared one would leave the form unlearned
        pilot = "auto" if check.pilot == "model" else check.pilot
        result = learn(check.model_copy(update={"flow": flow, "pilot": pilot}))
        if not result.verdict.ok:
            raise LearningFailed(result)
        try:
            return translate(check, self._site, folder.load().approved)
        except NotLearned:
            raise NotExportable("it passed, but left no approved script; see `synthmon heals list`") from None

    def _try(self, rendered: RenderedFile) -> PytestResult:
        root = self._project.root
        browser = resolve_settings(self._project.settings, root, "browser").browser
        variables = rendered.environment | browser_variables(browser) | {"FILES_FOLDER": str(root)}
        limit = sum(check.flow.timeout + _START_UP for check in self._checks)
        with self._account(uses_code=rendered.uses_code):
            return run_pytest(rendered.source, variables, limit)

    @contextmanager
    def _account(self, *, uses_code: bool) -> Iterator[None]:
        """As for any run: one sign-in can end another's session, and a one-time code works once."""
        self._home.create()
        account = Account(self._home, self._site.origin, self._site.username or "")
        with locked(account.lock):
            notes = account.read()
            time.sleep(max(notes.code_spent_until - time.time(), 0))
            yield
            if uses_code and (period := self._site.code_lifetime):
                next_code_at = (time.time() // period + 1) * period
                account.write(notes.model_copy(update={"code_spent_until": next_code_at}))

    def _choose(self, candidates: RepairCandidates, output: str, *, is_last: bool) -> Locator | None:
        if len(candidates.sure) == 1:
            return candidates.sure[0]
        settings = resolve_settings(self._project.settings, self._project.root, "model").model
        if not settings.on or not (offered := candidates.sure or candidates.doubtful):
            return None
        from monitor.export.adviser import choose  # loads LangChain
        from monitor.pilots.llm import Model

        deadline = awake.now() + _MODEL_TRIES * settings.timeout
        model = Model(settings, allowance=settings.max_tokens_per_run, deadline=deadline, scrub=self._scrub)
        try:
            return choose(model, candidates.control.known, output, offered, stronger=is_last)
        except StepFailed as failure:
            self._tell(f"  {failure}")
            return None
