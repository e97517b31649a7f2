"""Holds what authoring works with, and what the model is told when it plans and drafts.

The secrets and the workers are among these, so they travel beside a graph's state and not in it.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from monitor.authoring.plan import Unusable
from monitor.config.errors import SecretUnavailable
from monitor.config.project import Check, Flow, Project
from monitor.config.references import resolve_settings, resolve_site
from monitor.domain.options import suggest
from monitor.domain.placeholders import names_in
from monitor.domain.result import ModelUsage, Outcome, StepResult, new_run_id
from monitor.domain.script import Scripts
from monitor.domain.scrub import SHORT
from monitor.domain.values import name_of
from monitor.domain.vault import Vault
from monitor.domain.verdict import Finding
from monitor.engine.attempt import Attempt
from monitor.pilots.llm import Model
from monitor.runner.attempts import wait_for_new_code
from monitor.runner.job import Job
from monitor.runner.pool import Pool
from monitor.store.accounts import Account
from monitor.store.files import locked
from monitor.store.home import Home

_SLOW_ANSWERS = 4  # that a procedure has time for, on top of its own


class Halted(Exception):
    """Nothing more can be tried until a person has seen to this."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.description)
        self.finding = finding


@dataclass
class AuthoringServices:
    project: Project
    profile_name: str
    pool: Pool
    on_step: Callable[[Check, str, StepResult | None], None] = lambda *_: None
    usage: list[ModelUsage] = field(default_factory=list)

    def __post_init__(self) -> None:
        project, name = self.project, name_of(self.profile_name)
        if name not in project.profiles:
            fix = suggest(name, project.profiles) if project.profiles else "run `synthmon init URL` to add one"
            raise Unusable(f"no profile is named `{name}`; {fix}")
        self.profile, self.home = project.profiles[name], Home(project.home)
        try:
            self.site = resolve_site(self.profile, project.root)
            drives = project.settings.pilot == "model"
            self.settings = resolve_settings(project.settings, project.root, "model", "browser", needs_model=drives)
        except SecretUnavailable as error:
            raise Unusable(f"profile `{name}` cannot be used: {error}") from None
        self.scrub = Vault(self.site).scrub
        self.has_model = self.settings.model.on
        self.has_account = self.site.account_name is not None
        # Plans and flows must not spell out a reference, and `#` leads to the profile's url, whatever that is.
        path = urlsplit(self.site.url).path or "/"
        self.start_path = "#" if any(part in path for part in self.site.url_parts) else path
        self._budget_from = 0

    def without_secrets(self, text: str) -> str:
        """For what a person wrote. A short username, such as `admin`, stays in an address, where no placeholder may."""
        parts = re.split(r"((?<![^\s\"'])(?:/|https?://)\S*)", text)
        is_a_word = len(self.site.username or "") < SHORT
        if is_a_word and names_in(self.scrub(text)) - names_in(text) == {"username"}:
            return "".join(part if number % 2 else self.scrub(part) for number, part in enumerate(parts))
        return self.scrub(text)

    def renew_budget(self) -> None:
        """A plan, and each scenario, may spend what one run may."""
        self._budget_from = len(self.usage)

    def ask(self, messages: Sequence[BaseMessage], tools: list[dict[str, Any]], *, stronger: bool) -> tuple[str, Any]:
        """The tool that the model called, and its arguments; no name if it called none. Raises StepFailed."""
        model = Model(self.settings.model, allowance=self._allowance(), deadline=math.inf, scrub=self.scrub)
        try:
            calls = model.ask(messages, tools, stronger=stronger).tool_calls
        finally:
            self.usage.append(model.usage)
        return (calls[0]["name"], calls[0]["args"]) if calls else ("", {})

    def send(
        self,
        procedure: Callable[[Attempt], Outcome],
        flow: Flow,
        folder: Path,
        number: int = 1,
        scripts: Scripts | None = None,
    ) -> Outcome:
        """Have a worker do it. Its evidence goes to `folder`, and nothing to the history, the outbox or the scripts."""
        model = self.settings.model
        if model.on:
            flow = flow.model_copy(update={"timeout": flow.timeout + _SLOW_ANSWERS * model.timeout})
        check = Check(flow=flow, profile=self.profile, pilot=self.settings.pilot)
        with self._account() as spend_code, self.pool.slot():
            job = Job(
                check=check,
                site=self.site,
                browser=self.settings.browser,
                model=model,
                token_allowance=self._allowance(),
                scripts=scripts or Scripts(),
                root=self.project.root,
                run_dir=folder,
                run_id=new_run_id(datetime.now(UTC)),
                attempt=number,
                procedure=procedure,
            )
            outcome = self.pool.attempt(job, lambda name, result: self.on_step(check, name, result))
            spend_code(outcome.code_spent_until)
        self.usage.append(outcome.usage)
        return outcome

    def _allowance(self) -> int:
        spent = sum(one.input_tokens + one.output_tokens for one in self.usage[self._budget_from :])
        return self.settings.model.max_tokens_per_run - spent

    @contextmanager
    def _account(self) -> Iterator[Callable[[float], None]]:
        """Takes turns with the daemon, whose session a sign-in could end, and whose one-time code it could spend."""
        self.home.create()
        account = Account(self.home, self.site.origin, self.site.account_name or "")
        with locked(account.lock):
            notes = account.read()
            wait_for_new_code(self.pool, notes.code_spent_until, self.site.code_lifetime)
            yield lambda until: account.write(notes.model_copy(update={"code_spent_until": until}))


TEXT = {"type": "string"}
STEP = {"type": "object", "description": 'One verb and its value, such as {"click": "Billing"}.'}


def conversation(prompt: str, sections: dict[str, str]) -> list[BaseMessage]:
    """Sections are marked by lines that no page can write, since each line of a page's view is quoted."""
    system = (files("monitor.authoring") / "prompts" / f"{prompt}.md").read_text(encoding="utf-8")
    request = "\n\n".join(f"=== {title} ===\n{text}" for title, text in sections.items() if text)
    return [SystemMessage(system), HumanMessage(request)]


def array(items: dict[str, Any], description: str) -> dict[str, Any]:
    return {"type": "array", "items": items, "description": description}


def record(*optional: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


def tool(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
