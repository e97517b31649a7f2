"""Finds a step's controls by replay, the shared controls, repair, then by sight. What was used is the next script.

The cheapest pilot goes first, because a check that runs every few minutes must be free and repeatable on an ordinary
day.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, get_args

from monitor.domain.page import Control, Page
from monitor.domain.script import Action, Fingerprint, Purpose, StepScript, Swap
from monitor.domain.text import same_label, words
from monitor.domain.verdict import PilotName
from monitor.pilots import builtin, counts, labels, repair
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import find_again, fingerprint, has_appeared, is_look_alike, signature
from monitor.pilots.meaning import DESTRUCTIVE, GOES_ON, concepts, meant, said
from monitor.pilots.rows import context_of
from monitor.pilots.selector import LABELLED, Found, Selector
from monitor.pilots.shared import SharedRoute

MAX_HEALS = 3
_WITHOUT_LIMIT = ("replay", "builtin")
_PILOTS: tuple[PilotName, ...] = get_args(PilotName)
# Those between repair and the model, which need no script.
_BY_SIGHT: dict[PilotName, Callable[[Selector, list[Control], Page], Control | None]] = {
    "builtin": builtin.locate,
}
SAYS_ITS_JOB = {
    Purpose.ENTRY: {"sign_in"},
    Purpose.USERNAME: {"email", "user"},
    Purpose.PASSWORD: {"password"},
    Purpose.SUBMIT: GOES_ON,
    Purpose.MESSAGE: {"message", "chat"},
    Purpose.SEND: {"send"},
}


class _Opening(NamedTuple):
    action: Action
    opener: Control
    before: Page
    pilot: PilotName


class Ladder:
    def __init__(
        self,
        script: StepScript | None,
        *,
        furthest: PilotName = "model",
        rejected: Sequence[Swap] = (),
        optional: bool = False,
        one_of_several: bool = False,
        shared: SharedRoute | None = None,
    ) -> None:
        self.shared = shared or SharedRoute()
        self.script, self._rejected, self._optional = script, rejected, optional
        self._may_be_absent = optional or one_of_several
        # A step with no script has nothing to heal, and is learned whatever the limit.
        self._allowed = _PILOTS[: max(_PILOTS.index(furthest), 0 if script else _PILOTS.index("builtin")) + 1]
        self._learned = list(script.actions) if script else []
        self._heals = 0
        self._chat_controls: dict[tuple[Purpose, str], Action] = {}
        self._opened: list[_Opening] = []  # since a control was last used
        self.used: list[Action] = []
        self.names: dict[str, str] = {}  # what the script calls each control that was used, by its ref
        self.pilot: PilotName | None = None  # the last resort so far

    def allows(self, pilot: PilotName) -> bool:
        # An optional control is often rightly missing, and then nothing must stand in for it.
        may_heal = self._heals < MAX_HEALS and (bool(self.used) or not self._optional)
        return pilot in self._allowed and (pilot in _WITHOUT_LIMIT or may_heal)

    def find(self, selector: Selector, page: Page) -> Found | None:
        if selector.action and self.shared.has(selector.action):  # of a `do` that has no script here
            return self._from_shared(selector, eligible(selector, page), page)
        candidates = self._narrowed(selector, eligible(selector, page), page)
        for candidate in candidates:  # in a later round it is the same control, whatever its hint now says
            if (selector.job, candidate.ref) in self._chat_controls:
                return Found(selector, candidate, "replay", self._chat_controls[selector.job, candidate.ref])
        if selector.action and (known := selector.action.control):
            # With no `within` to go by, only the script knows its row.
            candidates = [control for control in candidates if _is_harmless_or_in_its_row(known, control, page)]
        candidates = [control for control in candidates if not self._is_look_alike(selector, control, page)]
        for action in self.known(selector):
            if action.control and (control := self._replayed(action.control, selector, candidates, page)):
                return Found(selector, control, "replay", action)
        if self.shared.controls and (found := self._from_shared(selector, eligible(selector, page), page)):
            return found
        candidates = others = self.substitutes(selector, candidates, page)
        for action in self._missed(selector) if self.allows("repair") else ():
            if action.control and (control := _repaired(action.control, selector, candidates, page)):
                return Found(selector, control, "repair", action)
        if not self.allows("builtin") and selector.job != Purpose.DISMISS:
            return None
        if selector.job in LABELLED and self.known(selector):  # a partial match could be a missing control's neighbour
            candidates = [control for control in candidates if self._is_named_as_well(selector, control)]
        if selector.job in LABELLED and self._may_be_absent and not self.used:  # and so could one that was never seen
            candidates = [control for control in candidates if not labels.is_only_part_of(selector.label, control)]
        candidates = [control for control in candidates if not self.shared.may_be_a_neighbour(selector, control)]
        if selector.target and selector.target.nth and self.known(selector):
            return Found(selector, candidates[0], "builtin") if len(candidates) == 1 else None
        for pilot, locate in _BY_SIGHT.items():
            control = locate(selector, candidates, page) if pilot == "builtin" or self.allows(pilot) else None
            if control and not self._is_only_in_its_place(selector, control, page):
                return Found(selector, control, pilot)
        return self._by_place(selector, others, page) or self._repaired_from_shared(selector, others, page)

    @property
    def route(self) -> Sequence[Action]:
        """Returns the actions of its script or, where it has none here, the shared ones."""
        return self._learned or self.shared.actions

    def known(self, selector: Selector) -> list[Action]:
        if selector.action:
            return [selector.action]
        actions = (*self._learned, *self.used)
        return [action for action in actions if action.job == selector.job and action.label == selector.label]

    def substitutes(self, selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
        """Returns the candidates without those that are known to be something else."""
        return [control for control in candidates if not self.objection(selector, control, page)]

    def objection(self, selector: Selector, control: Control, page: Page) -> str | None:
        """Says why the control cannot stand in for the one that the script has, if it cannot."""
        name, missed = signature(control), _controls_of(self._missed(selector))
        if name in self.rejected_names(selector.job):
            return "a heal that chose it was rejected"
        if selector.job == Purpose.OPEN:
            return None
        if self._is_look_alike(selector, control, page):
            return "it only looks like the missing control"
        if not missed or any(action.control and signature(action.control) == name for action in self.known(selector)):
            return None
        is_risky = not control.editable and meant(control) & repair.NEVER_STANDS_IN
        if is_risky and labels.fit(control, selector.label) < labels.EXACT:
            return "a control that deletes, pays, publishes or signs out never stands in for another"
        if any(known.markup and _has_new_consequences(known, control) for known in missed):
            return "it now says that it does something else"
        was_there = any(_was_beside(known, control, page) for known in missed)
        if was_there and not said(control) & SAYS_ITS_JOB.get(selector.job, set()):
            return "it was on the page together with the missing control, so it has another job"
        return None

    def way_to(self, selector: Selector) -> list[Action]:
        """Returns the menus that the script opens just before it uses the control."""
        way: list[Action] = []
        actions = [action for action in self._learned if action.job != Purpose.DISMISS]
        for position, action in enumerate(actions):
            if action in self.known(selector):
                openings = takewhile(lambda earlier: earlier.job == Purpose.OPEN, reversed(actions[:position]))
                way += reversed(list(openings))
        return way

    def has_opened(self, action: Action) -> bool:
        return any(opening.action == action for opening in self._opened)

    @property
    def is_on_a_new_way(self) -> bool:
        """Says whether a menu that the script does not have was opened, and no control has been used since."""
        return any(opening.action not in self._learned for opening in self._opened)

    def rejected_names(self, job: Purpose) -> set[str]:
        return {signature(swap.new) for swap in self._rejected if swap.new and swap.job == job}

    def may_do_without(self, selector: Selector) -> bool:
        """Says whether a key may do the job of a button that the script has and the page has not."""
        was_rejected = any(swap.job == selector.job for swap in self._rejected)
        return not self.known(selector) or (self.allows("builtin") and not was_rejected)

    def keep(self, found: Found, page: Page, *, tool: str = "", text: str = "") -> Action:
        """Notes a control that was really used."""
        selector = found.selector
        is_replayed = found.pilot == "replay" and not self.shared.has(found.learned)
        action = found.learned if is_replayed else self._same_as_learned(found, page, tool, text)
        if not action:
            known = fingerprint(found.control, page, selector.anchor if selector.job == Purpose.SEND else None)
            if selector.target and labels.is_in_markup(selector, found.control):
                known = known.model_copy(update={"markup": selector.label})
            action = Action(job=selector.job, label=selector.label, control=known, tool=tool, text=text)
        self.names[found.control.ref] = signature(action.control or found.control)
        if selector.job in (Purpose.MESSAGE, Purpose.SEND):
            self._chat_controls[selector.job, found.control.ref] = action
        if selector.job == Purpose.DISMISS:
            if found.pilot in ("model", "replay"):  # the built-in pilot will know it again by itself
                self._add(action, repeat=False)
            return action
        if selector.job == Purpose.OPEN:
            self._opened.append(_Opening(action, found.control, page, found.pilot))
            return action
        self._keep_way_to(found.control, page)
        if found.pilot not in _WITHOUT_LIMIT and self._missed(selector) and action not in self.used:
            self._heals += 1
        self._add(action, repeat=selector.job in LABELLED and not selector.target)
        # In a later round, the control that was found in the first is not a replay.
        self.note_pilot(found.pilot if action in self._learned or not is_replayed else None)
        return action

    def keep_as_opening(self, opener: Control, before: Page) -> None:
        """Notes that the control that was last used has turned out only to open a menu."""
        action = Action(job=Purpose.OPEN, control=self.used.pop().control)
        self._opened.append(_Opening(action, opener, before, "model"))

    def keep_bare(self, tool: str, text: str, pilot: PilotName) -> None:
        self._add(Action(job=Purpose.NONE, tool=tool, text=text), repeat=True)
        self.note_pilot(pilot)

    def note_pilot(self, pilot: PilotName | None) -> None:
        if pilot:
            self.pilot = max(self.pilot or pilot, pilot, key=_PILOTS.index)

    def actions(self) -> tuple[Action, ...]:
        """Returns the next script: what was used, and ways to close overlays that did not come up this time."""
        dismissals = [action for action in self._learned if action.job == Purpose.DISMISS and action not in self.used]
        return (*self.used, *dismissals)

    def _replayed(
        self, known: Fingerprint, selector: Selector, candidates: list[Control], page: Page
    ) -> Control | None:
        """Finds the script's control. One that the flow names by its markup or its caption may show anything."""
        if known.markup:
            candidates = [control for control in candidates if labels.is_in_markup(selector, control)]
        control = find_again(known, candidates, page, placed=_is_placed(selector), label=selector.label)
        if control or not selector.target:
            return control
        if known.markup:
            named = labels.nearest(selector, self.substitutes(selector, candidates, page), page)
        else:
            named = [control for control in candidates if _shows_another_choice(known, control, selector.label)]
        return named[0] if len(named) == 1 and repair.is_same_kind(known, named[0]) else None

    def _from_shared(self, selector: Selector, candidates: list[Control], page: Page) -> Found | None:
        """Finds a shared control. Where it takes the place of the script's own, it is a heal, with a heal's guards."""
        substitutes = self.substitutes(selector, candidates, page)
        found = self.shared.find(selector, substitutes, page, besides=(*self._learned, *self.used))
        if not found or not self._learned or not self.known(selector):
            return found
        return next((Found(selector, found.control, "repair", action) for action in self._missed(selector)), None)

    def _repaired_from_shared(self, selector: Selector, candidates: list[Control], page: Page) -> Found | None:
        """Heals a step that has no script here yet. As with a script, an optional one's first control is not healed."""
        may_heal = not self.script and self._heals < MAX_HEALS and (bool(self.used) or not self._optional)
        return self.shared.repair(selector, candidates, page) if may_heal and self.shared.may_heal else None

    def _is_named_as_well(self, selector: Selector, control: Control) -> bool:
        by_markup = any(known.markup for known in _controls_of(self.known(selector)))
        return labels.fit(control, selector.label) >= labels.EXACT or (
            by_markup and labels.is_in_markup(selector, control)
        )

    def _is_look_alike(self, selector: Selector, control: Control, page: Page) -> bool:
        known = _controls_of(self.known(selector)) if selector.target else []
        return bool(known) and all(is_look_alike(old, control, page, selector.label) for old in known)

    def _same_as_learned(self, found: Found, page: Page, tool: str, text: str) -> Action | None:
        """Returns the script's action if the model, or a search through menus, came upon that very control."""
        if (found.pilot != "model" and found.selector.job != Purpose.OPEN) or self.shared.has(found.selector.action):
            return None
        for action in self.known(found.selector):
            is_used_alike = (action.tool, action.text) == (tool, text)
            if is_used_alike and action.control and find_again(action.control, [found.control], page):
                return action
        return None

    def _keep_way_to(self, control: Control, page: Page) -> None:
        """Keeps only those of the opened menus that brought the control into view."""
        way: list[_Opening] = []
        for opening in reversed(self._opened):
            if has_appeared(control, opening.before, page):
                way.insert(0, opening)
                control, page = opening.opener, opening.before
        for opening in way:
            self._add(opening.action, repeat=True)
            self.note_pilot("replay" if opening.action in self._learned else opening.pilot)
        self._opened = []

    def _by_place(self, selector: Selector, candidates: list[Control], page: Page) -> Found | None:
        knows_requests = self.script is not None and self.script.sends is not None
        if selector.job not in (Purpose.CLICK, Purpose.SEND) or not knows_requests or not self.allows("repair"):
            return None
        for action in self._missed(selector):
            control = action.control and repair.locate_by_place(action.control, candidates, page, selector.anchor)
            if control:
                return Found(selector, control, "repair", action)
        return None

    def _is_only_in_its_place(self, selector: Selector, box: Control, page: Page) -> bool:
        """Says whether only position speaks for a box. That may pick one at first, but not replace a known one."""
        if selector.job not in (Purpose.USERNAME, Purpose.MESSAGE) or box.type == "email" or box.name.endswith("?"):
            return False
        about = said(box) | concepts(f"{box.field_name} {box.autocomplete}")
        if about & (SAYS_ITS_JOB[selector.job] | {"send", "sign_in", "account"}):
            return False
        return any(repair.is_another_field(known, box, page) for known in _controls_of(self._missed(selector)))

    def _add(self, action: Action, *, repeat: bool) -> None:
        if repeat or action not in self.used:
            self.used.append(action)

    def _missed(self, selector: Selector) -> list[Action]:
        return [action for action in self.known(selector) if selector.action or action not in self.used]

    def _narrowed(self, selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
        """Narrows the candidates by the flow's own words, which outrank any script."""
        if not selector.target:
            return candidates
        best = labels.best_fitting(selector, candidates, page)
        exact = best if best and labels.fit(best[0], selector.label) >= labels.EXACT else []
        best = [control for control in best if not labels.is_in_markup(selector, control)]
        if not exact and any(known.markup for known in _controls_of(self.known(selector))):
            marked = [control for control in candidates if labels.is_in_markup(selector, control)]
            exact = labels.best_fitting(selector, marked, page)
        if selector.target.nth and self.known(selector):
            nth = labels.nth_of(exact or best or self._renamed(selector, candidates, page), selector.target.nth)
            return [nth] if nth else []
        return self._at_its_address(selector, exact, candidates, page) or exact or candidates

    def _at_its_address(
        self, selector: Selector, namesakes: list[Control], candidates: list[Control], page: Page
    ) -> list[Control]:
        """Prefers a link that still leads where the old one did to namesakes, if its name is nearly theirs."""
        known = _controls_of(self.known(selector))
        there = [control for control in candidates if any(repair.has_its_address(old, control) for old in known)]
        if not namesakes or any(control in there for control in namesakes):
            return []
        substitutes = self.substitutes(selector, there, page)
        return [control for control in substitutes if repair.is_respelled(selector.label, control.name)]

    def _renamed(self, selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
        fingerprints = _controls_of(self.known(selector))
        names = {
            control.name for control in candidates for known in fingerprints if repair.locate(known, [control], page)
        }
        names |= {known.name for known in fingerprints}
        alike = [control for control in candidates if control.name in names]
        return alike if len({control.name for control in alike}) == 1 else []


def _controls_of(actions: list[Action]) -> list[Fingerprint]:
    return [action.control for action in actions if action.control]


def _is_placed(selector: Selector) -> bool:
    return bool(selector.target and (selector.target.within or selector.target.nth or selector.target.role))


def _repaired(known: Fingerprint, selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    """Finds a renamed control, or one that is as it was but for the markup that the flow names it by."""
    unmarked = find_again(known, candidates, page, placed=_is_placed(selector)) if known.markup else None
    return unmarked or repair.locate(known, candidates, page)


def _shows_another_choice(known: Fingerprint, control: Control, label: str) -> bool:
    has_caption = any(same_label(caption, label) for caption in labels.captions_of(control))
    return has_caption and control.role == known.role and not same_label(known.name, label)


def _has_new_consequences(known: Fingerprint, control: Control) -> bool:
    meant_before = concepts(known.name if words(known.name) else f"{known.markup} {known.id} {known.test_id}")
    return not control.editable and bool((meant(control) - meant_before) & (repair.NEVER_STANDS_IN | labels.UNDOING))


def _is_harmless_or_in_its_row(known: Fingerprint, control: Control, page: Page) -> bool:
    return not meant(control) & DESTRUCTIVE or context_of(control, page) == known.context


def _was_beside(known: Fingerprint, control: Control, page: Page) -> bool:
    """Says whether it was the old control's neighbour. A link that is still there does not count against a button."""
    name = signature(control)
    if name in known.linked_neighbours and not control.href:
        return not any(other.href and signature(other) == name for other in page.controls)
    was_recounted = counts.count_of(control) and any(counts.fits(control, other) for other in known.neighbours)
    return name in known.neighbours or bool(was_recounted)
