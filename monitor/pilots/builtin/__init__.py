"""The pilot that needs no key. It knows how controls look in general, and passes when it is unsure."""

from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.pilots.builtin import chat, labels, overlays, sign_in
from monitor.pilots.selector import LABELLED, Selector

_FINDERS = {
    Purpose.ENTRY: sign_in.entry,
    Purpose.USERNAME: sign_in.username,
    Purpose.PASSWORD: sign_in.password,
    Purpose.CODE: sign_in.code,
    Purpose.SUBMIT: sign_in.submit,
    Purpose.LAUNCHER: chat.launcher,
    Purpose.MESSAGE: chat.message_box,
    Purpose.SEND: chat.send,
    Purpose.DISMISS: overlays.dismiss,
    **dict.fromkeys(LABELLED, labels.by_label),
}


def locate(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    finder = _FINDERS.get(selector.job)
    return finder(selector, candidates, page) if finder and candidates else None
