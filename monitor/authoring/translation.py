"""Turns a scenario into a flow's steps, as far as rules can: from "Click Billing" to `click: Billing`.

An action that is not certain is left to a model. An expected result never is, so that no model can soften one.
"""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from monitor.authoring.plan import (
    REPLY,
    ExpectData,
    Scenario,
    Statement,
    StepData,
    Unusable,
    errors_about,
    is_simple,
    long_form,
    short_form,
)
from monitor.domain.text import quoted
from monitor.domain.values import parse_keys
from monitor.engine.step import verb_of
from monitor.pilots.meaning import concepts
from monitor.steps.controls import Tick

_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|„([^“”]+)[“”]|«\s*([^»]+?)\s*»|(?<!\w)[\'‘](\S.*?)[\'’](?!\w)')
QUOTE = "\ue000\\d+\ue001"  # the pattern for a quotation in `Sentence.masked`


class Sentence:
    """In `masked`, each quotation is one token, so that its words are never read as instructions."""

    def __init__(self, text: str) -> None:
        self.quotes: list[str] = []
        self.masked = _QUOTED.sub(self._mask, re.sub("[\ue000\ue001]", "", text)).strip().rstrip(".;!").strip()

    def unmasked(self, part: str, mark: str = "") -> str:
        """Puts the quotations back into a part of `masked`, with `mark` for their quotation marks."""
        return re.sub(QUOTE, lambda found: mark + self.quotes[int(found[0][1:-1])] + mark, part).strip()

    def _mask(self, found: re.Match[str]) -> str:
        self.quotes.append(found[found.lastindex or 0])
        return f"\ue000{len(self.quotes) - 1}\ue001"


def quotes_in(text: str) -> list[str]:
    return Sentence(text).quotes


HOME = "/"
_MAX_LABEL_WORDS = 6

_LEAD_IN = re.compile(
    r"^((and|then|when|given|now|next|first|finally),? )*((i|we|you|(the|a) (user|customer)) )?", re.I
)
_JOINT = re.compile(r",? and then |,? then |,? and |; |\. ", re.IGNORECASE)
_KIND = (
    r"(?: (?:button|link|tab|page|screen|section|menu item|field|text ?box|check ?box|box|input|drop-?down|option))?"
)
_PLACE = r"(?: (?:in|from|on) the (?:\w+ )?(?:navigation|nav|sidebar|header|footer|toolbar)(?: bar)?)?"
_ROW = rf"(?: (?:in|within|for|next to|beside) (?:the )?(?:row (?:of |for )?)?(?P<within>{QUOTE})(?: row| section)?)?"
_ACCOUNT = r"(?:the|an?|your|my|valid|correct|test|monitor|monitor's|profile's|admin|staff|\{\{ ?username ?\}\})"
_CREDENTIALS = r"account|user|credentials|administrator|(?:username|email) and password"
# Words that describe something instead of naming it.
_VAGUE = re.compile(
    r"\b(an?|any|some|each|every|its|their|your|first|last|latest|newest|random|unique|valid|invalid|wrong|that|which"
    r"|and|then|if|until|twice|again|it|them|to|in|on|with|for|from)\b"
)


class _NotPlain(Exception):
    pass


def _label(name: str = "label") -> str:
    return rf"(?:the )?(?P<{name}>.+?){_KIND}"


def _target(parts: dict[str, str]) -> str | dict[str, str]:
    return {"text": parts["label"], "within": parts["within"]} if "within" in parts else parts["label"]


def _press(parts: dict[str, str]) -> list[StepData]:
    try:
        parse_keys(parts["key"])
    except ValueError:
        raise _NotPlain from None
    return [{"press": parts["key"]}]


def _open(parts: dict[str, str]) -> list[StepData]:
    return [{"goto" if re.match(r"/|https?://", parts["label"]) else "click": parts["label"]}]


_GO = r"(?:open|go|navigate|visit|browse|load|return|switch)s?(?: back)?(?: to)?"
_CHAT = r"(?:the )?(?:chat|assistant|bot|chatbot)"
_RULES: dict[str, Callable[[dict[str, str]], list[StepData]]] = {
    rf"(?:am |is )?(?:sign|log)(?:s|g?ed)?[ -]?(?:in|on)(?: ?to the (?:site|app|application|admin|admin site))?"
    rf"(?: (?:as|with|using)(?: {_ACCOUNT})*(?: (?:{_CREDENTIALS}))?)?": lambda _: [{"login": None}],
    r"(?P<words>(?:sign|log) ?out)": lambda parts: [{"click": parts["words"].capitalize()}],
    rf"chat(?: with {_CHAT})?|sends? a (?:chat )?message(?: (?:in|to) {_CHAT})?|asks?(?: {_CHAT})? a question": (
        lambda _: [{"chat": None}]
    ),
    rf"(?:send|ask|say)s?(?: {_CHAT}| the message| the question)?:? (?P<say>{QUOTE})(?: (?:in|to) {_CHAT})?": (
        lambda parts: [{"chat": {"messages": [parts["say"]]}}]
    ),
    # `chat` does both by itself, and every step waits for its page.
    r"opens? the chat|waits? for (?:the|an?) (?:reply|answer|response|page to load)": lambda _: [],
    rf"{_GO} (?:the )?(?:home ?page|start page|site|website|app)": lambda _: [{"goto": HOME}],
    rf"{_GO} (?:the page )?(?P<path>(?:/|https?://)(?:\S|(?<=\{{\{{) | (?=\}}\}}))*)": lambda parts: [
        {"goto": parts["path"]}
    ],
    rf"{_GO} (?!the (?!.*(?:page|tab|screen|section)$)){_label()}{_PLACE}": _open,
    r"(?:press|hit)(?:es|s)? (?:the )?(?P<key>\S+)(?: key)?": _press,
    rf"(?:select|choose|pick)s? {_label('value')} (?:in|from|as|for) {_label()}": lambda parts: [
        {"select": {parts["label"]: parts["value"]}}
    ],
    rf"(?:click|press|tap|follow)(?:es|s)?(?: on)? {_label()}{_ROW}{_PLACE}": lambda parts: [{"click": _target(parts)}],
    rf"fills?(?: in| out)? {_label()} with (?P<value>.+)": lambda parts: [{"fill": {parts["label"]: parts["value"]}}],
    rf"(?:type|enter|write)s? (?P<value>.+?) (?:in|into|as) {_label()}": lambda parts: [
        {"fill": {parts["label"]: parts["value"]}}
    ],
    rf"(?:ticks?|checks?(?=.*box$)) {_label()}{_ROW}": lambda parts: [{verb_of(Tick): _target(parts)}],
    rf"un(?:tick|check)s? {_label()}{_ROW}": lambda parts: [{"untick": _target(parts)}],
    rf"(?:upload|attach)(?:es|s)? (?P<value>.+?) (?:to|in|as|with) {_label()}": lambda parts: [
        {"upload": {parts["label"]: parts["value"]}}
    ],
    rf"downloads? {_label()}{_ROW}": lambda parts: [{"download": _target(parts)}],
}


def plain_steps(text: str) -> list[StepData] | None:
    """Returns the steps that an English line names, or None if it takes a model to tell what is meant."""
    sentence = Sentence(text)
    if (whole := _by_rule(sentence.masked, sentence)) is not None:
        return whole
    parts = [_by_rule(part, sentence) for part in _JOINT.split(sentence.masked)]
    return None if None in parts else [step for part in parts for step in part or ()]


def _by_rule(masked: str, sentence: Sentence) -> list[StepData] | None:
    for pattern, build in _RULES.items():
        if found := re.fullmatch(pattern, _LEAD_IN.sub("", masked), re.IGNORECASE):
            try:
                return build({key: _named(key, part, sentence) for key, part in found.groupdict().items() if part})
            except _NotPlain:
                continue
    return None


def _named(key: str, part: str, sentence: Sentence) -> str:
    if key in ("label", "value") and not re.fullmatch(QUOTE, part):
        words = re.sub(r"(?i)^(sign|log|add|check) (in|to|on)\b", "", part)
        describes = _VAGUE.search(words) or _JOINT.search(part) or (key == "value" and part.startswith("the "))
        if describes or re.search(QUOTE, part) or len(part.split()) > _MAX_LABEL_WORDS:
            raise _NotPlain
    return sentence.unmasked(part)


_STARTS = re.compile(
    r"(?:(?:and|then|i|you|we|should) )*(?:expect(?:ed)?|verify|assert|ensure|make sure|observe|see|confirm that"
    r"|check (?=that|for|the|if)|wait (?:for|until))\b:? ?(?:that |to see )?",
    re.IGNORECASE,
)
_STATES = re.compile(r"\b(shows?|should|must|appears?|is|are|contains?|displays?|says?|sees?)\b", re.IGNORECASE)
_DESCRIBES = re.compile(r"(?:(?:and|then) )?(?:(?:the|an?|there|it)\b|" + QUOTE + ")", re.IGNORECASE)
_DENIES = re.compile(r"\b(no|not|never|without|nor|neither|gone|hidden|disappears?|absent|removed)\b|n['’]t\b", re.I)
# With one of these, finding the quoted words somewhere on the page would prove less than the sentence asks.
_ASKS_MORE = re.compile(
    r"\b(disabled|enabled|checked|unchecked|ticked|selected|highlighted|empty|before|above|below|first|last|sorted"
    r"|only|or|either|each|every|once|twice|times|exactly|than|least|most|unless|if|red|green|value|field|\d+)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r",? (?:and|but) |; |, (?=not?\b|without)| (?=without |instead of )", re.IGNORECASE)
_PATH = re.compile(r"(?<!\S)(?:/|https?://)[^\s,;]*")
_SHOWN_BY = {
    "login": r"(the |a )?(account|user|monitor|customer|i|you) (is|am|are|should be) (now )?(sign|logg)ed[ -]in"
    r"|(sign|log)(g?ing)?[ -]?in (succeeds|works|is successful)",
    "chat": r"(an? |the )?((correct|finished|complete) )?(reply|answer|response) "
    r"(arrives|appears|is (shown|received|displayed|correct))|an? (reply|answer|response)"
    r"|the (chat|assistant|bot) (replies|answers|responds)"
    r"( correctly)?|(i|you|the user) (gets?|receives?) an? (reply|answer|response)",
    "download": r"(an? |the )?(file|download) (arrives|is downloaded|downloads|starts)",
}


def as_result(step: str) -> str | None:
    """Returns the expected result that a line among the steps states, if it states one."""
    if found := _STARTS.match(step):
        return step[found.end() :]
    masked = Sentence(step).masked
    return step if _DESCRIBES.match(masked) and _STATES.search(masked) else None


def _proving_verb(result: str) -> str | None:
    """Returns the verb whose step checks this result by itself, if there is one."""
    masked = Sentence(result).masked
    return next((verb for verb, pattern in _SHOWN_BY.items() if re.fullmatch(pattern, masked, re.IGNORECASE)), None)


def is_about_reply(result: str) -> bool:
    return bool(re.search(r"\b(repl(y|ies)|answers?|response|responds)\b", Sentence(result).masked, re.IGNORECASE))


def expectation_in(result: str) -> ExpectData | None:
    """Returns the `expect` that an English result comes to, or None if it takes a model's judgement."""
    sentence, wanted, key = Sentence(result), ExpectData(), "text"
    if _ASKS_MORE.search(_PATH.sub("", re.sub(QUOTE, "", sentence.masked))):
        return None
    clauses = _CLAUSE.split(sentence.masked)
    for clause in clauses:
        texts = [sentence.unmasked(quote) for quote in re.findall(QUOTE, clause)]
        own_words = _PATH.sub("", re.sub(QUOTE, "", clause))
        denied = bool(_DENIES.search(own_words)) or own_words.startswith("instead of")
        if not own_words.strip(" ,") and clause is clauses[0] and _DENIES.search(sentence.masked):
            return None  # as in: "A" and "B" are gone
        if own_words.strip(" ,"):  # a bare quotation goes on with the clause before it
            key = _key(own_words, denied)
        paths = _PATH.findall(clause)
        is_ambiguous = len(texts) > 1 and "," not in clause
        denies_more_than_text = denied and (bool(paths) or key != "no_text" or is_ambiguous)
        if not (texts or paths) or denies_more_than_text:
            return None
        for name, found in ((key, texts), ("url", paths)):
            if found:
                wanted.setdefault(name, []).extend(found)
    return wanted if all(len(wanted.get(name, ())) <= 1 for name in ("url", "title")) else None


def _key(own_words: str, denied: bool) -> str:
    if re.match(
        r"(?i)(the )?(page('s)? )?(url|address( bar)?|path) (is|has|contains|ends|includes|should|does)", own_words
    ):
        return "url"
    if re.match(r"(?i)(the )?((page|window|tab|browser)('s)? )?title\b", own_words):
        return "title"
    return "no_text" if denied else "text"


_HOLD_ONE_TEXT = {"url", "title"}


@dataclass
class Translation:
    steps: list[StepData] = field(default_factory=list)  # an unclear line is a `do`, and an unclear result a `judge`
    cleanup: list[StepData] = field(default_factory=list)

    def lines(self, verb: str) -> list[str]:
        return [step[verb] for step in (*self.steps, *self.cleanup) if verb in step]


def translate(scenario: Scenario, home: str = HOME) -> Translation:
    """Only what is in English is interpreted. `home` is the path of the profile's url. Raises Unusable."""
    with errors_about(quoted(scenario.title)):
        steps = _steps(scenario.steps, home)
        for result in (expected.statement for expected in scenario.expected):
            if isinstance(result, str):
                _add_english_result(steps, as_result(result) or result)
            else:
                _add_step(steps, result)
        return Translation(steps, _steps(scenario.cleanup, home))


def route_of(steps: list[Statement]) -> list[StepData]:
    """Returns the steps without signing in, by which scenarios and pages are told apart."""
    return [step for step in _steps(steps, HOME) if "login" not in step]


def page_expectation(result: Statement) -> ExpectData | None:
    """Returns the texts that a result wants of a page, if that is all that it asks."""
    if isinstance(result, str):
        return expectation_in(result)
    expect = long_form(result.get("expect"))
    return expect if expect and is_simple(expect) and len(result) == 1 else None


def _steps(statements: list[Statement], home: str) -> list[StepData]:
    steps: list[StepData] = []
    for statement in statements:
        if isinstance(statement, str):
            _add_english_step(steps, statement, home)
        else:
            _add_step(steps, statement)
    return steps


def _add_step(steps: list[StepData], step: StepData) -> None:
    if REPLY in step:
        actions = [earlier for earlier in steps if "expect" not in earlier and "judge" not in earlier]
        _expect_of_reply(actions, long_form(step[REPLY]))
    elif expect := page_expectation(step):
        _expect_of_page(steps, expect)
    else:
        steps.append(deepcopy(step))


def _add_english_step(steps: list[StepData], line: str, home: str) -> None:
    if (plain := plain_steps(line)) is not None:
        opened_sign_in = bool(steps) and concepts(str(steps[-1].get("click"))) == {"sign_in"}
        if opened_sign_in and plain[:1] == [{"login": None}]:
            steps.pop()  # `login` finds its form, and the site may show that at once
        steps += [{"goto": home} if step == {"goto": HOME} and HOME not in line else step for step in plain]
    elif result := as_result(line):
        _add_english_result(steps, result)
    else:
        steps.append({"do": line})


def _add_english_result(steps: list[StepData], result: str) -> None:
    verb = _proving_verb(result)
    if verb and any(verb in step for step in steps):
        return
    if verb == "login" and not steps:
        steps.append({"login": None})
    elif not (expect := expectation_in(result)):
        steps.append({"judge": result})
    elif _last_messages(steps) and is_about_reply(result):
        _expect_of_reply(steps, expect)
    else:
        _expect_of_page(steps, expect)


def _expect_of_page(steps: list[StepData], expect: ExpectData) -> None:
    earlier = page_expectation(steps[-1]) if steps else None
    if earlier and not earlier.keys() & expect.keys() & _HOLD_ONE_TEXT:
        steps[-1] = {"expect": _joined(earlier, expect)}
    else:
        steps.append({"expect": short_form(expect)})


def _expect_of_reply(steps: list[StepData], expect: ExpectData) -> None:
    if not (messages := _last_messages(steps)):
        raise Unusable(f"`{REPLY}` must follow a step such as `chat: {{messages: [Hello]}}`")
    *earlier, last = messages
    message = last if isinstance(last, dict) else {"say": last}
    steps[-1]["chat"]["messages"] = [*earlier, message | {"expect": _joined(long_form(message.get("expect")), expect)}]


def _last_messages(steps: list[StepData]) -> list[Any]:
    """Returns the messages that the last step sends, if it is a chat that lists them."""
    chat = steps[-1].get("chat") if steps else None
    messages = chat.get("messages") if isinstance(chat, dict) else None
    if not messages or messages == "improvise":
        return []
    return messages if isinstance(messages, list) else [messages]


def _joined(first: ExpectData, second: ExpectData) -> Any:
    return short_form({key: list(dict.fromkeys(first.get(key, []) + second.get(key, []))) for key in first | second})
