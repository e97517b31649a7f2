"""The pilot of last resort holds one conversation with a model about one task, or puts a single question to it.

Earlier pages are not sent again, so the model keeps only what it is told of each action's outcome.
"""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from monitor.domain.page import TICK_ROLES, Block, Control, Page
from monitor.domain.placeholders import PLACEHOLDER, inert
from monitor.domain.result import Round
from monitor.domain.text import excerpt
from monitor.domain.traffic import Interaction, Request
from monitor.domain.url_secrets import without_tokens
from monitor.pilots.llm import Model, model_failed, with_calls, with_reminder
from monitor.pilots.view import named, quote, render

_REF = {"type": "string", "description": "A reference from the page, such as e12."}
_TEXT = {"type": "string"}


def prompt(name: str) -> str:
    return (files("monitor.pilots") / "prompts" / f"{name}.md").read_text(encoding="utf-8")


def record(*, optional: Sequence[str] = (), **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


def tool(name: str, description: str, *, optional: Sequence[str] = (), **arguments: dict[str, Any]) -> dict[str, Any]:
    parameters = record(optional=optional, **arguments)
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _report(description: str) -> dict[str, Any]:
    return tool(
        "report_completion",
        description,
        health={"type": "string", "enum": ["OK", "ERROR"]},
        health_description={"type": "string", "description": "One sentence on what you saw."},
    )


JUDGEMENT = _report("Give your verdict: OK when what you were shown bears the claim out, otherwise ERROR.")
TOOLS = [
    tool("click", "Click a control.", ref=_REF),
    tool("type_text", "Replace the text in a box. This does not submit it.", ref=_REF, text=_TEXT),
    tool("select_option", "Open a drop-down and choose an option by its text.", ref=_REF, option=_TEXT),
    tool("press_key", "Press a key, such as Escape. Use Enter only where there is no button.", key=_TEXT),
    tool("navigate", "Open an address on this site. Prefer its links.", url=_TEXT),
    tool("wait", "Wait until the page changes, or for this long.", seconds={"type": "number"}),
    tool("get_page", "Show the whole page, where you were given only its likeliest controls."),
    tool(
        "find",
        "Search this page for a text, even part of a word. It also lists what is hidden or was not shown.",
        text=_TEXT,
    ),
    tool("get_html", "Show a control's HTML.", ref=_REF),
    _report("End the task: ERROR when the site does not let you do it, OK when it is done and asked you to report."),
]
ARGUMENTS = {tool["function"]["name"]: tool["function"]["parameters"]["required"] for tool in TOOLS}


_MAX_CALLS = 20
_MAX_MISSTEPS = 3  # answers that are no use: prose, broken calls, refused actions
_MAX_REPEATS = 3
_ARGUMENT_BYTES = 4000
_HISTORY_BYTES = 12_000


class ModelStuck(Exception):
    """This model is getting nowhere; a stronger one might."""


class ModelPilot:
    def __init__(self, model: Model, task: str, *, stronger: bool = False) -> None:
        self._model, self.stronger = model, stronger
        self._task = task
        self._exchanges: list[tuple[AIMessage, list[BaseMessage]]] = []
        self._view = ""  # only the latest is sent; each earlier one has shrunk to its reply's first line
        self._asked: list[tuple[str, str]] = []
        self._missteps = 0

    def choose(self) -> AIMessage:
        """Asks the model what to do next. Each of its calls must get a `reply` before it is asked again."""
        while True:
            if len(self._asked) >= _MAX_CALLS:
                raise ModelStuck(f"it had not finished after {_MAX_CALLS} calls")
            answer = self._model.ask(self._messages(), TOOLS, stronger=self.stronger)
            # One broken call spoils its whole answer, whose other calls may rest on it.
            too_long = any(len(json.dumps(call["args"])) > _ARGUMENT_BYTES for call in answer.tool_calls)
            broken = too_long or bool(answer.invalid_tool_calls)
            calls = [] if broken else answer.tool_calls
            self._asked.append((json.dumps([(call["name"], call["args"]) for call in calls]), self._view))
            if calls and self._asked.count(self._asked[-1]) > _MAX_REPEATS:
                raise ModelStuck(f"it kept repeating {calls[0]['name'][:40]}")
            if calls:
                used_ids = [call["id"] for exchange, _ in self._exchanges for call in exchange.tool_calls]
                self._exchanges.append((with_calls(answer, used_ids), []))
                return self._exchanges[-1][0]
            said, reminder = with_reminder(answer)
            self._exchanges.append((said, [reminder]))
            self.misstep("its tool calls were malformed" if broken else "it called no tool")

    def reply(self, call_id: str, outcome: str) -> None:
        if self._exchanges:  # a stronger model may have just taken over, with a conversation of its own
            self._exchanges[-1][1].append(ToolMessage(outcome, tool_call_id=call_id))

    def add_to_reply(self, call_id: str, more: str) -> None:
        for reply in self._exchanges[-1][1]:
            if isinstance(reply, ToolMessage) and reply.tool_call_id == call_id:
                reply.content = f"{reply.content} {more}".rstrip()

    def show(self, view: str) -> None:
        self._view = view

    def misstep(self, what: str) -> None:
        self._missteps += 1
        if self._missteps >= _MAX_MISSTEPS:
            raise ModelStuck(what)

    def _messages(self) -> list[BaseMessage]:
        history: list[BaseMessage] = []
        for call, replies in reversed(self._exchanges):  # whole exchanges only: a reply without its call is refused
            exchange = [call, *replies]
            if history and _size([*exchange, *history]) > _HISTORY_BYTES:
                break
            history = [*exchange, *history]
        messages = [SystemMessage(prompt("pilot")), HumanMessage(f"Task: {self._task}"), *history]
        messages[-1] = messages[-1].model_copy(update={"content": f"{messages[-1].content}\n\n{self._view}"})
        return messages


def _size(messages: list[BaseMessage]) -> int:
    """Measures messages without their reasoning, or a model that thinks at length would forget what it has done."""
    return sum(len(json.dumps([message.text, getattr(message, "tool_calls", None)])) + 100 for message in messages)


_TRIES = 2


def judge_claim(model: Model, claim: str, page: Page, last: Round | None) -> tuple[bool, str]:
    """Says whether the claim holds, and why."""
    chat = ""
    if last:
        chat = f"\n\nThe last chat message: {excerpt(last.message, 500)}\nIts reply: {excerpt(last.reply, 2000)}"
    return _verdict(model, "judge", f"Claim: {excerpt(claim, 1500)}{chat}\n\n{render(page)}")


def judge_reply(model: Model, claim: str, round_: Round) -> tuple[bool, str]:
    """Judges a claim on one reply, without the page, where an earlier answer could mislead the model."""
    message, reply = (json.dumps(excerpt(text, 2000), ensure_ascii=False) for text in (round_.message, round_.reply))
    return _verdict(model, "judge_reply", f"Claim: {excerpt(claim, 1500)}\n\nMessage: {message}\nReply: {reply}")


def _verdict(model: Model, instructions: str, question: str) -> tuple[bool, str]:
    messages = [SystemMessage(prompt(instructions)), HumanMessage(question)]
    answer = model.ask_for_call(messages, JUDGEMENT, usable=lambda report: _health(report) in ("OK", "ERROR"))
    if answer is None:
        raise model_failed("it gave no verdict")
    reports = [call["args"] for call in answer.tool_calls]
    worst = next((report for report in reports if _health(report) == "ERROR"), reports[0])
    return _health(worst) == "OK", str(worst.get("health_description", ""))


def _health(report: dict[str, Any]) -> str:
    return str(report.get("health")).upper()


def improvise(model: Model, page: Page, so_far: Sequence[Round]) -> str:
    earlier = "".join(f"\nCustomer: {round_.message}\nProduct: {excerpt(round_.reply, 400)}" for round_ in so_far[-4:])
    question = HumanMessage(f"{render(page, 3000)}\n\nThe conversation so far:{earlier or ' nothing yet'}")
    for _ in range(_TRIES):
        text = model.ask([SystemMessage(prompt("improvise")), question], []).text
        if message := excerpt(inert(PLACEHOLDER.sub("", text)), 300).strip('"'):
            return message
    raise model_failed("it wrote no message")


_SHOWN = 3
_SETS_A_VALUE = ("type_text", "select_option")


def action(interaction: Interaction) -> str:
    control = named(interaction.control, interaction.before) if interaction.control else ""
    return {
        "type_text": f"Typed {quote(interaction.text)} into {control}.",
        "select_option": f"Chose {quote(interaction.text)} in {control}.",
        "press_key": f"Pressed {quote(interaction.text)}.",
        "navigate": f"Opened {quote(interaction.text)}.",
    }.get(interaction.tool, f"Clicked {control}.")


def effect(interaction: Interaction, page: Page, caused: Sequence[Request]) -> str:
    writes = [request for request in caused if request.writes and request.status][:_SHOWN]
    parts = [f"{without_tokens(request.line)} answered {request.status}." for request in writes]
    new = sorted(page.blocks_new_since(interaction.before), key=lambda block: not (block.announced or block.heading))
    values = {control.value for control in page.controls if control.read_only}
    new = [block for block in new if block.text not in values]
    if page.url != interaction.before.url:
        parts.append(f"The address is now {quote(page.url, 120)}.")
    parts += _changes_to_controls(interaction, page)[:_SHOWN]
    if new:
        parts.append(f"New text: {_listed(new)}.")
    elif gone := interaction.before.blocks_new_since(page):
        parts.append(f"Text that has gone: {_listed(gone)}.")
    if parts or interaction.tool in _SETS_A_VALUE:
        return " ".join(parts)
    has_changed = page.changes != interaction.before.changes
    return "The page changed, with no new text." if has_changed else "Nothing on the page has changed."


def _changes_to_controls(interaction: Interaction, page: Page) -> list[str]:
    """Returns a sentence for each control whose value or state is new, the one that was used first."""
    used, sentences = interaction.control and interaction.control.ref, []
    for control in sorted(page.controls, key=lambda control: control.ref != used):
        before = interaction.before.control(control.ref)
        was_set = control.ref == used and interaction.tool in _SETS_A_VALUE
        if before and (change := _change(before, control, interaction.text if was_set else None)):
            sentences.append(f"The {named(control, page)} {change}.")
    return sentences


def _change(before: Control, now: Control, given: str | None) -> str:
    """Says how a control changed. `given`, which the action put in, is repeated only if the box altered it."""
    if given and not now.value and now.editable:
        return "is empty"
    if now.raw_value != before.raw_value and now.value != given:
        if now.is_password and now.value:
            return "" if given else "is now filled"
        return f"now holds {quote(now.value)}" if now.value else "is now empty"
    if now.checked != before.checked:
        return f"is {'now' if now.checked else 'no longer'} {'checked' if now.role in TICK_ROLES else 'selected'}"
    if bool(now.expanded) != bool(before.expanded):
        return f"is now {'expanded' if now.expanded else 'collapsed'}"
    if now.disabled != before.disabled:
        return f"is now {'disabled' if now.disabled else 'enabled'}"
    return ""


def _listed(blocks: Sequence[Block]) -> str:
    more = f" and {len(blocks) - _SHOWN} more" if len(blocks) > _SHOWN else ""
    return ", ".join(quote(block.text) for block in blocks[:_SHOWN]) + more
