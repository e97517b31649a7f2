"""Single questions to the model, with no action attached."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage

from monitor.domain.page import Page
from monitor.domain.placeholders import PLACEHOLDER
from monitor.domain.result import Round
from monitor.domain.text import excerpt
from monitor.llm.client import Model, model_failed
from monitor.pilots.prompting import JUDGEMENT, prompt
from monitor.pilots.view import render

_TRIES = 2


def judge(model: Model, claim: str, page: Page, last: Round | None) -> tuple[bool, str]:
    """Whether the claim holds, and why."""
    chat = (
        f"\n\nThe last chat message: {excerpt(last.message, 500)}\nIts reply: {excerpt(last.reply, 2000)}"
        if last
        else ""
    )
    return _verdict(model, "judge", f"Claim: {excerpt(claim, 1500)}{chat}\n\n{render(page)}")


def judge_reply(model: Model, claim: str, round_: Round) -> tuple[bool, str]:
    """It sees the one reply and not the page, where an earlier answer could mislead it."""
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
    earlier = "".join(f"\nCustomer: {one.message}\nProduct: {excerpt(one.reply, 400)}" for one in so_far[-4:])
    question = HumanMessage(f"{render(page, 3000)}\n\nThe conversation so far:{earlier or ' nothing yet'}")
    for _ in range(_TRIES):
        text = model.ask([SystemMessage(prompt("improvise")), question], []).text
        if message := excerpt(PLACEHOLDER.sub("", text), 300).strip('"'):
            return message
    raise model_failed("it wrote no message")
