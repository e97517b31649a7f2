"""Whether an action is permitted. Every pilot's calls come through `permit`, just before they are carried out.

The limits on secrets and bot checks are thus enforced in one place, by code and not by a prompt.
"""

from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from monitor.domain.page import Control, Page
from monitor.domain.placeholders import placeholder
from monitor.domain.script import Fingerprint, Purpose
from monitor.domain.site import Site, origin_of
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Hold
from monitor.domain.values import ESCAPE
from monitor.domain.verdict import Cause
from monitor.engine import reaction
from monitor.engine.holding import hold_for
from monitor.engine.plan import ON_THE_WAY, Obstacle, Refused, Scope, ToolCall
from monitor.engine.step_run import StepRun
from monitor.pilots import forms, labels, notices, repair
from monitor.pilots.eligible import eligible, is_off_limits
from monitor.pilots.fingerprint import signature
from monitor.pilots.meaning import CONSEQUENTIAL, DESTRUCTIVE, actions, concepts, meant, things
from monitor.pilots.rows import inside
from monitor.pilots.selector import Selector


@dataclass(frozen=True)
class Permit:
    """The terms on which an action may go ahead."""

    confirms: frozenset[str] | None = None  # the consequences that a native question may name; None for no yes at all
    hold: Hold | None = None  # on what it may send

    def says_yes(self, question: str) -> bool:
        return self.confirms is not None and actions(question) & DESTRUCTIVE <= self.confirms


def permit(call: ToolCall, scope: Scope, step_run: StepRun, obstacle: Obstacle | None) -> Permit:
    """Returns the terms on which the call may go ahead, or raises Refused."""
    control = step_run.page.control(call.ref)
    _guard_secrets(call, control, scope, step_run)
    if call.tool == "navigate":
        _guard_address(call, scope, step_run, obstacle)
    elif call.tool == "press_key" and call.pilot:
        _guard_key(call, scope, step_run, obstacle)
    elif control and call.pilot:
        _guard_control(call, control, scope, step_run, obstacle)
    return Permit(_confirmable(call, control, scope), hold_for(call, control, step_run))


def address(url: str, site: Site) -> str:
    """Returns the absolute address of a page of the site. Raises Refused for any other."""
    try:
        absolute = site.absolute(url.strip().replace("\\", "/"))
        parts = urlsplit(absolute)
    except ValueError:
        raise Refused("that is not an address") from None
    if parts.scheme not in ("http", "https") or parts.username or not site.trusts(origin_of(absolute)):
        advice = "Add its origin to the profile's allowed_origins if it should be"
        raise Refused(f"{quoted(url)} is not a page of the site. {advice}", Cause.UNTRUSTED_ORIGIN)
    return absolute


def _guard_secrets(call: ToolCall, box: Control | None, scope: Scope, step_run: StepRun) -> None:
    secrets = step_run.attempt.vault.named_in(unquote(call.text) if call.tool == "navigate" else call.text)
    if secrets and call.tool not in ("type_text", "select_option"):
        raise Refused("a secret is only ever typed into a box")
    if call.tool == "type_text" and box and not (box.editable or box.type == "range"):
        raise Refused(f"{quoted(box.name)} is not a text box")
    if unnamed := secrets - scope.secrets:
        raise Refused(f"this step may not type {placeholder(min(unnamed))} here, or has sent it once already")
    if secrets and box and not step_run.attempt.site.trusts(box.origin):
        advice = "If it is yours, add it to the profile's allowed_origins"
        raise Refused(f"the form is on {box.origin}, where secrets may not be typed. {advice}", Cause.UNTRUSTED_ORIGIN)
    if "password" in secrets and box and not box.is_password:
        raise Refused(f"the password is only typed into a password box, and {quoted(box.name)} is not one")


def _guard_address(call: ToolCall, scope: Scope, step_run: StepRun, obstacle: Obstacle | None) -> None:
    """Refuses most addresses that a pilot picks, since one would go round a link that is missing or dead."""
    url = call.text
    address(url, step_run.attempt.site)
    if not call.pilot:
        return
    _refuse_detour(step_run, obstacle)
    is_named = len(url) > 1 and url in scope.words
    is_finding_the_way = step_run.attempt.model_drives or (scope.free_form and not step_run.ladder.script)
    if call.pilot == "model" and not is_named and not is_finding_the_way:
        raise Refused("use the site's own links and buttons")
    if (concepts(url.partition("//")[2].partition("/")[2] or url) & CONSEQUENTIAL) - concepts(scope.words):
        raise Refused("the task does not ask for that page")


def _guard_key(call: ToolCall, scope: Scope, step_run: StepRun, obstacle: Obstacle | None) -> None:
    if call.keys == (ESCAPE,) or call.submits:
        return
    focused = step_run.attempt.user_input.focused(step_run.page)
    in_a_box = focused is not None and focused.editable
    if call.is_enter or call.keys == (" ",):
        _refuse_detour(step_run, obstacle)
        has_button = focused and focused.form and forms.main_buttons(step_run.page, focused)
        if not in_a_box or (has_button and call.pilot != "replay"):
            raise Refused("click the button instead")
    erases = call.text.lower() in ("delete", "del", "backspace") and not in_a_box
    if (erases or len(call.keys) > 1) and not has_text(scope.words, call.text):
        raise Refused("the task does not ask for that shortcut")


def _guard_control(
    call: ToolCall, control: Control, scope: Scope, step_run: StepRun, obstacle: Obstacle | None
) -> None:
    selector = call.selector(step_run.page)
    if any(map(notices.is_bot_check, control.labels)):
        raise Refused("bot checks are never answered", Cause.BOT_CHECK)
    if step_run.ladder.is_on_a_new_way and _is_a_namesake(control, step_run.known_controls(selector)):
        raise Refused(f"the {quoted(control.name)} that has come into view is another field than the missing one")
    if scope.free_form and call.job not in ON_THE_WAY:
        return _guard_free_form(call, control, scope.words, step_run)
    if selector.target and call.pilot == "model" and not labels.fit(control, selector.label):
        if repair.contradicts(selector.label, control.name, is_field=call.job != Purpose.CLICK):
            raise Refused(f"{quoted(control.name)} means something other than {quoted(selector.label)}")
        if obstacle and obstacle.ref != control.ref:
            raise Refused("another control cannot stand in for one that is there")
    objection = _why_unfit(control, selector, step_run.page)
    if not objection and call.pilot != "replay":
        objection = step_run.ladder.objection(selector, control, step_run.page)
    if objection:
        raise Refused(f"{quoted(control.name)} cannot be used: {objection}")
    return None


def _is_a_namesake(field: Control, known: list[Fingerprint]) -> bool:
    """Whether the server knows this field by another name than the script's."""
    names = {old.field_name for old in known} - {""}
    return field.is_field and bool(names and field.field_name) and field.field_name not in names


def _why_unfit(control: Control, selector: Selector, page: Page) -> str | None:
    if is_off_limits(control, selector):
        consequence = " or ".join(sorted(meant(control) & CONSEQUENTIAL)).replace("_", " ")
        return f"its name says that it would {consequence}, which the step does not ask of this control"
    if selector.job == Purpose.DISMISS or control in eligible(selector, page):
        return None
    within = selector.target and selector.target.within
    if within and not inside(within, [control], page):
        return f"it is outside the row, card or section of {quoted(within)}"
    return f"this {control.role} is not the kind of control that the job {quoted(selector.job)} needs here"


def _guard_free_form(call: ToolCall, control: Control, instruction: str, step_run: StepRun) -> None:
    if control.editable:
        return
    asked, ladder = concepts(instruction), step_run.ladder
    # "Clear the search box" does not ask for "Delete account".
    sweeping = things(control.name) - asked or has_text(control.name, "all") > has_text(instruction, "all")
    if (meant(control) & CONSEQUENTIAL) - asked or (meant(control) & DESTRUCTIVE and sweeping):
        raise Refused(f"the task does not ask for {quoted(control.name)}")
    # A new route may lead through a menu that was always there, but not through a button that does something else.
    route = {signature(action.control) for action in (ladder.script.actions if ladder.script else ()) if action.control}
    acts = actions(control.name) - {"view"} or control.submits
    is_checked = (acts and signature(control) not in route) or signature(control) in ladder.rejected_names(call.job)
    objection = ladder.objection(call.selector(step_run.page), control, step_run.page)
    if objection and is_checked and call.pilot != "replay":
        raise Refused(f"{quoted(control.name)} cannot stand in for the control that is missing: {objection}")


def _refuse_detour(step_run: StepRun, obstacle: Obstacle | None) -> None:
    clicks = [action for action in step_run.uses_of_controls[-1:] if action.tool == "click"]
    if obstacle or not all(reaction.reacted(click, step_run.page, step_run.attempt.tab.requests) for click in clicks):
        raise Refused("a control that does not work is a fault to report, not to go round")


def _confirmable(call: ToolCall, control: Control | None, scope: Scope) -> frozenset[str] | None:
    """The flow's own click or key may confirm anything, and a stand-in only what the flow's words name."""
    if call.job in ON_THE_WAY or call.submits or call.guess and not call.target:
        return None
    if call.target and control and call.job == Purpose.CLICK:
        return DESTRUCTIVE if labels.fit(control, call.target.text) >= labels.EXACT else actions(call.target.text)
    if scope.free_form:
        return actions(scope.words)
    return DESTRUCTIVE if call.tool == "press_key" and not call.pilot else None
