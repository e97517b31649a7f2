"""Sending a message, and judging its reply."""

import random
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from monitor.domain.text import has_text, tidy
from monitor.export.runtime.actions import action
from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.expectations import unmet
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.placeholders import reveal
from monitor.export.runtime.reading import cite, controls, glimpse, read
from monitor.export.runtime.text import label_of
from monitor.export.runtime.user_input import find, submit, type_into
from monitor.export.runtime.waiting import T, wait
from monitor.pilots.notices import FILLER_PATTERN, NOTICE_LENGTH, TROUBLE_PATTERN
from monitor.steps.chat.contrast import sum_question

Judgement = Callable[[str, list[str]], str]  # from a reply and all new lines, to what is still wanted
TOTALS, ADDENDS = range(600, 1000), range(101, 500)
QUIET, QUIET_IF_BUSY = 1, 4  # seconds without a change, for a reply to be finished
BUSY = "[aria-busy=true], button[aria-label^=stop i], button[id*=stop i], [data-testid*=stop i]"
NAME_OR_TIME = r"^\W*$|^(assistant|bot|ai|you)\W*$|^.{0,24}\d:\d\d.{0,8}$"
LEAST_SENTENCE = 4  # words
LEAST_ECHO = 3  # words


@dataclass(frozen=True)
class ChatWidget:
    box: Locator
    send: Locator | None  # None to press Enter
    reply: str  # CSS for where replies are drawn
    reply_timeout: float = 60
    slow_after: float | None = None


@action
def ask_sum(page: Chrome, chat: ChatWidget) -> None:
    """The answer is nowhere on the page, so an echo, a cached reply or an error cannot hold it."""
    find(page, chat.box)
    shown = tidy(" ".join(read(page)))
    total = random.choice([total for total in TOTALS if str(total) not in shown] or TOTALS)
    first = random.randint(ADDENDS.start, total - ADDENDS.start)
    message = sum_question(first, total - first)
    converse(page, chat, message, lambda reply, _: "" if has_text(reply, str(total)) else f"the sum {total}")


@action
def say(page: Chrome, chat: ChatWidget, message: str, **wanted: Any) -> None:
    """The reply must meet `wanted`, which is as for `expect`."""
    converse(page, chat, message, lambda reply, _: unmet(page, reply, **wanted))


@action
def say_freely(page: Chrome, chat: ChatWidget, message: str, **wanted: Any) -> None:
    """Any finished reply will do that is not canned, an echo or a failure notice, nor stops in mid-sentence."""

    def fault(reply: str, news: list[str]) -> str:
        for line in news:
            if len(line) <= NOTICE_LENGTH and re.search(TROUBLE_PATTERN, tidy(line)):
                raise AssertionError(f"a failure notice came after {message!r}: {cite(line)}")
        no_answer = f"{NAME_OR_TIME}|{FILLER_PATTERN}"
        lines = [line for line in map(tidy, reply.splitlines()) if not re.search(no_answer, line)]
        if not lines:
            return "an answer"
        is_prose = len(lines[-1].split()) >= LEAST_SENTENCE and (len(lines) == 1 or re.search(r"[.!?] ", lines[-1]))
        return "a whole sentence" if is_prose and re.search("[a-z,]$", lines[-1]) else unmet(page, reply, **wanted)

    reply = converse(page, chat, message, fault, patience=chat.reply_timeout)
    cross_check(page, chat, reply)


def cross_check(page: Chrome, chat: ChatWidget, earlier: str) -> None:
    """A canned reply is the same for a different question, numbers aside."""
    message = sum_question(*random.sample(ADDENDS, 2))
    reply = converse(page, chat, message, lambda reply, _: "" if reply.strip() else "an answer")
    before, after = (label_of(re.sub(r"\S*\d\S*", "", text)) for text in (earlier, reply))
    if before == after:
        raise AssertionError(f"different questions get the same reply: {cite(reply)}")


def drawn(count: int, messages: list[T]) -> list[T]:
    return random.sample(messages * (count // len(messages) + 1), count)


def converse(page: Chrome, chat: ChatWidget, message: str, fault: Judgement, patience: float = QUIET_IF_BUSY) -> str:
    """Sends a message, and waits for a reply with no `fault`. While the chat is busy, that takes `patience`."""
    type_into(page, chat.box, message)
    before = Counter(read(page, chat.reply))
    submit(page, chat.send)
    sent = changed = time.monotonic()
    reply = wanted = ""

    def answered() -> bool:
        nonlocal reply, wanted, changed
        lines = read(page, chat.reply)
        new = Counter(lines) - before
        if (text := reply_in([line for line in lines if new[line]], reveal(message))) != reply:
            reply, changed = text, time.monotonic()
        wanted = fault(reply, [line[1:] for line in new if label_of(line) != label_of(reveal(message))])
        busy = controls(page, BUSY) or not all(request.ended for request in page.requests.values())
        return not wanted and time.monotonic() - changed > (patience if busy else QUIET)

    def complaint() -> str:
        seen = f"the reply is {cite(reply)}" if reply else f"the page shows {glimpse(page)}"
        return f"expected {wanted or 'a finished reply'} in reply to {message!r}, but {seen}"

    page.timeout = chat.reply_timeout
    wait(page, answered, complaint)
    if chat.slow_after and changed - sent > chat.slow_after:
        warnings.warn(f"the reply took {changed - sent:.1f} s", stacklevel=4)
    return reply


def reply_in(lines: list[str], message: str) -> str:
    """What is drawn as a reply after our message, less any echo of it."""
    last_line = message.strip().splitlines()[-1]
    ours = label_of(last_line)
    exact = [index for index, line in enumerate(lines) if label_of(line[1:]) == ours]
    found = exact or [index for index, line in enumerate(lines) if ours in label_of(line)][:1]
    said = [line[1:] for line in lines[found[-1] + 1 :] if line[0] == ">"] if found else []
    spelled = re.findall(r"[^\W_]+", last_line)  # as it was sent, since the reply is not tidied
    echo = r"(?i).*" + r"[\W_]+".join(map(re.escape, spelled))
    return "\n".join(re.sub(echo, "", line).strip() if len(spelled) >= LEAST_ECHO else line for line in said)
