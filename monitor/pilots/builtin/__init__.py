"""The pilot that needs no key. It knows how controls look in general, and passes when it is unsure."""

from monitor.domain.page import Control, Page
from monitor.domain.script import Job
from monitor.pilots.builtin import chat, labels, overlays, sign_in
from monitor.pilots.want import LABELLED, Want

_FINDERS = {
    Job.ENTRY: sign_in.entry,
    Job.USERNAME: sign_in.username,
    Job.PASSWORD: sign_in.password,
    Job.CODE: sign_in.code,
    Job.SUBMIT: sign_in.submit,
    Job.LAUNCHER: chat.launcher,
    Job.MESSAGE: chat.message_box,
    Job.SEND: chat.send,
    Job.DISMISS: overlays.dismiss,
    **dict.fromkeys(LABELLED, labels.by_label),
}


def locate(want: Want, candidates: list[Control], page: Page) -> Control | None:
    finder = _FINDERS.get(want.job)
    return finder(want, candidates, page) if finder and candidates else None
