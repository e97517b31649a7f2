"""Finding a step's controls: by replay, then repair, then the built-in pilot. What was used is the next script."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import get_args

from monitor.checks.meaning import DESTRUCTIVE, GOES_ON, concepts, meant, said
from monitor.domain.page import Control, Page
from monitor.domain.pilots import PilotName
from monitor.domain.script import Action, Job, StepScript, Swap
from monitor.pilots import repair, replay
from monitor.pilots.builtin import labels
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import fingerprint, signature
from monitor.pilots.rows import context_of
from monitor.pilots.want import LABELLED, Found, Want

MAX_HEALS = 3
_UNRATIONED = ("replay", "builtin")
_RUNGS: tuple[PilotName, ...] = get_args(PilotName)
# Those between repair and the model need no script. Each is the function `locate` in pilots/NAME.py.
_BY_SIGHT = {name: import_module(f"monitor.pilots.{name}").locate for name in _RUNGS[_RUNGS.index("builtin") : -1]}
_NEVER_STANDS_IN = DESTRUCTIVE | {"publish"}
_SAYS_ITS_JOB = {
    Job.ENTRY: {"sign_in"},
    Job.USERNAME: {"email", "user"},
    Job.PASSWORD: {"password"},
    Job.SUBMIT: GOES_ON,
    Job.MESSAGE: {"message", "chat"},
    Job.SEND: {"send"},
}


class Ladder:
    def __init__(
        self,
        script: StepScript | None,
        *,
        furthest: PilotName = "model",
        rejected: Sequence[Swap] = (),
        has_socket: Callable[[], bool] = lambda: True,
    ) -> None:
        """What a click sends over a socket cannot be held back."""
        self.script, self._rejected, self._has_socket = script, rejected, has_socket
        # A step with no script has nothing to heal, and is learned whatever the limit.
        self._allowed = _RUNGS[: max(_RUNGS.index(furthest), 0 if script else _RUNGS.index("builtin")) + 1]
        self._learned = list(script.actions) if script else []
        self._heals = 0
        self._in_hand: dict[tuple[Job, str], Action] = {}
        self.used: list[Action] = []
        self.pilot: PilotName | None = None  # the last resort so far

    def allows(self, pilot: PilotName) -> bool:
        return pilot in self._allowed and (pilot in _UNRATIONED or self._heals < MAX_HEALS)

    def find(self, want: Want, page: Page) -> Found | None:
        candidates = self._narrowed(want, eligible(want, page), page)
        for one in candidates:  # in a later round it is the same control, whatever its hint now says
            if (want.job, one.ref) in self._in_hand:
                return Found(want, one, "replay", self._in_hand[want.job, one.ref])
        placed = bool(want.target and (want.target.within or want.target.nth))
        if want.action and (known := want.action.control):  # with no `within` to go by, only the script knows its row
            candidates = [
                one for one in candidates if not meant(one) & DESTRUCTIVE or context_of(one, page) == known.context
            ]
        for action in self.known(want):
            if action.control and (control := replay.locate(action.control, candidates, page, placed=placed)):
                return Found(want, control, "replay", action)
        candidates = others = self.substitutes(want, candidates)
        for action in self._missed(want) if self.allows("repair") else ():
            if action.control and (control := repair.locate(action.control, candidates, page)):
                return Found(want, control, "repair", action)
        if not self.allows("builtin") and want.job != Job.DISMISS:
            return None
        if want.job in LABELLED and self.known(want):  # a partial match could be the control next to one that is gone
            candidates = [control for control in candidates if labels.fit(control, want.label) >= labels.EXACT]
        if want.target and want.target.nth and self.known(want):
            return Found(want, candidates[0], "builtin") if len(candidates) == 1 else None
        for pilot, locate in _BY_SIGHT.items():
            control = locate(want, candidates, page) if pilot == "builtin" or self.allows(pilot) else None
            if control and not self._is_only_in_its_place(want, control, page):
                return Found(want, control, pilot)
        return self._by_place(want, others, page)

    def known(self, want: Want) -> list[Action]:
        if want.action:
            return [want.action]
        return [one for one in (*self._learned, *self.used) if one.job == want.job and one.label == want.label]

    def substitutes(self, want: Want, candidates: list[Control]) -> list[Control]:
        """Without those known to be something else: there beside it all along, or rejected by a person."""
        others = {name for action in self._missed(want) if action.control for name in action.control.neighbours}
        others -= {signature(action.control) for action in self.known(want) if action.control}
        rejected = self.rejected_names(want.job)
        # Whatever it is called, a destructive control never stands in for another.
        if any(action.control for action in self._missed(want)):
            called = {signature(action.control) for action in self.known(want) if action.control}
            risky = [control for control in candidates if not control.editable and meant(control) & _NEVER_STANDS_IN]
            rejected |= {signature(one) for one in risky if labels.fit(one, want.label) < labels.EXACT} - called
        return [
            control
            for control in candidates
            if signature(control) not in rejected
            and (signature(control) not in others or said(control) & _SAYS_ITS_JOB.get(want.job, set()))
        ]

    def rejected_names(self, job: Job) -> set[str]:
        return {signature(swap.new) for swap in self._rejected if swap.new and swap.job == job}

    def may_do_without(self, want: Want) -> bool:
        """Whether a key may do the job of a button that the script has and the page has not."""
        was_rejected = any(swap.job == want.job for swap in self._rejected)
        return not self.known(want) or (self.allows("builtin") and not was_rejected)

    def keep(self, found: Found, page: Page, *, tool: str = "", text: str = "") -> Action:
        """Note a control that was really used."""
        want = found.want
        if found.pilot == "replay" and found.learned:
            action = found.learned
        else:
            known = fingerprint(found.control, page, want.anchor if want.job == Job.SEND else None)
            action = Action(job=want.job, label=want.label, control=known, tool=tool, text=text)
        if want.job in (Job.MESSAGE, Job.SEND):
            self._in_hand[want.job, found.control.ref] = action
        if want.job == Job.DISMISS:
            if found.pilot in ("model", "replay"):  # the built-in pilot will know it again by itself
                self._add(action, repeat=False)
            return action
        self._heals += found.pilot not in _UNRATIONED and bool(self._missed(want)) and action not in self.used
        self._add(action, repeat=want.job in LABELLED and not want.target)
        # In a later round, the control that was found in the first is not a replay.
        self.note_pilot(found.pilot if action in self._learned or found.pilot != "replay" else None)
        return action

    def keep_bare(self, tool: str, text: str, pilot: PilotName) -> None:
        self._add(Action(job=Job.NONE, tool=tool, text=text), repeat=True)
        self.note_pilot(pilot)

    def note_pilot(self, pilot: PilotName | None) -> None:
        if pilot:
            self.pilot = max(self.pilot or pilot, pilot, key=_RUNGS.index)

    def actions(self) -> tuple[Action, ...]:
        """The next script: what was used, and ways to close overlays that did not come up this time."""
        return (*self.used, *(one for one in self._learned if one.job == Job.DISMISS and one not in self.used))

    def _by_place(self, want: Want, candidates: list[Control], page: Page) -> Found | None:
        knows_writes = self.script is not None and self.script.sends is not None
        can_hold_back = knows_writes and not self._has_socket()
        if want.job not in (Job.CLICK, Job.SEND) or not can_hold_back or not self.allows("repair"):
            return None
        for action in self._missed(want):
            if action.control and (control := repair.locate_by_place(action.control, candidates, page, want.anchor)):
                return Found(want, control, "repair", action)
        return None

    def _is_only_in_its_place(self, want: Want, box: Control, page: Page) -> bool:
        """Position is enough to pick a box at first sight, but not to replace one that we knew."""
        if want.job not in (Job.USERNAME, Job.MESSAGE) or box.type == "email" or box.name.endswith("?"):
            return False
        if (said(box) | concepts(f"{box.field_name} {box.autocomplete}")) & (
            _SAYS_ITS_JOB[want.job] | {"send", "sign_in", "account"}
        ):
            return False
        return any(one.control and repair.is_another_field(one.control, box, page) for one in self._missed(want))

    def _add(self, action: Action, *, repeat: bool) -> None:
        if repeat or action not in self.used:
            self.used.append(action)

    def _missed(self, want: Want) -> list[Action]:
        return [action for action in self.known(want) if want.action or action not in self.used]

    def _narrowed(self, want: Want, candidates: list[Control], page: Page) -> list[Control]:
        """The flow's own words outrank any script."""
        if not want.target:
            return candidates
        best = labels.best_fitting(want, candidates, page)
        exact = best if best and labels.fit(best[0], want.label) >= labels.EXACT else []
        if want.target.nth and self.known(want):
            return list(
                filter(None, [labels.nth_of(exact or best or self._renamed(want, candidates, page), want.target.nth)])
            )
        return exact or candidates

    def _renamed(self, want: Want, candidates: list[Control], page: Page) -> list[Control]:
        prints = [action.control for action in self.known(want) if action.control]
        names = {control.name for control in candidates for known in prints if repair.locate(known, [control], page)}
        names |= {known.name for known in prints}
        alike = [control for control in candidates if control.name in names]
        return alike if len({control.name for control in alike}) == 1 else []
