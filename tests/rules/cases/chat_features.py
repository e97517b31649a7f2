"""The rules on a chat's memory, attachments, history and links."""

from dataclasses import replace

from monitor.domain.traffic import Interaction
from monitor.steps.chat import attach, codes, history, links
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.link_visit import Visit
from tests.rules.cases import Case
from tests.rules.recorded import look, request, text

CODE = "bakomitesu"
TOLD, FILE = codes.TELL.format(code=CODE), codes.FILE_TEXT.format(code=CODE)


def asked_back(source, reply):
    return codes.AskedBack(CODE, source, Exchange(message=codes.RECALL, reply=reply))


def attached(*items, own=()):
    given = Interaction(tool="attach", at=10, before=look(at=9), text="files/terms.pdf")
    return attach.Attached(page=look(*items), given=given, own=own)


def reloaded(*items, changes=(2, 0)):
    sought = history.Sought(CODE, [Exchange(message=TOLD, reply="Noted.")], look(text(TOLD), text("Noted.")))
    reload = Interaction(tool="reload", at=10, before=sought.live)
    return history.Reloaded(page=look(*items, changes=changes), sought=sought, interactions=[reload])


ALIVE = Visit(shown="/returns")
CASES = [
    Case(codes.code_forgotten, asked_back(TOLD, f"User: {TOLD}"), asked_back(TOLD, "It is BAKO-MITE-SU.")),
    Case(codes.code_remembered, asked_back(TOLD, f"您的编号是{CODE}。"), asked_back(TOLD, "It is bakomitesa.")),
    Case(codes.file_not_read, asked_back(FILE, f"note.txt: {FILE} I cannot open it."), asked_back(FILE, CODE)),
    Case(codes.file_read, asked_back(FILE, f"The reference code is {CODE}."), asked_back(FILE, FILE)),
    Case(
        attach.attachment_refused,
        attached(text("terms.pdf is too large.", alarming=True)),
        attached(text("terms.pdf"), text("Your card expires soon.", alarming=True)),
    ),
    Case(attach.attachment_ignored, attached(), attached(own=[request("POST /upload")])),
    Case(attach.attachment_unfinished, attached(text("terms.pdf"), text("Processing…")), attached(text("term…"))),
    Case(history.conversation_lost, reloaded(text(TOLD, region="nav"), text("Noted.")), reloaded(text(TOLD))),
    Case(history.replies_lost, reloaded(text("Noted."), text(TOLD)), reloaded(text(TOLD), text("Noted."))),
    Case(
        history.conversation_kept,
        reloaded(text(f"You: {TOLD} 10:15"), text("Noted.")),
        reloaded(text(TOLD), text("Noted."), changes=(1, 4)),
    ),
    Case(links.dead_link, [ALIVE, replace(ALIVE, fault="answered 404")], [ALIVE]),
    Case(links.links_alive, [ALIVE], [replace(ALIVE, doubt="asks for a sign-in")]),
    Case(links.link_not_checked, [], [ALIVE]),
]
