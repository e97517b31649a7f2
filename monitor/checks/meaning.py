"""From the words on a control to what it is for."""

import re
import unicodedata
from functools import lru_cache

from monitor.checks.vocabulary import ACTIONS, FILLERS, THINGS
from monitor.domain.page import Control
from monitor.domain.text import whole, words

DESTRUCTIVE = frozenset({"delete", "pay", "sign_out"})
# Never done on the way to something else.
CONSEQUENTIAL = DESTRUCTIVE | {"sign_up", "recover", "subscribe", "publish"}
GOES_ON = frozenset({"sign_in", "next", "submit"})

_CONCEPT_OF = {
    unicodedata.normalize("NFKD", phrase.strip()): concept
    for concept, phrases in (ACTIONS | THINGS).items()
    for phrase in phrases.split(",")
}
_PHRASE = re.compile(whole("|".join(map(re.escape, sorted(_CONCEPT_OF, key=len, reverse=True)))))
_FILLERS = frozenset(FILLERS.split())


def _plain(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)  # as in sendButton
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", words(spaced)))


@lru_cache(maxsize=8192)
def concepts(text: str) -> frozenset[str]:
    plain = _plain(text)
    phrases = [f"={plain}"] if f"={plain}" in _CONCEPT_OF else _PHRASE.findall(plain)
    return frozenset(_CONCEPT_OF[phrase] for phrase in phrases)


def actions(text: str) -> frozenset[str]:
    return concepts(text).intersection(ACTIONS)


def things(text: str) -> frozenset[str]:
    return concepts(text).intersection(THINGS)


def other_words(text: str) -> frozenset[str]:
    """Those that the vocabulary does not explain."""
    plain = _plain(text)
    return frozenset(() if f"={plain}" in _CONCEPT_OF else _PHRASE.sub(" ", plain).split()) - _FILLERS


def said(control: Control) -> frozenset[str]:
    """What its labels say."""
    return frozenset().union(*map(concepts, control.labels))


def hinted(control: Control) -> frozenset[str]:
    """What its markup suggests; weaker, since class names are also used for looks."""
    return concepts(control.hints)


def meant(control: Control) -> frozenset[str]:
    """What its labels say, or for a bare icon what its markup suggests."""
    return said(control) if words(control.name) else hinted(control)
