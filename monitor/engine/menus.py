"""Reaching a control that has moved into a closed menu, tab or folded part, or a sign-in link that is in one."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from monitor.browser.devtools import CommandFailed
from monitor.domain.page import Control, Page
from monitor.domain.script import Fingerprint, Purpose
from monitor.domain.text import has_text
from monitor.domain.traffic import Interaction
from monitor.engine.plan import ON_THE_WAY, Plan, ToolCall
from monitor.pilots import labels, repair
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import find_again, signature
from monitor.pilots.meaning import actions, concepts
from monitor.pilots.rows import inside
from monitor.pilots.selector import Found, Selector

_OPENER, _WAY_IN = Selector(Purpose.OPEN), Selector(Purpose.ENTRY)
_MOST_OPENED = 6  # in the search for one control
_LATE_BY = 2  # seconds that a control which is in the page already may take to show by itself


class _Menu(NamedTuple):
    opener: Control
    declared: bool  # its markup says that it opens something
    holds: bool | None  # whether the missing control is inside; None where that shows only once it is open


def opening_call(plan: Plan, page: Page) -> ToolCall | None:
    """Returns the next press on the way to a control that the page does not show."""
    return _toward_known_control(plan, page) or _toward_sign_in(plan, page)


def _toward_sign_in(plan: Plan, page: Page) -> ToolCall | None:
    """Searches for a sign-in link that no script has. Unlike other controls, it is known by what it says."""
    if plan.step_run.known_controls(_WAY_IN) or not plan.ladder.allows("repair") or not plan.seeks_sign_in(page):
        return None
    is_early = plan.step_run.clock.deadline - page.at > plan.step_run.timeout / 2
    if plan.ladder.script and is_early and not plan.ladder.is_on_a_new_way:
        return None  # the form used to be on this page, and may only be late
    closed = [control for control in _openers(_WAY_IN, page)[0] if not control.expanded and not control.checked]
    return _search(_WAY_IN, closed, plan, page)


def _toward_known_control(plan: Plan, page: Page) -> ToolCall | None:
    selector = _missing(plan)
    if not selector:
        return None
    is_known, shared = bool(plan.step_run.known_controls(selector)), plan.ladder.shared
    if not is_known and not shared.controls:
        return None
    pressed = {interaction.control.ref for interaction in _openings(plan) if interaction.control}
    openers, is_in_a_row = _openers(selector, page)
    closed = [control for control in openers if not control.expanded and not control.checked]
    for action in plan.ladder.way_to(selector):
        control = action.control and find_again(action.control, closed, page, placed=is_in_a_row)
        if control and control.ref not in pressed and not plan.ladder.has_opened(action):
            return ToolCall.on(Found(_OPENER, control, "replay", action), "click")
    if not any(action in plan.ladder.used for action in plan.ladder.known(selector)):
        untried = plan.ladder.substitutes(_OPENER, [control for control in closed if control.ref not in pressed], page)
        if opener := shared.opener(selector, untried):
            return ToolCall.on(Found(_OPENER, opener, "repair" if plan.ladder.script else "replay"), "click")
    return _search(selector, closed, plan, page) if is_known and plan.ladder.allows("repair") else None


def as_opening(call: ToolCall, plan: Plan) -> ToolCall | None:
    """Returns the model's click as a step on the way, if it is on a closed menu and not on the wanted control."""
    page, selector = plan.step_run.page, plan.sought
    control = page.control(call.ref)
    if call.tool != "click" or not selector or not control or control not in _openers(_OPENER, page)[0]:
        return None
    known = plan.step_run.known_controls(selector)
    is_named = selector.target and labels.fit(control, selector.label)
    if is_named or not all(repair.is_unread(old, control) for old in known):
        return None
    was_a_menu = any(old.opens or old.role == "tab" for old in known)
    menus = _describe([control], selector, plan)
    return call.serving(_OPENER) if any(menu.holds or (menu.declared and not was_a_menu) for menu in menus) else None


def _missing(plan: Plan) -> Selector | None:
    """Returns what the plan is looking for. For `login` and `chat`, that is only ever their first control."""
    if plan.interactions and plan.finished:
        return None
    if plan.sought or plan.ladder.used:
        return plan.sought
    return next((Selector(action.job) for action in plan.ladder.route if action.job not in ON_THE_WAY), None)


def _openings(plan: Plan) -> list[Interaction]:
    """Returns the presses on menus since the step last used a control."""
    interactions = plan.step_run.interactions
    used = [action.at for action in interactions if action.control and action.job not in ON_THE_WAY]
    return [action for action in interactions if action.job == Purpose.OPEN and action.at > max(used, default=0)]


def _openers(selector: Selector, page: Page) -> tuple[list[Control], bool]:
    """Returns what may open a menu, and whether those are in the flow's row, which may itself be behind a tab."""
    here = page.url.partition("#")[0]
    openers = [control for control in eligible(_OPENER, page) if control.href.partition("#")[0] in ("", here)]
    within = selector.target and selector.target.within
    if within and (has_text(page.text, within) or page.located.get(within)):
        return inside(within, openers, page), True
    return openers, False


def _search(selector: Selector, closed: list[Control], plan: Plan, page: Page) -> ToolCall | None:
    step_run, tried = plan.step_run, _openings(plan)
    is_under_way = plan.ladder.is_on_a_new_way
    waited, guess_after = step_run.timeout - (step_run.clock.deadline - page.at), step_run.timeout / 2
    if len(tried) >= _MOST_OPENED or not (is_under_way or waited >= min(guess_after, _LATE_BY)):
        return None
    # Where each row has such a menu, only the flow can say which is meant.
    names = Counter(map(signature, closed))
    passed_over = plan.ladder.rejected_names(Purpose.OPEN) | {name for name in names if names[name] > 1}
    # The script's own menu gets a second press, since a page that is still waking up may swallow the first.
    times = Counter(signature(press.control) for press in tried if press.control)
    learned = {signature(action.control) for action in plan.ladder.way_to(selector) if action.control}
    passed_over |= {name for name in times if times[name] > (name in learned)}
    candidates = [control for control in closed if signature(control) not in passed_over and not control.disabled]
    if selector.job == Purpose.CLICK and plan.attempt.unsent:  # another tab has another form
        candidates = [control for control in candidates if control.role != "tab"]
    may_guess = is_under_way or waited >= guess_after
    menus = [menu for menu in _describe(candidates, selector, plan) if _is_worth_opening(menu, plan, may_guess)]
    if not step_run.known_controls(selector):  # nothing says that it exists, so only the site's navigation is tried
        menus = [menu for menu in menus if menu.holds or menu.opener.region in ("nav", "header")]
    menus.sort(key=lambda menu: _order(menu, tried, plan.step_run.known_controls(selector)))
    if free := next((menu for menu in menus if not menu.opener.covered), None):
        is_a_heal = plan.ladder.script or step_run.known_controls(selector)
        found = Found(_OPENER, free.opener, "repair" if is_a_heal else "builtin")
        return ToolCall.on(found, "click", guess=not free.holds)
    return ToolCall("press_key", text="Escape", guess=True) if menus and plan.has_just_opened else None


def _is_worth_opening(menu: _Menu, plan: Plan, may_guess: bool) -> bool:
    """Whether two signs agree: it says that it opens, the control is inside, or its name does nothing else."""
    only_shows = not actions(menu.opener.name) - {"view"}
    if menu.declared and menu.holds:
        return True
    is_likely = menu.holds or (menu.declared and menu.holds is None and may_guess)
    return bool(is_likely) and only_shows and not plan.attempt.tab.gate.has_service_worker()


def _order(menu: _Menu, tried: Sequence[Interaction], known: Sequence[Fingerprint]) -> tuple[bool, ...]:
    """Sorts a menu inside the one just opened early, and a tab late, since that takes the other menus away."""
    opener = menu.opener
    is_nested = bool(tried) and not tried[-1].before.control(opener.ref)
    is_old = any(signature(opener) in old.neighbours for old in known)
    return not menu.holds, not is_nested, opener.role == "tab", is_old


def _describe(controls: Sequence[Control], selector: Selector, plan: Plan) -> list[_Menu]:
    tab, known, menus = plan.attempt.tab, plan.step_run.known_controls(selector), list[_Menu]()
    names = [name.lower() for name in {selector.label, *(old.name for old in known)} if name]
    is_way_in = selector.job == Purpose.ENTRY
    if is_way_in and controls:
        hidden = [hidden.text for hidden in tab.snapshots.hidden_texts() if hidden.kind != "text"]
        names += [text.lower() for text in hidden if "sign_in" in concepts(text)]
    path = next((old.href for old in known if old.href), "")
    for frame, in_frame in groupby(controls, tab.snapshots.frame_of):
        openers = list(in_frame)
        with contextlib.suppress(CommandFailed):  # the page has moved on
            nodes = [frame.local(opener.node) for opener in openers]
            found = tab.scripts.call(frame, "describeMenus", nodes, names, path, is_way_in)
            menus += [_Menu(opener, **facts) for opener, facts in zip(openers, found, strict=True)]
    return menus
