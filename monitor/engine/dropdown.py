"""Choosing an option from a drop-down list."""

from collections.abc import Iterator, Sequence

from monitor.browser.devtools import NotDelivered
from monitor.browser.user_input import READ_ONLY
from monitor.domain import awake
from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.text import has_text, quoted, same_label
from monitor.domain.values import ESCAPE
from monitor.domain.verdict import Cause
from monitor.engine.attempt import Attempt
from monitor.engine.plan import Refused
from monitor.pilots.meaning import DESTRUCTIVE, meant
from monitor.pilots.selector import same_thing

_CHOICE_ROLES = PRESS_ROLES | {"menuitemradio"}
_FILTER_AFTER = 0.8  # seconds
_REDRAW_WITHIN = 0.8  # seconds after a scroll; a list that has drawn nothing new by then is at its end
_BESIDE_ITS_BOX = 100  # pixels, at most, to a picker's nearest choice


def choose(attempt: Attempt, picker: Control, text: str, page: Page, deadline: float) -> None:
    option = attempt.vault.scrub(text)
    if picker.tag == "select":
        if not (label := _best(option, picker.options)):
            raise NotDelivered(f"without the option {quoted(option)}")
        return attempt.user_input.pick(picker, attempt.vault.reveal(label))
    if picker.role != "listbox":
        attempt.user_input.click(picker)
    deadline = max(deadline, awake.now() + 2 * _FILTER_AFTER)
    if choice := _OpenList(attempt, picker, text, page, deadline).find(option):
        return attempt.user_input.click(choice)
    attempt.user_input.press((ESCAPE,))
    raise Refused(f"{quoted(picker.name)} does not offer {quoted(option)}")


def fill(attempt: Attempt, box: Control, text: str, before: Page) -> None:
    """Types the text. A read-only box that opens a picker instead is given the choice of that name."""
    try:
        return attempt.user_input.type(box, attempt.vault.reveal_with_code(text))
    except NotDelivered as error:
        if error.reason != READ_ONLY or box.is_password:
            raise
    page, option = attempt.tab.look([text]), attempt.vault.scrub(text)
    appeared = [control for control in page.controls if not before.control(control.ref)]
    choices = [control for control in appeared if control.role in _CHOICE_ROLES]
    if len(choices) < 2 or all(choice.box.gap(box.box) > _BESIDE_ITS_BOX for choice in choices):
        raise NotDelivered(READ_ONLY)
    named = [choice for choice in choices if same_label(choice.name, option) and not meant(choice) & DESTRUCTIVE]
    if not named or not all(same_thing(named[0], choice) for choice in named):
        why = f"{quoted(box.name)} does not accept typing, and its picker has no single choice called {quoted(option)}"
        raise Refused(f"{why}. Click the box, and then what a person would pick", Cause.BAD_STEP)
    return attempt.user_input.click(named[-1])


class _OpenList:
    """Searches a list that a script draws, by filtering or scrolling it if need be."""

    def __init__(self, attempt: Attempt, picker: Control, text: str, before: Page, deadline: float) -> None:
        self._attempt, self._picker, self._text, self._deadline = attempt, picker, text, deadline
        self._old = {control.ref for control in before.controls if control.role != "option"}
        self._drawn: list[Control] = []  # the options at the last look

    def find(self, option: str) -> Control | None:
        user_input, picker = self._attempt.user_input, self._picker
        changed_at, has_filtered = awake.now(), False
        while awake.now() < self._deadline:
            page = self._look()
            settled, box = page.settled, page.control(picker.ref) or picker  # opening may have unlocked it
            takes_text = box.editable and not box.read_only
            kind = user_input.list_kind(picker, self._drawn) if settled and self._drawn else "short"
            if settled and (choice := self._named(option)):
                return self._in_view(choice) if kind == "partly drawn" else choice
            # Where only some are drawn, a better fit may be among the rest.
            if settled and kind != "partly drawn" and (name := _best(option, self._names())):
                return self._named(name)
            had_time_to_filter = awake.now() > changed_at + _FILTER_AFTER
            if takes_text and not has_filtered and had_time_to_filter:
                user_input.type(box, self._attempt.vault.reveal(self._text))
                changed_at, has_filtered = awake.now(), True
            elif kind != "short" and (had_time_to_filter or not takes_text):
                return self._scroll_to(option)
            self._attempt.tab.wait(0.1)
        return None

    def _scroll_to(self, option: str) -> Control | None:
        seen: list[str] = []
        for names in self._screenfuls():
            if choice := self._named(option):
                return self._in_view(choice)
            seen += names
        name = _best(option, seen)
        return self._scroll_to(name) if name and name != option and awake.now() < self._deadline else None

    def _screenfuls(self) -> Iterator[list[str]]:
        if self._attempt.user_input.scroll_list(self._picker, self._drawn, to_start=True):
            self._redraws()
        while self._drawn and awake.now() < self._deadline:
            yield self._names()
            self._attempt.user_input.scroll_list(self._picker, self._drawn)
            if not self._redraws():
                return

    def _in_view(self, choice: Control) -> Control | None:
        """Scrolls to the choice and finds it again, since the list may give its row to another option."""
        if (choice.covered or not choice.in_view) and self._attempt.user_input.scroll_list(self._picker, [choice]):
            self._redraws()
            return self._named(choice.name)
        return choice

    def _redraws(self) -> bool:
        before, give_up = set(self._names()), awake.now() + _REDRAW_WITHIN
        while awake.now() < self._deadline:
            self._attempt.tab.wait(0.1)
            page = self._look()
            if page.loading:
                give_up = awake.now() + _REDRAW_WITHIN
            elif set(self._names()) - before:
                return True
            elif page.at > give_up:
                break
        return False

    def _look(self) -> Page:
        page = self._attempt.tab.look([self._text])
        new = [control for control in page.controls if control.ref not in self._old and control.role in _CHOICE_ROLES]
        self._drawn = [control for control in new if control.role == "option"] or new
        return page

    def _names(self) -> list[str]:
        return [option.name for option in self._drawn]

    def _named(self, name: str) -> Control | None:
        return next((option for option in self._drawn if same_label(option.name, name)), None)


def _best(wanted: str, offered: Sequence[str]) -> str | None:
    exact = [name for name in offered if same_label(name, wanted)]
    partial = list(dict.fromkeys(name for name in offered if has_text(name, wanted)))
    if not exact and len(partial) > 1:
        names = ", ".join(quoted(name, 40) for name in partial[:4])
        raise Refused(f"several options fit {quoted(wanted)}: {names}", Cause.AMBIGUOUS_TARGET)
    return next(iter(exact or partial), None)
