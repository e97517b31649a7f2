"""Takes credentials out of a request's address, headers and bodies, even those that the vault has never heard of.

A value goes if its name is like a credential's or if it looks random, and then it also goes wherever it is repeated.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote_plus, unquote_plus

from monitor.domain.placeholders import PLACEHOLDER, names_in, placeholder
from monitor.domain.scrub import SHORT, Scrubber
from monitor.domain.transcript import JSON_TOKEN, Headers, looks_like_json
from monitor.domain.url_secrets import BLANK, is_id, is_random, without_query_tokens
from monitor.domain.vault import Vault

_HARMLESS_HEADER = re.compile(
    r"accept(-(encoding|language|ranges))?|access-control-(allow|expose|max|request)-[a-z]+|age|allow|cache-control"
    r"|connection|content-(encoding|language|length|range|type)|date|expires|host|last-modified|origin|pragma|range"
    r"|(x-)?rate-?limit(-[a-z-]+)?|retry-after|sec-(ch-ua|fetch)[a-z-]*|server|transfer-encoding|user-agent|vary|via"
    r"|upgrade-insecure-requests|x-(cache|content-type-options|frame-options|powered-by|requested-with)"
    r"|traceparent|cf-ray|(x-(amzn?-)?)?(request|correlation|trace)-?id"  # by which the site's own logs are searched
)
_ADDRESS_HEADERS = ("location", "referer")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD = re.compile(r".*(passw|passphrase|passcode|secret).*|pass|pwd?|pin|t?otp|cv[cv]")
_CREDENTIAL = re.compile(
    r".*(token|session|sessid|csrf|xsrf|cookie|credential|jwt|nonce|signature|verifier|authoriz).*"
    r"|(api|access|private|auth|app|license)?keys?|o?auth|bearer|sid|sig|hash|hmac|digest|salt|assertion"
)
_ID_WORDS = ("id", "ids", "uuid", "guid")
# An object may hold a name and its value side by side, as a form's field or a validation error does.
_NAME_KEYS, _VALUE_KEYS = ("name", "key", "field", "param", "path", "loc"), ("value", "values", "input")
_NAMED_VALUE = re.compile(
    r"(?<![\w-])(?P<name>[\w-]{1,60}+)"
    r"""(?P<between>\\*["']?(?:\s?[ \t]{0,40}+(?:=>|[:=])\s?[ \t]{0,40}+|>)(?i:bearer |basic |token (?=\S*\d))?)"""
    r"""(?=(?P<quote>\\*["'])(?P<quoted>[^\n]{1,2000}?)(?P=quote)|(?P<bare>[^\s"'<>&,;{}\[\]]+))"""
)
_RUN = re.compile(r"[\w.~+/%-]{12,}={0,2}", re.ASCII)
_PIECES_OF_A_RUN = re.compile(r"[./]")
_PARAMETER = re.compile(r"(?:^|(?<=&))(?:([^&=]*)=)?([^&]+)")
_NUMBER = re.compile(r"-?\d[\d.]*([eE][+-]?\d+)?")
_HEADER_VALUE = re.compile(r"(?i:bearer|basic) \S+$|[^\s=]+=\S*; ")  # which is no sentence, for all its spaces
_ACCOUNT = re.compile(r"(?<=://)[^\s/@]+(?=@)")
_SHORTEST_REPEATED = 4  # characters
_SHORTEST_CODE = 6  # digits
_LONGEST_NAME = 16  # letters, in a word such as XMLHttpRequest
_MOST_LEARNED, _LONGEST_LEARNED = 80, 500
_NEAREST = 8  # levels of JSON, above a value, whose names count


class Redactor:
    """With `names_values`, each value becomes a placeholder of its own, so that the request can be sent again."""

    def __init__(self, vault: Vault, *, names_values: bool = False) -> None:
        self._vault, self._names_values = vault, names_values
        self._names: dict[str, str] = {}  # by value
        self._stems = Counter[str]()
        self._repeated: set[str] = set()
        self._learned = Scrubber()  # of those

    def learn_from(self, headers: Headers) -> None:
        """Notes the credentials in headers, since an error page may repeat them."""
        for name, value in headers:
            if is_credential(name) or not (_is_harmless(name) or name.lower() in _ADDRESS_HEADERS):
                pairs = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
                if "cookie" in name.lower():
                    pairs = [pair.partition("=")[2] for pair in pairs]
                for part in (pair.strip(' "').rpartition(" ")[2] for pair in pairs):
                    is_address = part.startswith(("/", "http://", "https://"))  # such as the page to go back to
                    if len(part) >= SHORT and ((is_credential(name) and not is_address) or _is_token(part)):
                        self._blank(f"{name} part" if part != value else name, part)

    def headers(self, headers: Headers, *, only: Iterable[str] | None = None) -> Headers:
        """Keeps the values of the headers that are known to be harmless, or of `only` those named."""

        def shown(name: str, value: str) -> str:
            if only is None and name in _ADDRESS_HEADERS:
                return self.address(value)
            if _is_harmless(name) if only is None else name in only:
                return self._known(value)
            return self._blank(name, value, is_repeated=False) if value else ""

        return [(self._vault.scrub(name), shown(name.lower(), value)) for name, value in headers]

    def address(self, url: str) -> str:
        path, mark, query = _ACCOUNT.sub(BLANK, url).partition("#")[0].partition("?")
        scrubbed = self._known(path)
        if scrubbed.count("/") == (shown := self._vault.for_output(scrubbed)).count("/"):
            pairs = zip(scrubbed.split("/"), shown.split("/"), strict=True)
            shown = "/".join(self._blank("token", old) if BLANK in new != old else new for old, new in pairs)
        return self._vault.for_output(shown + mark + self.form(query, is_query=True))

    def form(self, text: str, *, is_query: bool = False) -> str:
        """Redacts a form or a query. What it leaves alone keeps its spelling."""

        def parameter(found: re.Match[str]) -> str:
            name, value = unquote_plus(found[1] or ""), unquote_plus(found[2])
            shown = self.value(name, value, is_sent=True)
            if is_query and shown == value and without_query_tokens(f"?{found[0]}") != f"?{found[0]}":
                shown = self._blank(name, value)
            start = "" if found[1] is None else f"{self.text(found[1])}="
            return start + (found[2] if shown == value else _between_placeholders(shown, _in_form))

        scrub, fields = self._vault.scrub, text.split("&")
        together = zip(fields, scrub.pieces(fields, "&"), strict=True)  # a page may fail to escape a secret's own &
        return _PARAMETER.sub(parameter, "&".join(old if new == scrub(old) else new for old, new in together))

    def body(self, text: str, *, is_sent: bool = False) -> str:
        """Redacts JSON by its structure, which need not be whole, and anything else as text."""
        if not looks_like_json(text):
            return self.text(text)
        around, name, is_key = list[tuple[str, str]](), "", False  # each open bracket, with the name that it is under
        credentials = [""]  # for each open object, the credential that it has said it is about

        def token(found: re.Match[str]) -> str:
            nonlocal name, is_key
            if (written := found[0]) in ("{", "["):
                around.append((written, name))
                credentials.extend([""] if written == "{" else [])
            elif written in ("}", "]"):
                bracket, name = around.pop() if around else ("", "")
                if bracket == "{":
                    credentials.pop()
            elif written not in (",", ":") and is_key:
                name, is_key = _unquoted(written), False
                return _requoted(written, self.text(name))
            elif written not in (",", ":"):
                if name.lower() in _NAME_KEYS and is_credential(_unquoted(written)):
                    credentials[-1] = _unquoted(written)
                known_as = credentials[-1] if credentials[-1] and name.lower() in _VALUE_KEYS else name
                return self._json_value(written, known_as, around, is_sent=is_sent)
            is_key = written in ("{", ",") and bool(around) and around[-1][0] == "{"
            return written

        scrub = self._vault.scrub
        return scrub.in_sentences(scrub(JSON_TOKEN.sub(token, text)))  # a secret may be spread over several values

    def value(self, name: str, value: str, *, is_sent: bool = False) -> str:
        scrubbed, words = self._vault.scrub(value), _words(name)
        if not value.strip():
            return value
        if is_sent and scrubbed != value and self._vault.reveal(scrubbed) != value and " " not in value:
            return self._blank(name, value)  # it holds a secret in another encoding, which no placeholder gives back
        if PLACEHOLDER.fullmatch(scrubbed):
            return scrubbed
        is_one_time_code = is_sent and words[-1:] == ["code"] and any(map(str.isdigit, value))
        if is_credential(name) or is_one_time_code:
            return self._blank(name, value)
        if words and words[-1] in _ID_WORDS and is_id(value):
            return self._known(value)
        is_token = _RUN.fullmatch(scrubbed) and _is_token(scrubbed)
        return self._blank(name, value, is_repeated=is_sent) if is_token else self.text(value)

    def text(self, text: str) -> str:
        text = _ACCOUNT.sub(lambda found: self._blank("account", found[0]), self._known(text))
        pieces, at = [], 0
        for found in _NAMED_VALUE.finditer(text):
            start, end = found.span("quoted" if found["quote"] else "bare")
            value = text[start:end]
            # In `password: too short` the word is the message's own.
            is_prose = not found["quote"] and found["between"].endswith(": ") and value.rstrip(".").isalpha()
            is_prose &= value[1:].islower() and len(value) < SHORT + 2
            if start >= at and is_credential(found["name"]) and not is_prose and not PLACEHOLDER.fullmatch(value):
                pieces += [text[at:start], self._blank(found["name"], value)]
                at = end
        return self._vault.for_output(_between_placeholders("".join([*pieces, text[at:]]), self._without_tokens))

    def _without_tokens(self, text: str) -> str:
        def shown(run: re.Match[str]) -> str:
            return self._blank("token", run[0], is_repeated=False) if _is_token(run[0]) else run[0]

        return _RUN.sub(shown, text)

    def _json_value(self, written: str, name: str, around: list[tuple[str, str]], *, is_sent: bool) -> str:
        if written in ("true", "false", "null"):
            return written
        value, is_text = _unquoted(written), written.startswith('"')
        if (
            not is_text
        ):  # a number is a count, as in `max_tokens`, unless it is named like a PIN or is as long as a code
            is_pin = any(map(_PASSWORD.fullmatch, _words(name)[-1:]))
            is_code = len(value) >= _SHORTEST_CODE and value.isdecimal() and not name.lower().endswith("s")
            if is_code and (is_credential(name) or (is_sent and _words(name)[-1:] == ["code"])):
                return self._blank(name, value)
            if is_pin or not _NUMBER.fullmatch(value):
                return self._blank(name, value) if is_pin else self.value(name, value)
            return self._known(value) if len(value) >= _SHORTEST_REPEATED else value
        # Under `"password": [...]` a sentence is a complaint about the field, and a single word may be its value.
        is_sentence = " " in value and not _HEADER_VALUE.match(value)
        if is_sentence and not is_sent and around and around[-1][0] == "[":
            return _requoted(written, self.text(value))
        if not is_sentence and not is_credential(name):
            name = next((outer for _, outer in around[-_NEAREST:] if is_credential(outer)), name)
        return _requoted(written, self.value(name, value, is_sent=is_sent))

    def _known(self, text: str) -> str:
        text = self._learned(self._vault.scrub(text))
        return text if self._names_values else text.replace(placeholder("blank"), BLANK)

    def _blank(self, name: str, value: str, *, is_repeated: bool = True) -> str:
        """Returns what stands for the value. A plain word under a name such as `key` stays wherever else it is."""
        scrubbed = self._vault.scrub(value)
        if PLACEHOLDER.fullmatch(scrubbed) and self._vault.reveal(scrubbed) == value != scrubbed:
            return scrubbed
        if value not in self._names:
            self._names[value] = self._free_name(name) if self._names_values else "blank"
        is_telling = not value.isalpha() or is_random(value) or any(map(_PASSWORD.fullmatch, _words(name)))
        is_telling &= len(value) >= _SHORTEST_REPEATED and not names_in(value)
        # Searching is slow, so values that are found by their looks anyway get only half of the room.
        room = _MOST_LEARNED // 2 if _is_token(value) else _MOST_LEARNED
        if is_repeated and is_telling and len(self._repeated) < room:
            self._repeated.add(value)
            self._learned.add(self._names[value], value[:_LONGEST_LEARNED])
        return placeholder(self._names[value]) if self._names_values else BLANK

    def _free_name(self, name: str) -> str:
        is_safe = not _is_token(name) and self._vault.scrub(name) == name
        stem = "_".join(_words(name) if is_safe else [])[:40] or "token"
        while True:
            self._stems[stem] += 1
            if (free := f"{stem}_{self._stems[stem]}" if self._stems[stem] > 1 else stem) not in self._vault.names:
                return free


def _is_harmless(name: str) -> bool:
    return _HARMLESS_HEADER.fullmatch(name.lower()) is not None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1024)
def is_credential(name: str) -> bool:
    return not _is_harmless(name) and any(
        _PASSWORD.fullmatch(word) or _CREDENTIAL.fullmatch(word) for word in _words(name)
    )


def _is_token(run: str) -> bool:
    """Looks at each piece by itself, since the short names in a long path would add up."""
    pieces = _PIECES_OF_A_RUN.split(run)
    return any(is_random(piece) and (len(piece) >= _LONGEST_NAME or not piece.isalpha()) for piece in pieces)


def _between_placeholders(text: str, change: Callable[[str], str]) -> str:
    parts = PLACEHOLDER.split(text)
    return "".join(placeholder(part) if at % 2 else change(part) for at, part in enumerate(parts))


def _in_form(text: str) -> str:
    return quote_plus(text, errors="replace").replace(quote_plus(BLANK), BLANK)


def _unquoted(written: str) -> str:
    with suppress(ValueError):
        return str(json.loads(written, strict=False)) if written.startswith('"') else written
    return written.strip('"')  # it was cut short


def _requoted(written: str, value: str) -> str:
    return written if value == _unquoted(written) else json.dumps(value, ensure_ascii=False)
