"""Steps that need no model: from "Click Billing" to `click: Billing`. What is not certain is left to one."""

import re
from collections.abc import Callable

from monitor.authoring.quotes import QUOTE, Sentence
from monitor.authoring.step_data import StepData
from monitor.domain.keys import parse_keys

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
    rf"(?:ticks?|checks?(?=.*box$)) {_label()}{_ROW}": lambda parts: [{"tick": _target(parts)}],
    rf"(?:upload|attach)(?:es|s)? (?P<value>.+?) (?:to|in|as|with) {_label()}": lambda parts: [
        {"upload": {parts["label"]: parts["value"]}}
    ],
    rf"downloads? {_label()}{_ROW}": lambda parts: [{"download": _target(parts)}],
}


def plain_steps(text: str) -> list[StepData] | None:
    """None if it takes a model to tell what is meant."""
    sentence = Sentence(text)
    if (whole := _one(sentence.masked, sentence)) is not None:
        return whole
    parts = [_one(part, sentence) for part in _JOINT.split(sentence.masked)]
    return None if None in parts else [step for part in parts for step in part or ()]


def is_plain(text: str) -> bool:
    return plain_steps(text) is not None


def _one(masked: str, sentence: Sentence) -> list[StepData] | None:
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
