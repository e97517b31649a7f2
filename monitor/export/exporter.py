"""Exporting a flow: learn it if need be, draft the file, and try it until it passes or cannot be repaired."""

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
from monitor.export.lines import Case, NotExportable, NotLearned
from monitor.export.locators import Locator, Spot
from monitor.export.render import Blueprint, Draft, render
from monitor.export.repair import Options, options_from
from monitor.export.translate import case_for
from monitor.export.trial import Trial, browser_variables, try_out
from monitor.export.variables import variables_of
from monitor.store.accounts import Account
from monitor.store.files import locked
from monitor.store.home import Home
from monitor.store.scripts import ScriptFolder

MAX_ATTEMPTS = 3
_START_UP = 60  # seconds for pytest and a browser, beyond the flow's own time
_CODE_LIFE = 30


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

    def blueprint(self, out: Path, learn: Callable[[Check], Result]) -> Blueprint:
        """Raises LearningFailed and NotExportable."""
        cases, first = [self._case(check, learn) for check in self._checks], self._checks[0]
        files = os.path.relpath(self._project.root, out.absolute().parent)
        return Blueprint(cases, self._site, variables_of(first.profile, self._site), first.flow.step_timeout, files)

    def proven(self, plan: Blueprint) -> Draft:
        """A draft that has passed under pytest. Raises GaveUp."""
        repairs: dict[Spot, Locator] = {}
        for attempt in range(1, MAX_ATTEMPTS + 1):
            draft = render(plan, repairs)
            self._tell(f"Attempt {attempt} of {MAX_ATTEMPTS}: running the test with pytest.")
            trial = self._try(draft)
            if trial.passed:
                return draft
            options = options_from(trial.output, draft, repairs) if attempt < MAX_ATTEMPTS else None
            if not options or not (chosen := self._choose(options, trial, is_last=attempt + 1 == MAX_ATTEMPTS)):
                break
            old = repairs.get(options.spot, options.spot.locator)
            self._tell(self._scrub(f"  {inline(old.call())} did not find one control. Trying {inline(chosen.call())}."))
            repairs[options.spot] = chosen
        raise GaveUp(self._scrub(trial.output))

    def _case(self, check: Check, learn: Callable[[Check], Result]) -> Case:
        folder = ScriptFolder(self._home.scripts, check.name, self._site.origin)
        try:
            return case_for(check, self._site, folder.load().approved)
        except NotLearned:
            self._tell(f"{check.name} has no script for all its steps yet, so it is run first, with no alerts.")
        flow = check.flow.model_copy(update={"session": False})  # a shared one would leave the form unlearned
        result = learn(
            check.model_copy(update={"flow": flow, "pilot": "auto" if check.pilot == "model" else check.pilot})
        )
        if not result.verdict.ok:
            raise LearningFailed(result)
        try:
            return case_for(check, self._site, folder.load().approved)
        except NotLearned:
            raise NotExportable("it passed, but left no approved script; see `synthmon heals list`") from None

    def _try(self, draft: Draft) -> Trial:
        root = self._project.root
        browser = resolve_settings(self._project.settings, root, "browser").browser
        variables = draft.environment | browser_variables(browser) | {"FILES_FOLDER": str(root)}
        limit = sum(check.flow.timeout + _START_UP for check in self._checks)
        with self._account(uses_code="import pyotp" in draft.source):
            return try_out(draft.source, variables, limit)

    @contextmanager
    def _account(self, *, uses_code: bool) -> Iterator[None]:
        """As for any run: one sign-in can end another's session, and a one-time code works once."""
        self._home.create()
        account = Account(self._home, self._site.origin, self._site.username or "")
        with locked(account.lock):
            notes = account.read()
            time.sleep(max(notes.code_spent_until - time.time(), 0))
            yield
            if uses_code:
                account.write(
                    notes.model_copy(update={"code_spent_until": (time.time() // _CODE_LIFE + 1) * _CODE_LIFE})
                )

    def _choose(self, options: Options, trial: Trial, *, is_last: bool) -> Locator | None:
        if len(options.sure) == 1:
            return options.sure[0]
        settings = resolve_settings(self._project.settings, self._project.root, "model").model
        if not settings.on or not (offered := options.sure or options.doubtful):
            return None
        from monitor.export.adviser import choose  # loads LangChain
        from monitor.llm.client import Model

        deadline = awake.now() + 3 * settings.timeout
        model = Model(settings, allowance=settings.max_tokens_per_run, deadline=deadline, scrub=self._scrub)
        try:
            return choose(model, options.spot.known, self._scrub(trial.output), offered, stronger=is_last)
        except StepFailed as failure:
            self._tell(f"  {failure}")
            return None
