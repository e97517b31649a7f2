"""From an expected result to the check for it. Code alone does this, so that no model can soften one."""

import re

from monitor.authoring.quotes import QUOTE, Sentence
from monitor.authoring.step_data import ExpectData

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
    """The expected result that a line among the steps states, if it is one."""
    if found := _STARTS.match(step):
        return step[found.end() :]
    masked = Sentence(step).masked
    return step if _DESCRIBES.match(masked) and _STATES.search(masked) else None


def shown_by(result: str) -> str | None:
    """The verb that checks this by itself."""
    masked = Sentence(result).masked
    return next((verb for verb, pattern in _SHOWN_BY.items() if re.fullmatch(pattern, masked, re.IGNORECASE)), None)


def is_about_reply(result: str) -> bool:
    return bool(re.search(r"\b(repl(y|ies)|answers?|response|responds)\b", Sentence(result).masked, re.IGNORECASE))


def expectation_in(result: str) -> ExpectData | None:
    """None if it takes a model's judgement."""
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
