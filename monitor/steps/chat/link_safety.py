"""Tells from a link's words and address whether opening it could act on the account."""

import re
from enum import Enum, auto
from urllib.parse import unquote, urlsplit

from monitor.domain.text import words
from monitor.pilots.meaning import ACTIONS, CONSEQUENTIAL, concepts, other_words

_ACTS = frozenset(ACTIONS) - {"view", "download", "print", "search", "next", "back", "sign_in", "acknowledge"}
# Sites do these on a plain GET. The others, such as "refund" and "new", are common in the titles of articles.
_RISKY = frozenset({"delete", "cancel", "accept", "submit", "subscribe", "stop"})
_REACTS = re.compile(r"(up|down)?vote|(dis|un)?like|(not |un)?helpful|thumbs (up|down)|(un)?(follow|star|pin)|flag")
_SIGNS_OUT = re.compile(r"(log|sign)[\W_]?(out|off)", re.IGNORECASE)
_TOKEN = re.compile(r"(?=[^\W_]*\d)[^\W_]{12,}|[\da-f]{8}-[\da-f-]{27}")
_EXTENSION = re.compile(r"\.\w{1,5}$")


class Caution(Enum):
    NONE = auto()
    AS_A_GUEST = auto()  # it may be an article about an action, so it is asked for with no session
    NEVER = auto()


def caution_for(url: str, label: str = "") -> Caution:
    address = urlsplit(url)
    route = address.fragment if address.fragment.startswith(("/", "!")) else ""
    path, _, route_query = unquote(f"{address.path}/{route}").partition("?")
    segments = [_EXTENSION.sub("", segment) for segment in path.split("/")]
    fields = [unquote(field) for field in re.split(r"[&=]", f"{address.query}&{route_query}") if field]
    parts = [label, *segments, *fields]
    about = frozenset().union(*map(concepts, parts))
    # A command names an action and nothing more, as "delete" does and "how-to-delete-photos" does not.
    commands = frozenset().union(*(concepts(part) for part in parts if not other_words(part))) & _ACTS
    signs_out = "sign_out" in about or _SIGNS_OUT.search(" ".join([path, *fields]))
    if signs_out or commands & _RISKY or any(_REACTS.fullmatch(words(part)) for part in parts):
        return Caution.NEVER
    may_carry_a_key = fields or _TOKEN.search(path)  # with which the address could act even for a guest
    if may_carry_a_key and (commands or about & (_RISKY | {"feedback"} if fields else _RISKY)):
        return Caution.NEVER
    is_doubtful = commands or about & _RISKY or (fields and about & CONSEQUENTIAL)
    return Caution.AS_A_GUEST if is_doubtful else Caution.NONE
