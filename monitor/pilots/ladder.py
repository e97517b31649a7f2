"""Finding a step's controls: by replay, then repair, then the built-in pilot. What was used is the next script."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, get_args

from monitor.domain.page import Control, Page
from monitor.domain.script import Action, Fingerprint, Purpose, StepScript, Swap
from monitor.domain.verdict import PilotName
from monitor.pilots import builtin, labels, repair, replay
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import fingerprint, has_appeared, signature
from monitor.pilots.meaning import DESTRUCTIVE, GOES_ON, concepts, meant, said
from monitor.pilots.rows import context_of
from monitor.pilots.selector import LABELLED, Found, Selector

MAX_HEALS = 3
_UNRATIONED = ("replay", "builtin")
_RUNGS: tuple[PilotName, ...] = get_args(PilotName)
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
    ) -> None:
        self.script, self._rejected = script, rejected
        # A step with no script has nothing to heal, and is learned whatever the limit.
        self._allowed = _RUNGS[: max(_RUNGS.index(furthest), 0 if script else _RUNGS.index("builtin")) + 1]
        self._learned = list(script.actions) if script else []
        self._heals = 0
        self._in_hand: dict[tuple[Purpose, str], Action] = {}
        self._opened: list[_Opening] = []  # since a control was last used
        self.used: list[Action] = []
        self.pilot: PilotName | None = None  # the last resort so far

    def allows(self, pilot: PilotName) -> bool:
        return pilot in self._allowed and (pilot in _UNRATIONED or self._heals < MAX_HEALS)

    def find(self, selector: Selector, page: Page) -> Found | None:
        candidates = self._narrowed(selector, eligible(selector, page), page)
        for one in candidates:  # in a later round it is the same control, whatever its hint now says
            if (selector.job, one.ref) in self._in_hand:
                return Found(selector, one, "replay", self._in_hand[selector.job, one.ref])
        placed = bool(selector.target and (selector.target.within or selector.target.nth))
        if selector.action and (
            known := selector.action.control
        ):  # with no `within` to go by, only the script knows its row
            candidates = [
                one for one in candidates if not meant(one) & DESTRUCTIVE or context_of(one, page) == known.context
            ]
        for action in self.known(selector):
            if action.control and (control := replay.locate(action.control, candidates, page, placed=placed)):
                return Found(selector, control, "replay", action)
        candidates = others = self.substitutes(selector, candidates, page)
        for action in self._missed(selector) if self.allows("repair") else ():
            if action.control and (control := repair.locate(action.control, candidates, page)):
                return Found(selector, control, "repair", action)
        if not self.allows("builtin") and selector.job != Purpose.DISMISS:
            return None
        if selector.job in LABELLED and self.known(
            selector
        ):  # a partial match could be the control next to one that is gone
            candidates = [control for control in candidates if labels.fit(control, selector.label) >= labels.EXACT]
        if selector.target and selector.target.nth and self.known(selector):
            return Found(selector, candidates[0], "builtin") if len(candidates) == 1 else None
        for pilot, locate in _BY_SIGHT.items():
            control = locate(selector, candidates, page) if pilot == "builtin" or self.allows(pilot) else None
            if control and not self._is_only_in_its_place(selector, control, page):
                return Found(selector, control, pilot)
        return self._by_place(selector, others, page)

    def known(self, selector: Selector) -> list[Action]:
        if selector.action:
            return [selector.action]
        return [one for one in (*self._learned, *self.used) if one.job == selector.job and one.label == selector.label]

    def substitutes(self, selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
        """The candidates without those that are known to be something else."""
        return [control for control in candidates if not self.objection(selector, control, page)]

    def objection(self, selector: Selector, control: Control, page: Page) -> str | None:
        """Why the control cannot stand in for the one that the script has, if it cannot."""
        name, missed = signature(control), [action.control for action in self._missed(selector) if action.control]
        if name in self.rejected_names(selector.job):
            return "a heal that chose it was rejected"
        if selector.job == Purpose.OPEN:
            return None
        if not missed or any(action.control and signature(action.control) == name for action in self.known(selector)):
            return None
        is_risky = not control.editable and meant(control) & repair.NEVER_STANDS_IN
        if is_risky and labels.fit(control, selector.label) < labels.EXACT:
            return "a control that deletes, pays, publishes or signs out never stands in for another"
        was_there = any(_was_beside(known, control, page) for known in missed)
        if was_there and not said(control) & SAYS_ITS_JOB.get(selector.job, set()):
            return "it was on the page together with the missing control, so it has another job"
        return None

    def way_to(self, selector: Selector) -> list[Action]:
        """The menus that the script opens just before it uses the control."""
        way: list[Action] = []
        actions = [action for action in self._learned if action.job != Purpose.DISMISS]
        for position, action in enumerate(actions):
            if action in self.known(selector):
                way += reversed(list(takewhile(lambda one: one.job == Purpose.OPEN, reversed(actions[:position]))))
        return way

    def has_opened(self, action: Action) -> bool:
        return any(opening.action == action for opening in self._opened)

    @property
    def is_on_a_new_way(self) -> bool:
        """A menu that the script does not have was opened, and no control has been used since."""
        return any(opening.action not in self._learned for opening in self._opened)

    def rejected_names(self, job: Purpose) -> set[str]:
        return {signature(swap.new) for swap in self._rejected if swap.new and swap.job == job}

    def may_do_without(self, selector: Selector) -> bool:
        """Whether a key may do the job of a button that the script has and the page has not."""
        was_rejected = any(swap.job == selector.job for swap in self._rejected)
        return not self.known(selector) or (self.allows("builtin") and not was_rejected)

    def keep(self, found: Found, page: Page, *, tool: str = "", text: str = "") -> Action:
        """Note a control that was really used."""
        selector = found.selector
        action = found.learned if found.pilot == "replay" else self._same_as_learned(found, page, tool, text)
        if not action:
            known = fingerprint(found.control, page, selector.anchor if selector.job == Purpose.SEND else None)
            action = Action(job=selector.job, label=selector.label, control=known, tool=tool, text=text)
        if selector.job in (Purpose.MESSAGE, Purpose.SEND):
            self._in_hand[selector.job, found.control.ref] = action
        if selector.job == Purpose.DISMISS:
            if found.pilot in ("model", "replay"):  # the built-in pilot will know it again by itself
                self._add(action, repeat=False)
            return action
        if selector.job == Purpose.OPEN:
            self._opened.append(_Opening(action, found.control, page, found.pilot))
            return action
        self._keep_way_to(found.control, page)
        if found.pilot not in _UNRATIONED and self._missed(selector) and action not in self.used:
            self._heals += 1
        self._add(action, repeat=selector.job in LABELLED and not selector.target)
        # In a later round, the control that was found in the first is not a replay.
        self.note_pilot(found.pilot if action in self._learned or found.pilot != "replay" else None)
        return action

    def keep_as_opening(self, opener: Control, before: Page) -> None:
        """The control that was last used has turned out only to open a menu."""
        action = Action(job=Purpose.OPEN, control=self.used.pop().control)
        self._opened.append(_Opening(action, opener, before, "model"))

    def keep_bare(self, tool: str, text: str, pilot: PilotName) -> None:
        self._add(Action(job=Purpose.NONE, tool=tool, text=text), repeat=True)
        self.note_pilot(pilot)

    def note_pilot(self, pilot: PilotName | None) -> None:
        if pilot:
            self.pilot = max(self.pilot or pilot, pilot, key=_RUNGS.index)

    def actions(self) -> tuple[Action, ...]:
        """The next script: what was used, and ways to close overlays that did not come up this time."""
        return (*self.used, *(one for one in self._learned if one.job == Purpose.DISMISS and one not in self.used))

    def _same_as_learned(self, found: Found, page: Page, tool: str, text: str) -> Action | None:
        """The model, or a search through menus, may come upon the very control that the script has."""
        if found.pilot != "model" and found.selector.job != Purpose.OPEN:
            return None
        for action in self.known(found.selector):
            is_used_alike = (action.tool, action.text) == (tool, text)
            if is_used_alike and action.control and replay.locate(action.control, [found.control], page):
                return action
        return None

    def _keep_way_to(self, control: Control, page: Page) -> None:
        """Of the menus that were opened, only those that brought the control into view are kept."""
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
            if action.control and (
                control := repair.locate_by_place(action.control, candidates, page, selector.anchor)
            ):
                return Found(selector, control, "repair", action)
        return None

    def _is_only_in_its_place(self, selector: Selector, box: Control, page: Page) -> bool:
        """Position is enough to pick a box at first sight, but not to replace one that we knew."""
        if selector.job not in (Purpose.USERNAME, Purpose.MESSAGE) or box.type == "email" or box.name.endswith("?"):
            return False
        if (said(box) | concepts(f"{box.field_name} {box.autocomplete}")) & (
            SAYS_ITS_JOB[selector.job] | {"send", "sign_in", "account"}
        ):
            return False
        return any(one.control and repair.is_another_field(one.control, box, page) for one in self._missed(selector))

    def _add(self, action: Action, *, repeat: bool) -> None:
        if repeat or action not in self.used:
            self.used.append(action)

    def _missed(self, selector: Selector) -> list[Action]:
        return [action for action in self.known(selector) if selector.action or action not in self.used]

    def _narrowed(self, selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
        """The flow's own words outrank any script."""
        if not selector.target:
            return candidates
        best = labels.best_fitting(selector, candidates, page)
        exact = best if best and labels.fit(best[0], selector.label) >= labels.EXACT else []
        if selector.target.nth and self.known(selector):
            return list(
                filter(
                    None,
                    [labels.nth_of(exact or best or self._renamed(selector, candidates, page), selector.target.nth)],
                )
            )
        return self._at_its_address(selector, exact, candidates, page) or exact or candidates

    def _at_its_address(
        self, selector: Selector, namesakes: list[Control], candidates: list[Control], page: Page
    ) -> list[Control]:
        """A link that still leads where the old one did outranks namesakes elsewhere, if its name is nearly theirs."""
        known = [action.control for action in self.known(selector) if action.control]
        there = [control for control in candidates if any(repair.has_its_address(one, control) for one in known)]
        if not namesakes or any(control in there for control in namesakes):
            return []
        return [one for one in self.substitutes(selector, there, page) if repair.is_respelled(selector.label, one.name)]

    def _renamed(self, selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
        prints = [action.control for action in self.known(selector) if action.control]
        names = {control.name for control in candidates for known in prints if repair.locate(known, [control], page)}
        names |= {known.name for known in prints}
        alike = [control for control in candidates if control.name in names]
        return alike if len({control.name for control in alike}) == 1 else []


def _was_beside(known: Fingerprint, control: Control, page: Page) -> bool:
    """A neighbour that was a link, and is still there, says nothing against a button of the same name."""
    name = signature(control)
    if name in known.linked_neighbours and not control.href:
        return not any(other.href and signature(other) == name for other in page.controls)
    return name in known.neighbours
