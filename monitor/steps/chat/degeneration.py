"""`Exchange`, a message with its finished reply, and the faults that a reply shows by itself, such as a loop."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from monitor.domain.arrival import Arrival
from monitor.domain.text import UNSPACED, excerpt, quoted, tidy, words
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Rule, veto
from monitor.steps.chat import language
from monitor.steps.chat.language import Ending, has_whole_sentence

KEPT_MESSAGE, KEPT_REPLY = 500, 2000  # characters, in a result
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_TABLE_ROW = re.compile(r"^.*\|.*\|.*$", re.MULTILINE)
_LIST_NUMBER = re.compile(r"(?<!\S)\d{1,3}[.)]\s")
_READ = 6000  # characters from the end
# A loop is one piece of text, again and again with nothing between.
_LONGEST_PIECE = 1500  # characters
_REPEATS, _REPEATS_TO_THE_CUT = 16, 8  # of a word or two; the second where the reply stops inside the loop
_SPAN, _SPAN_TO_THE_CUT = 160, 80  # characters, of a phrase that comes at least three times
_SHORTEST_SPAN = 24
_ENDLESS = 400  # characters of what a sound reply may repeat: digits, rules, cells and code
_BLANK_LINES = 20
_RULER = re.compile(r"[-=_*~#+.|:·•…–—\u2500-\u259f\s]+")
_RUN = re.compile(r"(.{2,200}?)\1{2,}")
# Word salad is a stretch with next to no punctuation, small words or words that come twice.
_PAUSE = re.compile(r"[.,;:!?)][\"'”’*]*$|[。，、；：！？।،؟]|^[-–—•*|/·]$")
_STRETCH = 28  # words
_FEW_PAUSES = 2
_SMALL_WORD = 3  # letters
_SMALL_SHARE, _REPEATED_SHARE = 0.22, 0.08
_ODD_WORDS, _SCRIPTS, _SWITCHES = 4, 3, 6
_ODD = re.compile(r"[a-z]{2}[A-Z]|\w[(){}\[\]<>=@_\\]+\w|^[.({\[<_$\\]+[A-Za-z]|\ufffd")
_LONG_STRETCH, _SHORT_STRETCH = 45, 12  # words
_NEVER_REPEATS = 35  # words; a sentence of that length uses some twice
_ENGLISH = re.compile(
    r"\b(?:the|an?|and|or|of|to|in|on|at|by|for|from|with|is|are|was|be|do|does|can|will|has|have|not?|if|as|it|its"
    r"|this|that|i|me|my|you|your|we|our)\b"
)
_ASKED_IN_ENGLISH = re.compile(r"\b(?:what|how|when|where|which|who|why|the|you|please)\b")
_HAN_RUN = re.compile(r"[\u3400-\u9fff]{70,}")
_ONE_WRITING = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK", "IDEOGRAPHIC": "CJK"}
_JSON_FIELD = r'\s*"\w+"\s*:\s*"[^"]*"\s*,'
_TOOL_NAME = r'"(?:name|tool|tool_name|function|action|recipient_name)"\s*:\s*"[\w. -]+"'
_ARGUMENTS = "arguments|parameters|args|action_input|tool_input|input"
_TOOL_CALL = re.compile(
    r"(?P<tag><[|｜]?(?:[\w]+:)?(?:tool|function)[_▁ -]?(?:call|use|code|request)[\w▁]*[|｜]?>|<\|python_tag\|>"
    r"|\[TOOL_(?:CALLS?|REQUEST)\]|<(?:function|invoke)(?:=| name=)|\bto=functions\.|```tool_(?:code|call))"
    rf"|\{{(?:{_JSON_FIELD})*?\s*{_TOOL_NAME}\s*,\s*\"(?P<key>{_ARGUMENTS})\"\s*:"
    rf"|\{{\s*\"(?P<first>{_ARGUMENTS})\"\s*:\s*\{{[^{{}}]*\}}\s*,\s*{_TOOL_NAME}"
    r"|\{\s*\"(?P<wrapper>tool_calls?|function_call)\"\s*:|\bAction: \S+\s+(?P<input>Action Input):"
)
# What stands where a page could not draw something, such as a few words in brackets.
_PLACEHOLDER = re.compile(r"\[(?:[^\W\d]+[ -]){0,4}[^\W\d]{2,}\](?![(\[:])|\{\{.{1,40}?\}\}|\b(?:undefined|NaN)\b")
_NAMES_A_FAILURE = re.compile(
    r"\berr(?:ore?|eur|o)?\b|fail|fehler|invalid|unavailable|object object|undefined|^NaN$|^\{\{", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One message and one finished reply to it, from a page or an API. All of it is scrubbed."""

    message: str
    reply: str
    formatted: str | None = None  # as an API sent it, or as a page drew it but for its code and tables
    subject: str = "The reply"
    number: int = 1  # of its round
    total: int | None = None  # the answer, where the message is one of our sums
    total_was_sent: bool = False  # to the page, whether or not that shows it
    links: tuple[tuple[str, str], ...] = ()  # the address and the words of each link or citation beside its text
    cross_check: bool = False  # the flow did not ask for it
    met_expect: bool = False
    wording: Finding | None = None  # it reads as an error or a limit
    alarm: Finding | None = None  # it is drawn as an error, or has one beside it
    ending: Ending = Ending.WHOLE
    animated: bool = False  # something beside it was still moving at the end
    looked_busy: bool = False  # and that is not known to be usual
    model: str | None = None  # as an API names it
    arrival: Arrival | None = None
    approved: bool = False  # by the model

    @cached_property
    def prose(self) -> str:
        """The reply without its code blocks and tables, which may repeat themselves and need no punctuation."""
        return _TABLE_ROW.sub("", _FENCED.sub("\n", self.reply if self.formatted is None else self.formatted))

    @cached_property
    def normalized(self) -> str:
        return language.normalize(self.reply, self.message)

    @cached_property
    def sentences(self) -> tuple[str, ...]:
        return language.normalize_sentences(self.reply, self.message)

    @property
    def terms(self) -> frozenset[str]:
        return language.terms(self.normalized)

    @property
    def takes_up_message(self) -> bool:
        return language.takes_up(self.normalized, self.message)

    @property
    def missed_sum(self) -> bool:
        return self.total is not None and not self.met_expect

    def asks_the_same(self, other: "Exchange") -> bool:
        return self.message == other.message or (self.total is not None and other.total is not None)

    def finding(self, cause: Cause, what: str, expected: str, advice: str = "") -> Finding:
        description = f"{self.subject} {what}: {quoted(self.reply)}" + (f" {advice}." if advice else "")
        return Finding(cause, description, expected, excerpt(self.reply, 500))


@veto
def reply_loops(seen: Exchange) -> Finding | None:
    """The reply is stuck in a loop, and repeats one piece of text again and again."""
    if not (loop := _loop_in(seen.reply, seen.prose, seen.message)):
        return None
    return _broken(seen, f"is stuck in a loop, with {quoted(loop.piece, 40)} {loop.repeats} times over")


@veto
def raw_tool_call(seen: Exchange) -> Finding | None:
    """The reply ends in the raw markup of a tool call, where an answer should be."""
    is_call = _ends_in_tool_call(seen.reply, seen.prose, seen.message)
    return _broken(seen, "is the raw markup of a tool call") if is_call else None


@veto
def cut_in_first_sentence(seen: Exchange) -> Finding | None:
    """The token limit cut the reply off before the end of its first sentence."""
    is_cut = seen.ending == Ending.TOKEN_LIMIT and not has_whole_sentence(seen.reply)
    return _broken(seen, "was cut off by the token limit in its first sentence") if is_cut else None


@veto
def sum_not_drawn(seen: Exchange) -> Finding | None:
    """The reply has a placeholder, such as `[Math Processing Error]`, where the answer to the sum should be.

    An assistant that declines a sum does so in words.
    """
    if not seen.missed_sum or seen.wording or not (stand_in := _PLACEHOLDER.search(seen.prose)):
        return None
    is_failure = seen.total_was_sent or failed_part(seen.prose)
    return _broken(seen, f"has {quoted(stand_in[0])} in place of {seen.total}") if is_failure else None


RULES: tuple[Rule[Exchange], ...] = (reply_loops, raw_tool_call, cut_in_first_sentence, sum_not_drawn)


def _broken(seen: Exchange, what: str) -> Finding:
    return seen.finding(Cause.BAD_REPLY, what, "a whole, readable reply")


class Loop(NamedTuple):
    piece: str
    repeats: int

    @property
    def span(self) -> int:
        return len(self.piece) * self.repeats


def _loop_in(reply: str, prose: str, message: str) -> Loop | None:
    """Returns the piece that a reply is stuck on, unless the message asked for it that often."""
    blank_lines = prose[len(prose.rstrip()) :].count("\n")
    if blank_lines >= _BLANK_LINES and reply.strip().endswith(prose.strip()[-10:]):
        return Loop("an empty line", blank_lines)
    whole, text = tidy(reply[-_READ:]), tidy(_LIST_NUMBER.sub("", prose[-_READ:]))
    endless = (loop for loop in _loops_at_the_end(whole) if loop.repeats >= _REPEATS and loop.span >= _ENDLESS)
    at_the_end = (loop for loop in _loops_at_the_end(text.rstrip(". ") or text) if _is_stuck_at_the_end(loop, text))
    runs = (Loop(run[1], len(run[0]) // len(run[1])) for run in _RUN.finditer(text))
    found = (*endless, *at_the_end, *filter(_is_stuck, runs))
    return next((loop for loop in found if not _was_asked_for(loop, message)), None)


def _loops_at_the_end(text: str) -> Iterator[Loop]:
    """Yields the loops that the text ends in, each by its shortest piece. It may stop in the middle of a piece."""
    covered = 0
    for size in range(1, min(len(text) // 3, _LONGEST_PIECE) + 1):
        start = len(text) - size
        while start and size * 2 > covered and text[start - 1] == text[start - 1 + size]:
            start -= 1
        span = len(text) - start
        repeats = (span + 1) // size  # the last has no space after it
        if repeats >= 3 and span > covered:
            covered = span
            yield Loop(text[start : start + size], repeats)


def _is_stuck(loop: Loop) -> bool:
    """In the middle of a reply, only words count: a long "Aaah" or a ruler has no room between its letters."""
    has_words = re.search(r"[^\W\d_]", loop.piece) and re.search(rf"[\s{UNSPACED}]", loop.piece)
    is_often = loop.repeats >= _REPEATS and loop.span >= _SHORTEST_SPAN
    return bool(has_words) and (is_often or (loop.repeats > 3 and loop.span >= _SPAN))


def _is_stuck_at_the_end(loop: Loop, text: str) -> bool:
    span = loop.span
    if span < _SHORTEST_SPAN:
        return False
    if not re.search(r"[^\W\d_]", loop.piece):
        is_all_of_it = span + len(loop.piece) >= len(text)
        may_be_sound = re.search(r"\d", loop.piece) or _RULER.fullmatch(loop.piece)
        return loop.repeats >= _REPEATS and (is_all_of_it or not may_be_sound)
    if text[-1].isalnum() or text[-1] in ",，、":
        return loop.repeats >= _REPEATS_TO_THE_CUT or span >= _SPAN_TO_THE_CUT
    return loop.repeats >= _REPEATS or span >= _SPAN


def _was_asked_for(loop: Loop, message: str) -> bool:
    """Whether the message holds the piece, and with it the count, quotation marks or the whole run."""
    asked, piece = tidy(message), loop.piece.strip()
    letters = words(loop.piece).replace(" ", "") or piece
    twice = letters * 2  # a piece may be found from its middle
    in_quotes = re.findall(r"(?<!\w)[\"'«„「](.+?)[\"'»」](?!\w)", asked)
    quotations = [words(quotation).replace(" ", "") or quotation for quotation in in_quotes]
    is_quoted = any(len(quotation) == len(letters) and quotation in twice for quotation in quotations)
    if piece * 3 in asked or loop.piece * 3 in asked or is_quoted:
        return True
    plain = words(message).replace(" ", "") if words(piece) else asked
    is_named = any(twice[start : start + len(letters)] in plain for start in range(len(letters)))
    return is_named and any(abs(int(count) - loop.repeats) <= 2 for count in re.findall(r"\b\d{1,4}\b", asked))


def is_word_salad(prose: str) -> bool:
    tokens = _tokens(prose)
    if any(map(_is_salad, _stretches(tokens))):
        return True
    # Salad has the odd stop in it too. It must then be longer, or have bits of code in it.
    if any(sum(bool(_ODD.search(token)) for token in window) >= _ODD_WORDS for window in _run_ons(tokens, _STRETCH)):
        return True
    if any(_run_ons(tokens, _LONG_STRETCH)):
        return True
    return any(len(set(run)) >= (1 - _REPEATED_SHARE) * len(run) for run in _HAN_RUN.findall(prose))


def is_no_english(exchange: Exchange) -> bool:
    """Whether an English question got a line of unrelated words, with none of those that make a sentence."""
    prose, message = exchange.prose, exchange.message
    tokens, asked = prose.split(), words(message)
    is_one_line = prose.isascii() and "\n" not in prose.strip() and prose.count(",") <= 1 and ":" not in prose
    if not is_one_line or len(tokens) < _SHORT_STRETCH or not _ASKED_IN_ENGLISH.search(asked):
        return False
    return not _ENGLISH.search(words(prose)) and _lacks_grammar(tokens) and not language.takes_up(words(prose), message)


def rambles(normalized: str) -> bool:
    """Whether a remembered reply may be word salad. With no punctuation left to go by, this is only a suspicion."""
    tokens = normalized.split()
    return len(tokens) >= (_STRETCH if _ENGLISH.search(normalized) else _SHORT_STRETCH) and _lacks_grammar(tokens)


def _tokens(prose: str) -> list[str]:
    """Splits prose into words. The end of a line counts as a pause, as in a list or a poem."""
    lines = [line.split() for line in re.sub(r"`[^`\n]*`|\S+://\S+", ",", prose[:_READ]).splitlines()]
    return [token for line in lines if line for token in (*line[:-1], f"{line[-1]},")]


def _is_pause(token: str) -> bool:
    return _PAUSE.search(token) is not None


def _stretches(tokens: list[str]) -> Iterator[list[str]]:
    ends = [place + 1 for place, token in enumerate(tokens) if _is_pause(token)]
    return (tokens[start:end] for start, end in pairwise([0, *ends]))


def _is_salad(stretch: list[str]) -> bool:
    different = {word for token in stretch if (word := token.casefold().strip(".,")).isalpha()}
    never_repeats = len(stretch) >= _NEVER_REPEATS and len(different) >= (1 - _REPEATED_SHARE) * len(stretch)
    return never_repeats or _mixes_scripts(stretch) or (len(stretch) >= _STRETCH and _lacks_grammar(stretch))


def _run_ons(tokens: list[str], size: int) -> Iterator[list[str]]:
    windows = (tokens[start : start + size] for start in range(len(tokens) - size + 1))
    return (window for window in windows if sum(map(_is_pause, window)) <= _FEW_PAUSES and _lacks_grammar(window))


def _lacks_grammar(tokens: list[str]) -> bool:
    plain = [word for token in tokens if re.search(r"[^\W\d_]", word := token.casefold().strip(".,;:!?"))]
    unspaced = sum(bool(re.match(f"[{UNSPACED}]", word)) for word in plain)
    if len(plain) < (1 - _SMALL_SHARE) * len(tokens) or 2 * unspaced > len(plain):
        return False
    small, repeated = sum(len(word) <= _SMALL_WORD for word in plain), len(plain) - len(set(plain))
    return small <= _SMALL_SHARE * len(plain) and repeated <= _REPEATED_SHARE * len(plain)


def _mixes_scripts(stretch: list[str]) -> bool:
    """Whether it keeps switching among three or more scripts. Two are usual, as where a name is in Latin letters."""
    letters = [letter for letter in "".join(stretch) if unicodedata.category(letter) in ("Ll", "Lu", "Lo")]
    names = [unicodedata.name(letter, "LATIN").split()[0] for letter in unicodedata.normalize("NFKC", "".join(letters))]
    scripts = [_ONE_WRITING.get(name, name) for name in names if name != "GREEK"]  # which formulas use
    switches = sum(script != following for script, following in pairwise(scripts))
    return len(set(scripts)) >= _SCRIPTS and switches >= _SWITCHES


def _ends_in_tool_call(reply: str, prose: str, message: str) -> bool:
    """Whether the reply ends in a tool call's markup. Markup that it explains, or was asked for, does not count."""
    is_all_code = not words(prose)
    text = (reply if is_all_code or "```tool_" in reply else re.sub(r"`[^`\n]*`", "", prose)).strip()
    found = _TOOL_CALL.search(text)
    if not found or words(next(filter(None, found.groups()))) in words(message):
        return False
    goes_on_in_prose = re.search(r"[^\W\d_][.!?。！？]$", text) and not re.search(r'":\s*"[^"]*$', text)
    return not goes_on_in_prose


def failed_part(prose: str) -> str | None:
    """Returns a placeholder that names a failure. One in quotation marks is only being talked about."""
    unquoted = re.sub(r"`[^`\n]*`|[\"“«„][^\"”»“\n]*[\"”»“]|'\[[^'\n]*'", "", prose)
    return next((part for part in _PLACEHOLDER.findall(unquoted) if _NAMES_A_FAILURE.search(part)), None)
