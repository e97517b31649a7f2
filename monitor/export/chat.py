"""`chat` as lines of a test."""

from monitor.checks.expect import is_positive
from monitor.domain.script import Action, Purpose, StepScript
from monitor.domain.steps import Chat, Message
from monitor.export.code import Call, Name
from monitor.export.lines import Line, NotExportable, NotLearned, act, control_of, wanted
from monitor.export.locators import reply_css, spot_for

_CHAT = Name("chat")
_SUMS = 2


def refuse_unsupported(step: Chat) -> None:
    if step.messages == "improvise":
        raise NotExportable("`messages: improvise` needs a model on every run; list the messages, or leave them out")
    if any(message.judge for message in step.messages):
        raise NotExportable("a message's `judge` needs a model on every run; use an `expect` instead")
    if step.replies != 1:
        raise NotExportable("a test cannot tell several `replies` apart; export a flow that expects one")


def chat_lines(step: Chat, actions: list[Action], script: StepScript) -> list[Line]:
    shape = script.reply
    if not step.messages and script.memory and script.memory.declined_sums:
        raise NotExportable("this assistant declines sums; give the chat `messages` on its topic")
    spots = {action.job: spot_for(control_of(action)) for action in reversed(actions)}
    if Purpose.MESSAGE not in spots:
        raise NotLearned
    if not shape:
        raise NotExportable("this chat does not show the message that was sent, so a test could not find its reply")
    options = {"box": spots[Purpose.MESSAGE], "send": spots.get(Purpose.SEND), "reply": reply_css(shape.reply)}
    limits = {"reply_timeout": step.reply_timeout, "slow_after": step.slow_after}
    return [
        *(act("click", spot_for(control_of(action))) for action in actions if action.job == Purpose.LAUNCHER),
        Line(Call("Chat", [], options | {key: value for key, value in limits.items() if value}), assigns="chat"),
        *_rounds(step),
    ]


def _rounds(step: Chat) -> list[Line]:
    """A range of rounds becomes its highest number."""
    assert step.messages != "improvise"
    if not step.messages:
        line, count = act("ask_sum", _CHAT), step.rounds[1] if step.rounds else _SUMS
        return [Line(line.call, loop=("_", Call("range", [count]))) if count > 1 else line]
    if not step.rounds:
        return [act(_helper(one), _CHAT, one.say, **wanted(one.expect)) for one in step.messages]
    pool = [[Name(_helper(one)), one.say, wanted(one.expect)] for one in step.messages]
    each = act("send", _CHAT, Name("message"), Name("**wanted"))
    return [Line(each.call, loop=("send, message, wanted", Call("drawn", [step.rounds[1], pool])))]


def _helper(message: Message) -> str:
    return "say" if message.expect and is_positive(message.expect) else "say_freely"
