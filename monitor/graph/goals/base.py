"""What the loop needs to know about the thing it is trying to bring about."""

import time

from monitor.checks import reaction, triage
from monitor.checks.meaning import CONSEQUENTIAL, concepts, meant
from monitor.domain.keys import ENTER, ESCAPE, parse_keys
from monitor.domain.page import Control, Page
from monitor.domain.script import Job
from monitor.domain.text import quoted, words
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause, Finding
from monitor.graph.context import Work
from monitor.graph.moves import Move, Refused
from monitor.pilots.eligible import eligible
from monitor.pilots.want import Found, Want

_A_MOMENT = 0.15
_RESTLESS = 2  # seconds after which a page that never stops changing is taken as it is
_WAYS_OUT = {"close", "decline", "cancel", "accept", "acknowledge"}


class Goal:
    """Subclasses say when they have passed and what to do next; only `passed` can end one well."""

    wanted: tuple[str, ...] = ()  # texts that a snapshot must not leave out
    secrets: frozenset[str] = frozenset()  # those that may be typed
    task: str | None = None  # its words for the model; None where no control has to be found
    needs_model = False  # there is no point in trying anything else first

    def __init__(self, work: Work) -> None:
        self.work, self.attempt, self.ladder = work, work.attempt, work.ladder
        self.deadline = time.monotonic() + work.timeout
        self.obstacle: tuple[Control, str] | None = None  # a control that was found and could not be used, and why
        self._true_since: dict[str, float] = {}

    def passed(self, page: Page) -> bool:
        """May raise StepFailed."""
        raise NotImplementedError

    def failure(self, page: Page) -> Finding:
        """Why it has not passed, now that time is up."""
        raise NotImplementedError

    def awaiting(self, page: Page) -> bool:
        """It is the site's turn, so no pilot is asked."""
        return False

    def lost(self, page: Page) -> bool:
        """Time is up because a control cannot be found, which is the only reason to try another pilot."""
        return not self.awaiting(page) and not self.obstacle

    def plan(self, page: Page) -> Move | None:
        return None

    def missing(self) -> Want | None:
        """What the model should first be offered the likeliest candidates for."""
        return None

    def admit(self, tool: str, control: Control | None, text: str, page: Page) -> Move:
        """The model's action as a move in this goal. Raises Refused."""
        raise Refused(f"this task does not use {tool}")

    @property
    def submitted(self) -> bool:
        """Whether everything that a pilot could do has been done."""
        return False

    def accepts_report(self) -> bool:
        """The model says that it is done. Code still decides; this says whether there is anything to decide on."""
        return False

    def did(self, move: Move, deed: Deed) -> None:
        """The move has reached the page."""

    def carried(self, move: Move) -> tuple[str, ...]:
        """The typed texts that this move would send."""
        return ()

    def confirms(self, move: Move, question: str) -> bool:
        """Whether to say yes to a native dialog that the move brought up."""
        return False

    def calm(self, page: Page, quiet: float = _A_MOMENT, *, about: str = "", holds: bool = True) -> bool:
        """Whether a condition holds on a settled page, or has held for a while on a restless one."""
        if not holds:
            self._true_since.pop(about, None)
            return False
        since = self._true_since.setdefault(about, page.at)
        # What has come true just in time must not fail for want of a moment's calm.
        just_in_time = quiet <= _A_MOMENT and page.at >= self.deadline
        return (not page.loading and page.quiet >= quiet) or page.at - since >= quiet + _RESTLESS or just_in_time

    def restart_clock(self) -> None:
        self.deadline = time.monotonic() + self.work.timeout
        self._true_since.clear()

    def answered(self, deed: Deed) -> bool:
        return all(request.answered for request in self.work.requests_since(deed))

    def unanswered(self, deed: Deed) -> Finding | None:
        waiting = [request for request in self.work.requests_since(deed) if not request.answered]
        return triage.no_answer(waiting[0], self.work.timeout) if waiting else None

    def not_found(self, what: str, page: Page) -> Finding:
        seen = triage.glimpse(page)
        return Finding(Cause.CONTROL_MISSING, f"Could not find {what}. The site shows {seen}.", what, seen)

    def by_model(self, want: Want, control: Control | None, page: Page) -> Found:
        """The model's choice has to be fit for the job like any other."""
        if not control or control not in self.ladder.substitutes(want, eligible(want, page)):
            raise Refused(f"{quoted(control.name if control else '')} cannot be used for this task")
        return Found(want, control, "model")

    def admit_aside(self, tool: str, control: Control | None, text: str, page: Page) -> Move | None:
        """What the model may do in any task: close an overlay, and leave a page that has no way on."""
        if tool == "press_key" and keys_of(text) == (ESCAPE,):
            return Move(tool, text=text, by="model")
        if tool == "click" and control and control.layer and not meant(control) & CONSEQUENTIAL:
            covers = any(one.covered and one.layer != control.layer for one in page.controls)
            has_fields = any(one.editable and one.layer == control.layer for one in page.controls)
            ours = any(all(one.layer != control.layer for one in deed.before.controls) for deed in self.own_deeds())
            closes = meant(control) & _WAYS_OUT or (not words(control.name) and not has_fields)
            if (covers and closes and not ours) or (self.obstacle and self.obstacle[0].layer != control.layer):
                return Move(tool, self.by_model(Want(Job.DISMISS), control, page))
        return None

    def own_deeds(self) -> list[Deed]:
        return [deed for deed in self.work.deeds if deed.control and not deed.incidental]

    def refuse_detour(self, page: Page) -> None:
        clicks = [deed for deed in self.own_deeds()[-1:] if deed.tool == "click"]
        if self.obstacle or not all(reaction.reacted(deed, page, self.attempt.tab.requests) for deed in clicks):
            raise Refused("a control that does not work is a fault to report, not to go round")

    def admit_address(self, url: str, page: Page, *, named_in: str = "") -> Move:
        """An address would go round a link that is missing or dead."""
        self.refuse_detour(page)
        is_named = len(url) > 1 and url in named_in
        if not is_named and not (self.attempt.model_drives or self.needs_model):
            raise Refused("use the site's own links and buttons")
        if (concepts(url.partition("//")[2].partition("/")[2] or url) & CONSEQUENTIAL) - concepts(named_in):
            raise Refused("the task does not ask for that page")
        return Move("navigate", text=url, by="model")


def keys_of(text: str) -> tuple[str, ...]:
    try:
        return parse_keys(text)
    except ValueError as error:
        raise Refused(str(error)) from None


def is_enter(tool: str, text: str) -> bool:
    return tool == "press_key" and keys_of(text)[-1] == ENTER


def holds(box: Control, text: str) -> bool:
    """Boxes reformat what is typed, so only letters and digits are compared."""
    if box.is_password:
        return box.raw_value == text
    bare = [words(one).replace(" ", "") or one.strip() for one in (box.raw_value, text)]
    return bare[0] == bare[1]
