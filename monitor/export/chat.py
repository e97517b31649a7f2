"""`chat` as statements of a test."""

from monitor.domain.script import Action, Purpose, StepScript
from monitor.engine.expectation import is_positive
from monitor.export.code import Call, Verbatim
from monitor.export.locators import reply_css
from monitor.export.statements import NotExportable, NotLearned, Statement, act, control_of, wanted
from monitor.steps.chat import Chat, Message

_CHAT = Verbatim("chat")
_USUAL_SUMS = 2


def refuse_unsupported(step: Chat) -> None:
    if step.messages == "improvise":
        raise NotExportable("`messages: improvise` needs a model on every run; list the messages, or leave them out")
    if any(message.judge for message in step.messages):
        raise NotExportable("a message's `judge` needs a model on every run; use an `expect` instead")
    if step.replies != 1:
        raise NotExportable("a test cannot tell several `replies` apart; export a flow that expects one")


def chat_statements(step: Chat, actions: list[Action], script: StepScript) -> list[Statement]:
    shape = script.reply
    if not step.messages and script.memory and script.memory.declined_sums:
        raise NotExportable("this assistant declines sums; give the chat `messages` on its topic")
    controls = {action.job: control_of(action) for action in reversed(actions)}
    if Purpose.MESSAGE not in controls:
        raise NotLearned
    if not shape:
        raise NotExportable("this chat does not show the message that was sent, so a test could not find its reply")
    options = {"box": controls[Purpose.MESSAGE], "send": controls.get(Purpose.SEND), "reply": reply_css(shape.reply)}
    limits = {"reply_timeout": step.reply_timeout, "slow_after": step.slow_after}
    widget = Call("ChatWidget", [], options | {key: value for key, value in limits.items() if value})
    return [
        *(act("click", control_of(action)) for action in actions if action.job in (Purpose.OPEN, Purpose.LAUNCHER)),
        Statement(widget, assigns=_CHAT.source),
        *_rounds(step),
    ]


def _rounds(step: Chat) -> list[Statement]:
    """A range of rounds becomes its highest number."""
    assert step.messages != "improvise"
    if not step.messages:
        ask, count = act("ask_sum", _CHAT), step.rounds[1] if step.rounds else _USUAL_SUMS
        return [Statement(ask.call, loop=("_", Call("range", [count]))) if count > 1 else ask]
    if not step.rounds:
        return [act(_helper(one), _CHAT, one.say, **wanted(one.expect)) for one in step.messages]
    pool = [[Verbatim(_helper(one)), one.say, wanted(one.expect)] for one in step.messages]
    each = act("send", _CHAT, Verbatim("message"), Verbatim("**wanted"))
    return [Statement(each.call, loop=("send, message, wanted", Call("drawn", [step.rounds[1], pool])))]


def _helper(message: Message) -> str:
    return "say" if message.expect and is_positive(message.expect) else "say_freely"
