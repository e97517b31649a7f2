"""A check and its script, as the statements of one test."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from monitor.config.project import Check
from monitor.domain.page import Target
from monitor.domain.script import Action, Effect, Purpose, StepScript
from monitor.domain.site import Site
from monitor.domain.text import same_label
from monitor.domain.vault import Vault
from monitor.engine.expectation import is_positive
from monitor.engine.learning import keys_for
from monitor.engine.step import Step, expanded, verb_of
from monitor.export.chat import chat_statements, refuse_unsupported
from monitor.export.code import Verbatim
from monitor.export.locators import LocatedControl
from monitor.export.runtime.locator import Locator
from monitor.export.sign_in import sign_in_statements
from monitor.export.statements import (
    ExportedTest,
    NotExportable,
    NotLearned,
    Statement,
    act,
    control_of,
    entering,
    pressing,
    replayed,
    wanted,
)
from monitor.pilots.fingerprint import signature
from monitor.steps.chat import Chat
from monitor.steps.controls import Click, Fill, Press, Select, Tick, Upload
from monitor.steps.do import Do
from monitor.steps.download import Download
from monitor.steps.expect import Expect, Judge
from monitor.steps.login import Login
from monitor.steps.navigation import Goto

_ONE_CONTROL = {Click: "click", Tick: "tick", Download: "download"}
_FIELDS: dict[type[Step], str] = {Fill: "fill", Select: "select", Upload: "upload"}


def obstacles(check: Check) -> list[str]:
    """Everything that rules the check out, whatever its script holds."""
    found = [
        f"profile `{check.profile.name}`: a test cannot keep `{key}` to the site's own origin; export with a profile"
        " that does not need it"
        for key in ("headers", "basic_auth")
        if getattr(check.profile, key)
    ]
    found += [
        f"profile `{check.profile.name}`: a test has no counterpart of `{key}`; export with a profile without it"
        for key in ("proxy", "ca", "mailbox", "passkey", "device")
        if getattr(check.profile, key) not in (None, "desktop")
    ]
    for step in (*check.flow.steps, *check.flow.cleanup):
        try:
            if verb := _without_counterpart(step):
                raise NotExportable(f"a test has no counterpart of `{verb}`; export a flow without it")
            if isinstance(step, Judge):
                raise NotExportable("`judge` needs a model on every run; use `expect` instead")
            if isinstance(step, Chat):
                refuse_unsupported(step)
        except NotExportable as error:
            found.append(f"step `{step.name}`: {error}")
    return found


_WITH_A_COUNTERPART = {"login", "chat", "goto", "click", "fill", "select", "tick", "press", "upload", "download"}
_WITH_A_COUNTERPART |= {"do", "expect", "judge"}  # the last is refused in words of its own


def _without_counterpart(step: Step) -> str | None:
    if isinstance(step, Chat) and step.api:
        return "chat: {api: ...}"
    verb = verb_of(step)
    return None if verb in _WITH_A_COUNTERPART else verb


def translate(check: Check, site: Site, scripts: Mapping[str, StepScript]) -> ExportedTest:
    """Raises NotLearned and NotExportable."""
    flow, variables, vault = check.flow, site.vars | check.vars, Vault(site)
    written = [*flow.steps, *flow.cleanup]
    steps = [expanded(step, variables) for step in written]
    learned = [scripts.get(key) for key in keys_for(written, variables)]
    groups = []
    for position, (step, script) in enumerate(zip(steps, learned, strict=True)):
        earlier, later = steps[:position], steps[position + 1 : len(flow.steps)]
        try:
            statements = _statements(step, script, earlier, later, vault)
        except NotExportable as error:
            raise NotExportable(f"step `{step.name}`: {error}") from None
        for statement in statements:
            if step.timeout and not statement.assigns:
                statement.call.keywords["timeout"] = step.timeout
        groups.append(statements)
    dismissals = [action for script in learned if script for action in script.actions if action.job == Purpose.DISMISS]
    return ExportedTest(
        title=" ".join([flow.name, *check.vars.values()]),
        description=flow.description,
        steps=[act("visit", Verbatim("URL")), *chain(*groups[: len(flow.steps)])],
        cleanup=[*chain(*groups[len(flow.steps) :])],
        closers=[action.control.name for action in dismissals if action.control and action.control.name],
    )


def _statements(
    step: Step, script: StepScript | None, earlier: Sequence[Step], later: Sequence[Step], vault: Vault
) -> list[Statement]:
    actions = [action for action in script.actions if action.job != Purpose.DISMISS] if script else []
    match step:
        case Goto():
            return [act("visit", step.path)]
        case Press():
            return [pressing(step.key)]
        case Expect():
            return [act("expect", **wanted(step.expectation))]
        case Login() if actions or any(isinstance(one, Login) for one in earlier):
            return sign_in_statements(step, actions, proven_later=any(map(_is_proof, later)))
        case _ if not script or not actions:
            raise NotLearned
        case Chat():
            return chat_statements(step, actions, script)
        case Do():
            return [*map(replayed, actions), *_effect_statements(script.effect)]
        case Click() | Tick() | Download():
            return _reaching(actions, step.target, _ONE_CONTROL[type(step)])
        case Fill() | Select() | Upload():
            return [line for name, text in step.fields for line in _filling(step, name, text, actions, vault)]
    raise NotExportable("this kind of step has no counterpart in a test")


def _is_proof(step: Step) -> bool:
    if isinstance(step, Expect):
        return is_positive(step.expectation)
    return not isinstance(step, Goto | Press | Login)


def _reaching(actions: list[Action], target: Target, helper: str) -> list[Statement]:
    """A menu that each row has is opened in the flow's row, and its items may then be drawn outside that."""
    *way, last = actions
    openers = [action for action in way if action.job == Purpose.OPEN and action.control]
    in_rows = [one for one in openers if one.control and signature(one.control) in one.control.neighbours]
    is_outside = in_rows and last.control and last.control.role.startswith("menuitem")
    return [
        *(act("click", control_of(one, replace(target, nth=None) if one in in_rows else None)) for one in openers),
        act(helper, control_of(last, replace(target, within=None) if is_outside else target)),
    ]


def _filling(step: Step, label: str, text: str, actions: list[Action], vault: Vault) -> list[Statement]:
    for position, action in enumerate(actions):
        if action.job != Purpose.OPEN and same_label(vault.reveal(action.label), vault.reveal(label)):
            control = control_of(action)
            if action.job == Purpose.UPLOAD and control.known.role != "file":  # it opens a hidden input's chooser
                control = LocatedControl(control.known, Locator("input[type=file]"))
            openers = list(takewhile(lambda one: one.job == Purpose.OPEN, reversed(actions[:position])))
            return [*map(replayed, reversed(openers)), entering(_FIELDS[type(step)], control, text)]
    raise NotLearned


def _effect_statements(effect: Effect | None) -> list[Statement]:
    """One trace of what a `do` brought about. A script writes N for a number, and # before a control's id."""
    if effect and effect.path and not re.search(r"\bN\b", effect.path):
        return [act("expect", url=effect.path)]
    texts = [text for text in effect.shown if not re.search(r"^#|\bN\b", text)] if effect else []
    return [act("expect", text=texts[:1])] if texts else []
