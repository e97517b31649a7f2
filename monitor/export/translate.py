"""A check and its script, as the lines of one test."""

import re
from collections.abc import Mapping, Sequence

from monitor.checks.expect import is_positive
from monitor.config.project import Check
from monitor.domain import steps as kinds
from monitor.domain.placeholders import PLACEHOLDER, names_in
from monitor.domain.script import Action, Effect, Purpose, StepScript
from monitor.domain.site import Site
from monitor.domain.steps import Step, Target
from monitor.domain.text import same_label
from monitor.domain.vault import Vault
from monitor.export.chat import chat_lines, refuse_unsupported
from monitor.export.code import Name
from monitor.export.lines import Case, Line, NotExportable, NotLearned, act, control_of, pressing, replayed, wanted
from monitor.export.locators import Locator, Spot, spot_for
from monitor.export.sign_in import sign_in_lines
from monitor.graph.expansion import expanded, keys_for

_ONE_CONTROL = {kinds.Click: "click", kinds.Tick: "tick", kinds.Download: "download"}
_FIELDS = {kinds.Fill: "fill", kinds.Select: "select", kinds.Upload: "upload"}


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
            if isinstance(step, kinds.Judge):
                raise NotExportable("`judge` needs a model on every run; use `expect` instead")
            if isinstance(step, kinds.Chat):
                refuse_unsupported(step)
        except NotExportable as error:
            found.append(f"step `{step.name}`: {error}")
    return found


_WITH_A_COUNTERPART = {"login", "chat", "goto", "click", "fill", "select", "tick", "press", "upload", "download"}
_WITH_A_COUNTERPART |= {"do", "expect", "judge"}  # the last is refused in words of its own


def _without_counterpart(step: Step) -> str | None:
    if isinstance(step, kinds.Chat) and step.api:
        return "chat: {api: ...}"
    verb = kinds.verb_of(step)
    return None if verb in _WITH_A_COUNTERPART else verb


def case_for(check: Check, site: Site, scripts: Mapping[str, StepScript]) -> Case:
    """Raises NotLearned and NotExportable."""
    flow, variables, vault = check.flow, site.vars | check.vars, Vault(site)
    written = [*flow.steps, *flow.cleanup]
    steps = [expanded(step, variables) for step in written]
    learned = [scripts.get(key) for key in keys_for(written, variables)]
    groups = []
    for position, (step, script) in enumerate(zip(steps, learned, strict=True)):
        earlier, later = steps[:position], steps[position + 1 : len(flow.steps)]
        try:
            lines = _lines(step, script, earlier, later, vault)
        except NotExportable as error:
            raise NotExportable(f"step `{step.name}`: {error}") from None
        for line in lines:
            line.call.keywords |= {"timeout": step.timeout} if step.timeout and not line.assigns else {}
        groups.append(lines)
    dismissals = [action for script in learned if script for action in script.actions if action.job == Purpose.DISMISS]
    return Case(
        title=" ".join([flow.name, *check.vars.values()]),
        description=flow.description,
        steps=[act("visit", Name("URL")), *(line for lines in groups[: len(flow.steps)] for line in lines)],
        cleanup=[line for lines in groups[len(flow.steps) :] for line in lines],
        closers=[action.control.name for action in dismissals if action.control and action.control.name],
    )


def _lines(
    step: Step, script: StepScript | None, earlier: Sequence[Step], later: Sequence[Step], vault: Vault
) -> list[Line]:
    actions = [action for action in script.actions if action.job != Purpose.DISMISS] if script else []
    match step:
        case kinds.Goto():
            return [act("visit", step.path)]
        case kinds.Press():
            return [pressing(step.key)]
        case kinds.Expect():
            return [act("expect", **wanted(step.expectation))]
        case kinds.Login() if actions or any(isinstance(one, kinds.Login) for one in earlier):
            return sign_in_lines(step, actions, proven_later=any(map(_is_proof, later)))
        case _ if not script or not actions:
            raise NotLearned
        case kinds.Chat():
            return chat_lines(step, actions, script)
        case kinds.Do():
            return [*map(_redone, actions), *_effect_lines(script.effect)]
        case kinds.Click() | kinds.Tick() | kinds.Download():
            return [act(_ONE_CONTROL[type(step)], spot_for(control_of(actions[-1]), step.target))]
        case kinds.Fill() | kinds.Select() | kinds.Upload():
            return [_entering(_FIELDS[type(step)], _field(name, actions, vault), text) for name, text in step.fields]
    raise NotExportable("this kind of step has no counterpart in a test")


def _is_proof(step: Step) -> bool:
    if isinstance(step, kinds.Expect):
        return is_positive(step.expectation)
    return not isinstance(step, kinds.Goto | kinds.Press | kinds.Login)


def _field(label: str, actions: list[Action], vault: Vault) -> Spot:
    for action in actions:
        if same_label(vault.reveal(action.label), vault.reveal(label)):
            spot = spot_for(control_of(action), Target(text=label))
            is_button = action.job == Purpose.UPLOAD and spot.known.role != "file"  # it opens a hidden input's chooser
            return Spot(spot.known, Locator("input[type=file]", None)) if is_button else spot
    raise NotLearned


def _entering(helper: str, spot: Spot, text: str) -> Line:
    if "totp" not in names_in(text):
        return act(helper, spot, text)
    if helper != "fill" or not PLACEHOLDER.fullmatch(text.strip()):
        raise NotExportable("a test can type {{ totp }} only on its own")
    return act("type_code", spot)


def _redone(action: Action) -> Line:
    if action.tool == "type_text":
        return _entering("fill", spot_for(control_of(action)), action.text)
    return replayed(action, action.control and spot_for(action.control))


def _effect_lines(effect: Effect | None) -> list[Line]:
    """One trace of what a `do` brought about. A script writes N for a number, and # before a control's id."""
    if effect and effect.path and not re.search(r"\bN\b", effect.path):
        return [act("expect", url=effect.path)]
    texts = [text for text in effect.shown if not re.search(r"^#|\bN\b", text)] if effect else []
    return [act("expect", text=texts[:1])] if texts else []
