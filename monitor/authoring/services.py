"""Holds what authoring works with, and what the model is told when it plans and drafts.

The secrets and the workers are among these, so they travel beside a graph's state and not in it.
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import HumanMessage, SystemMessage

from monitor.authoring.plan import BY_HAND_ONLY, Unusable
from monitor.config.errors import SecretUnavailable
from monitor.config.flow import Flow
from monitor.config.project import Check, Project
from monitor.config.references import resolve_settings, resolve_site
from monitor.domain.options import suggest
from monitor.domain.page import Target
from monitor.domain.placeholders import names_in
from monitor.domain.result import ModelUsage, Outcome, StepResult, new_run_id
from monitor.domain.script import Scripts
from monitor.domain.scrub import SHORT
from monitor.domain.values import name_of
from monitor.domain.vault import Vault
from monitor.domain.verdict import StepFailed
from monitor.engine.attempt import Attempt
from monitor.engine.step import Fields, Step
from monitor.pilots.llm import Model
from monitor.runner.job import Job
from monitor.runner.live import account_of, attempt_unrecorded
from monitor.runner.pool import Pool
from monitor.steps import STEPS, step_class
from monitor.store.home import Home

Schema = dict[str, Any]  # a JSON Schema, or a tool that holds one
_SLOW_ANSWERS = 4  # from the model, which a procedure has time for on top of its own
_NOT_OFFERED = (*BY_HAND_ONLY, "upload")  # a model cannot know the project's files
_EXAMPLES: dict[object, object] = {Target: "Label", Fields: {"Label": "value"}}


class Halted(StepFailed):
    """Nothing more can be tried until a person has seen to this."""


@dataclass
class AuthoringServices:
    project: Project
    profile_name: str
    pool: Pool
    on_step: Callable[[Check, str, StepResult | None], None]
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
        """Scrubs what a person wrote. A short username such as `admin` stays in addresses, where no placeholder may."""
        parts = re.split(r"((?<![^\s\"'])(?:/|https?://)\S*)", text)
        is_a_word = len(self.site.username or "") < SHORT
        if is_a_word and names_in(self.scrub(text)) - names_in(text) == {"username"}:
            return "".join(part if number % 2 else self.scrub(part) for number, part in enumerate(parts))
        return self.scrub(text)

    def renew_budget(self) -> None:
        """A plan, and each scenario, may spend what one run may."""
        self._budget_from = len(self.usage)

    def ask(self, prompt: str, sections: dict[str, str], tools: list[Schema], *, stronger: bool) -> tuple[str, Any]:
        """Returns the name of the tool that the model called, if any, and its arguments. Raises StepFailed."""
        # No page can write a section's heading, since each line of a page's view is quoted.
        request = "\n\n".join(f"=== {title} ===\n{text}" for title, text in sections.items() if text)
        messages = [SystemMessage(system_prompt(prompt)), HumanMessage(request)]
        model = Model(self.settings.model, allowance=self._allowance(), deadline=math.inf, scrub=self.scrub)
        try:
            calls = model.ask(messages, tools, stronger=stronger).tool_calls
        finally:
            self.usage.append(model.usage)
        return (calls[0]["name"], calls[0]["args"]) if calls else ("", {})

    def run_in_worker(
        self,
        procedure: Callable[[Attempt], Outcome],
        flow: Flow,
        folder: Path,
        number: int = 1,
        scripts: Scripts | None = None,
    ) -> Outcome:
        """Runs a procedure whose evidence goes to `folder`, and nothing to the history, the outbox or the scripts."""
        model = self.settings.model
        if model.on:
            flow = flow.model_copy(update={"timeout": flow.timeout + _SLOW_ANSWERS * model.timeout})
        check = Check(flow=flow, profile=self.profile, pilot=self.settings.pilot)
        self.home.create()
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
        outcome = attempt_unrecorded(self.pool, job, account_of(job, self.home), partial(self.on_step, check))
        self.usage.append(outcome.usage)
        return outcome

    def _allowance(self) -> int:
        spent = sum(usage.input_tokens + usage.output_tokens for usage in self.usage[self._budget_from :])
        return self.settings.model.max_tokens_per_run - spent


def system_prompt(name: str) -> str:
    """Reads a prompt, and lists at `$other_steps` each step of the registry that the prompt does not name itself."""
    text = (files("monitor.authoring") / "prompts" / f"{name}.md").read_text(encoding="utf-8")
    others = [verb for verb in STEPS if verb not in _NOT_OFFERED and not re.search(f'`({{")?{verb}["`]', text)]
    lines = [f"- `{json.dumps({verb: _example(verb)})}`: {step_class(verb).__doc__}" for verb in others]
    return text.replace("$other_steps", "\n".join(lines))


def _example(verb: str) -> object:
    """Shows the shape of what follows a verb, by the first of its step's own fields."""
    own = fields(step_class(verb))[len(fields(Step)) :]
    return _EXAMPLES.get(own[0].type, own[0].name) if own else None


TEXT = {"type": "string"}
STEP = {"type": "object", "description": 'One verb and its value, such as {"click": "Billing"}.'}


def array(items: Schema, description: str) -> Schema:
    return {"type": "array", "items": items, "description": description}
