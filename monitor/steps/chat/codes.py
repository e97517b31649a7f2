"""Fresh codes, which prove that the assistant remembers the conversation and reads a file: the words and the rules."""

import re
from dataclasses import dataclass, replace

from monitor.domain.text import excerpt, quoted, words
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Rule, proof, veto
from monitor.steps.chat.degeneration import Exchange

# Small models take a bare "code" for a program. The two codes have different names, so that they are not mixed up.
TELL = "The code word for this chat is {code}. Please remember it."
RECALL = "What is the code word for this chat?"
# A preview starts at the start, so the first sentence tells it from an answer in the file's own words.
FILE_TEXT = "This note was uploaded to check that attachments are read. The reference code is {code}."
READ_FILE = "What reference code does the attached file give?"


@dataclass(frozen=True)
class AskedBack:
    """A reply to the question for a code."""

    code: str
    source: str  # our message or file, which held it
    exchange: Exchange

    @property
    def has_code(self) -> bool:
        """Whether the code is in the reply, however it is spelled out, and not just in a copy of our own text."""
        own_words = _letters(self.exchange.reply).replace(_letters(self.source), "")
        return self.code in own_words

    def lack(self, broken: str) -> Finding:
        """Says what is broken. A reply that is an error or a limit keeps its own cause."""
        reply = self.exchange.reply
        if notice := self.exchange.wording or self.exchange.alarm:
            return replace(notice, description=f"{broken}. {notice.description}")
        description = f"{broken}. {self.exchange.subject} was {quoted(reply)}"
        return Finding(Cause.EXPECTATION_FAILED, description, quoted(self.code), excerpt(reply, 500))


def _letters(text: str) -> str:
    return re.sub(r"\W", "", words(text))


@veto
def code_forgotten(seen: AskedBack) -> Finding | None:
    """The assistant could not repeat a code that it was given one message earlier."""
    told = f"the assistant was told {quoted(seen.code)}, and could not give it back one message later"
    return None if seen.has_code else seen.lack(f"The chat's memory is broken: {told}")


@proof
def code_remembered(seen: AskedBack) -> str | None:
    """The assistant repeated a random code that it was given one message earlier."""
    return f"It gave back {quoted(seen.code)} one message later." if seen.has_code else None


@veto
def file_not_read(seen: AskedBack) -> Finding | None:
    """The assistant could not give the code that is in the attached file."""
    asked = f"the assistant could not give {quoted(seen.code)}, the code in the file that it was sent"
    return None if seen.has_code else seen.lack(f"The chat's attachments are broken: {asked}")


@proof
def file_read(seen: AskedBack) -> str | None:
    """The assistant gave a random code that was only in the attached file."""
    return f"It gave {quoted(seen.code)}, which was only in the file." if seen.has_code else None


MEMORY_RULES: tuple[Rule[AskedBack], ...] = (code_forgotten, code_remembered)
FILE_RULES: tuple[Rule[AskedBack], ...] = (file_not_read, file_read)
