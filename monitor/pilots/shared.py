"""Finds the controls that the project's files share between machines.

Those know a control by its role and name alone, and anyone may edit them. So they only choose among the controls that
are fit for the job, and the pass that uses one writes a whole fingerprint to this machine's script.
"""

import hashlib
from collections.abc import Sequence

from monitor.domain.locators import is_locator
from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.script import Action, Fingerprint, Named, Purpose, Scripts, SharedControl, StepScript, Swap
from monitor.domain.text import has_text, same_label, tidy, words
from monitor.pilots import counts, labels, repair
from monitor.pilots.fingerprint import name_of
from monitor.pilots.meaning import DESTRUCTIVE, actions, concepts, meant
from monitor.pilots.rows import context_of
from monitor.pilots.selector import LABELLED, Found, Selector, same_thing

_DIGEST_LENGTH = 6  # enough to tell a page's controls apart, and too little to give a name back


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]


def name_digest(name: str) -> str:
    return digest_of(words(name) or tidy(name))


def without_count(control: Control | Fingerprint) -> str:
    if isinstance(control, Control):
        return counts.uncounted(control) if counts.count_of(control) else name_of(control)
    name, count = control.name, control.count
    return (name.removesuffix(count) if name.endswith(count) else name.removeprefix(count)).strip()


def mark_of(control: Control | Fingerprint) -> str:
    """Returns what tells a control with no name from others, if anything does."""
    return control.icon or control.test_id or control.field_name or control.id


def answers_to(control: Control | Fingerprint, named: Named) -> bool:
    if control.role != named.role and not {control.role, named.role} <= PRESS_ROLES:
        return False
    if not control.name:
        return bool(mark_of(control)) and digest_of(mark_of(control)) == named.digest
    names = (name_of(control) if isinstance(control, Control) else control.name, without_count(control))
    return (name_digest(named.name) if named.name else named.digest) in map(name_digest, names)


class SharedRoute:
    """The shared controls of one step."""

    def __init__(self, controls: Sequence[SharedControl] = (), *, may_heal: bool = False) -> None:
        self.controls, self.may_heal = controls, may_heal
        self.actions = list(map(_as_action, controls))

    def has(self, action: Action | None) -> bool:
        return any(action is own for own in self.actions)

    def find(
        self, selector: Selector, candidates: list[Control], page: Page, besides: Sequence[Action]
    ) -> Found | None:
        """Finds a control by its very name. The controls of `besides` are known better here, and are left to that."""
        for shared, action in self._for(selector):
            is_taken = any(other.control and answers_to(other.control, shared) for other in besides)
            if is_taken and not self.has(selector.action):
                continue
            same = [control for control in candidates if answers_to(control, shared) and _may_serve(selector, control)]
            if (
                same and selector.target and labels.best_fit(selector, page) >= labels.EXACT
            ):  # the flow outranks the file
                same = [control for control in labels.best_fitting(selector, candidates, page) if control in same]
            if control := _the_one(selector, shared, same, page):
                return Found(selector, control, "replay", action)
        return None

    def repair(self, selector: Selector, candidates: list[Control], page: Page) -> Found | None:
        """Finds a control whose new name says the same. No request is known, so none in doubt could be held back."""
        for shared, action in self._for(selector):
            if not (known := action.control) or not _can_be_healed(shared):
                continue
            alike = [
                control
                for control in candidates
                if repair.is_worded_alike(known.name, control.name) and not repair.is_unread(known, control)
                if _may_serve(selector, control) and not _is_risky(control)
            ]
            if not (selector.target and selector.target.nth) and (control := repair.locate(known, alike, page)):
                return Found(selector, control, "repair", action)
        return None

    def may_be_a_neighbour(self, selector: Selector, control: Control) -> bool:
        """Says whether it only has the flow's words in its name, where the right control is known to be another."""
        known = [shared for shared, _ in self._for(selector)]
        if not any(shared.label and (shared.lookalikes or shared.under) for shared in known):
            return False
        if any(map(_may_have_more_words, known)):  # as a row's button has, and those differ between accounts
            return False
        only_adds_a_number = counts.without_numbers(control.name) == words(selector.label)
        return labels.is_only_part_of(selector.label, control) and not only_adds_a_number

    def opener(self, selector: Selector, closed: list[Control]) -> Control | None:
        """Finds the next closed menu on the way to the control."""
        for menu in (menu for shared, _ in self._for(selector) for menu in shared.under):
            if len(same := [control for control in closed if answers_to(control, menu)]) == 1:
                return same[0]
        return None

    def _for(self, selector: Selector) -> list[tuple[SharedControl, Action]]:
        pairs = [pair for pair in zip(self.controls, self.actions, strict=True) if pair[0].job == selector.job]
        if self.has(selector.action):
            return [(shared, action) for shared, action in pairs if action is selector.action]
        if due := selector.action:
            return [(shared, action) for shared, action in pairs if (shared.tool, shared.text) == (due.tool, due.text)]
        return [(shared, action) for shared, action in pairs if shared.label == selector.label]


def _as_action(shared: SharedControl) -> Action:
    control = Fingerprint(role=shared.role, name=shared.name) if shared.role else None
    return Action(job=shared.job, label=shared.label, control=control, tool=shared.tool, text=shared.text)


def _may_have_more_words(shared: SharedControl) -> bool:
    has_the_label = has_text(words(shared.name), words(shared.label))
    return not shared.name or (has_the_label and not same_label(shared.name, shared.label))


def _can_be_healed(shared: SharedControl) -> bool:
    return bool(shared.name and shared.label) and not (shared.lookalikes or shared.row or is_locator(shared.label))


def _is_risky(control: Control) -> bool:
    return not control.editable and bool(meant(control) & repair.NEVER_STANDS_IN)


def _may_serve(selector: Selector, control: Control) -> bool:
    """Holds the file's choice to the flow's words, as a healed control is held to the old one's."""
    label = selector.label
    if not label:
        return control.editable or not meant(control) & DESTRUCTIVE  # the file does not know its row
    if labels.fit(control, label) >= labels.EXACT:
        return True
    if is_locator(label):
        return control.editable or not (meant(control) - concepts(label)) & (repair.NEVER_STANDS_IN | labels.UNDOING)
    captions = labels.captions_of(control)
    shows_a_choice = captions and not any(same_label(caption, control.name) for caption in captions)
    if _is_risky(control) or shows_a_choice:
        return False
    if control.href and not any(map(str.isdigit, label)):
        return not (actions(control.name) - actions(label)) & labels.UNDOING  # it was healed by its address
    return not repair.contradicts(label, without_count(control), is_field=selector.job != Purpose.CLICK)


def _the_one(selector: Selector, shared: SharedControl, same: list[Control], page: Page) -> Control | None:
    """Of namesakes, the flow says which is meant, or else the row that the control was in."""
    target = selector.target
    same = labels.nearest(selector, same, page) if target else same
    if target and target.nth:
        return None if labels.best_fit(selector, page) else labels.nth_of(same, target.nth)
    if shared.row and not (target and (target.within or target.role)):
        same = [control for control in same if name_digest(context_of(control, page)) == shared.row]
    return same[0] if same and all(same_thing(same[0], other) for other in same) else None


def swaps_from_shared(scripts: Scripts, learned: StepScript) -> list[Swap]:
    """Lists what a step's first pass on this machine healed, which is what neither the flow nor the file names."""
    swaps, shared = [], scripts.shared_for(learned.key) if scripts.heals_from_shared else ()
    for action in learned.actions:
        known = [control for control in shared if (control.job, control.label) == (action.job, action.label)]
        if not (new := action.control) or action.job not in LABELLED or new.markup or has_text(new.name, action.label):
            continue
        olds = [old for old in known if _can_be_healed(old) and repair.is_worded_alike(old.name, new.name)]
        if olds and not any(answers_to(new, control) for control in known):
            swaps.append(Swap(job=action.job, old=_as_action(olds[0]).control, new=new))
    return swaps


def is_shared(swap: Swap, shared: Sequence[SharedControl]) -> bool:
    """Says whether the shared controls have what a heal has chosen."""
    if swap.job == Purpose.OPEN:
        named: list[Named] = [menu for control in shared for menu in control.under]
    else:
        named = [control for control in shared if control.job == swap.job]
    return any(swap.new and answers_to(swap.new, control) for control in named)
