"""Choosing an option from a drop-down list."""

from collections.abc import Iterator, Sequence

from monitor.browser.errors import NotDelivered
from monitor.domain import awake
from monitor.domain.keys import ESCAPE
from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.text import has_text, quoted, same_label
from monitor.domain.verdict import Cause
from monitor.graph.calls import Refused
from monitor.graph.context import Attempt

_FILTER_AFTER = 0.8  # seconds
_REDRAW_PATIENCE = 0.8  # seconds after a scroll; a list that has drawn nothing new by then is at its end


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


class _OpenList:
    def __init__(self, attempt: Attempt, picker: Control, text: str, before: Page, deadline: float) -> None:
        self._attempt, self._picker, self._text, self._deadline = attempt, picker, text, deadline
        self._old = {control.ref for control in before.controls if control.role != "option"}
        self._drawn: list[Control] = []  # the options at the last look

    def find(self, option: str) -> Control | None:
        user_input, picker = self._attempt.user_input, self._picker
        changed_at, may_filter = awake.now(), picker.editable
        while awake.now() < self._deadline:
            settled = self._look().settled
            kind = user_input.list_kind(picker, self._drawn) if settled and self._drawn else "short"
            if settled and (choice := self._named(option)):
                return self._in_view(choice) if kind == "partly drawn" else choice
            # Where only some are drawn, a better fit may be among the rest.
            if settled and kind != "partly drawn" and (name := _best(option, self._names())):
                return self._named(name)
            had_time_to_filter = awake.now() > changed_at + _FILTER_AFTER
            if may_filter and had_time_to_filter:
                user_input.type(picker, self._attempt.vault.reveal(self._text))
                changed_at, may_filter = awake.now(), False
            elif kind != "short" and (had_time_to_filter or not picker.editable):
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
        """A click would scroll to it too, but by then the list may have given its row to another option."""
        if (choice.covered or not choice.in_view) and self._attempt.user_input.scroll_list(self._picker, [choice]):
            self._redraws()
            return self._named(choice.name)
        return choice

    def _redraws(self) -> bool:
        before, give_up = set(self._names()), awake.now() + _REDRAW_PATIENCE
        while awake.now() < self._deadline:
            self._attempt.tab.wait(0.1)
            page = self._look()
            if page.loading:
                give_up = awake.now() + _REDRAW_PATIENCE
            elif set(self._names()) - before:
                return True
            elif page.at > give_up:
                break
        return False

    def _look(self) -> Page:
        page = self._attempt.tab.look([self._text])
        new = [one for one in page.controls if one.ref not in self._old and one.role in (*PRESS_ROLES, "menuitemradio")]
        self._drawn = [one for one in new if one.role == "option"] or new
        return page

    def _names(self) -> list[str]:
        return [one.name for one in self._drawn]

    def _named(self, name: str) -> Control | None:
        return next((one for one in self._drawn if same_label(one.name, name)), None)


def _best(wanted: str, offered: Sequence[str]) -> str | None:
    exact = [name for name in offered if same_label(name, wanted)]
    partial = list(dict.fromkeys(name for name in offered if has_text(name, wanted)))
    if not exact and len(partial) > 1:
        names = ", ".join(quoted(name, 40) for name in partial[:4])
        raise Refused(f"several options fit {quoted(wanted)}: {names}", Cause.AMBIGUOUS_TARGET)
    return next(iter(exact or partial), None)
