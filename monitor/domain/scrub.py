"""The one scrubber: it turns secrets, however a page has encoded them, back into placeholders."""

import base64
import re
from collections.abc import Iterator
from html.entities import codepoint2name

from monitor.domain.placeholders import placeholder

SHORT = 8  # a shorter secret, such as "admin", is also part of ordinary words
_MORE_ENTITIES = {"'": "apos"}
_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
_URL_TOKEN = re.compile(
    r"([?&#;][\w.-]*(?:code|token|key|secret|session|sig|signature|ticket|jwt)=)[^&#\s\"'<{]{8,}", re.IGNORECASE
)


def without_tokens(url: str) -> str:
    """Sites put their own credentials, such as a sign-in's code, in addresses."""
    return _URL_TOKEN.sub(r"\1…", url)


class Scrubber:
    def __init__(self) -> None:
        self._secrets: list[tuple[str, str]] = []
        self._pattern: re.Pattern[str] | None = None

    def add(self, name: str, value: str | None) -> None:
        if value and value.strip() and (name, value) not in self._secrets:
            self._secrets = sorted([*self._secrets, (name, value)], key=lambda secret: -len(secret[1]))
            # A placeholder matches first, and stays: scrubbing twice changes nothing.
            kept = "|".join(re.escape(placeholder(known)) for known, _ in self._secrets)
            forms = "|".join(f"({_any_form(secret)})" for _, secret in self._secrets)
            self._pattern = re.compile(f"(?:{kept})|{forms}", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text) if self._pattern and text else text

    def _replacement(self, found: re.Match[str]) -> str:
        return placeholder(self._secrets[found.lastindex - 1][0]) if found.lastindex else found[0]


def _any_form(secret: str) -> str:
    spelled = "".join(_any_spelling(part) for part in re.findall(r"\s+|\S", secret.strip()))
    encoded = ["".join(map(_base64_spelling, form)) + "(?:=|%3d){0,2}" for form in _base64_forms(secret)]
    if len(secret) < SHORT:
        starts = r"(?:(?<![^\W_])|(?<=%[0-9a-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))" if secret[0].isalnum() else ""
        spelled = starts + spelled + (r"(?![^\W_])" if secret[-1].isalnum() else "")
    return "|".join([spelled, *encoded])


def _any_spelling(part: str) -> str:
    """One character, or a run of white space, as URLs, HTML and JSON may write it, once or twice over."""
    if part.isspace():
        forms = [form for space in {*part, " ", "\xa0"} for form in _encodings(space)]
        return rf"(?:\s|\+|%2b|{'|'.join(forms)})+"
    if part.isascii() and part.isalnum():
        return part
    cases = {part, part.lower(), part.upper()}
    forms = [form for case in cases if len(case) == 1 for form in _encodings(case)]
    return "(?:" + "|".join([*forms, *(r"(?:\\|%5c){0,3}" + re.escape(case) for case in cases)]) + ")"


def _encodings(character: str) -> Iterator[str]:
    code = ord(character)
    yield r"(?:\\|%5c){0,3}" + "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    units = character.encode("utf-16-be", errors="replace").hex()
    yield "".join(rf"(?:\\|%5c){{1,2}}u{units[start : start + 4]}" for start in range(0, len(units), 4))
    name = codepoint2name.get(code) or _MORE_ENTITIES.get(character)
    yield rf"\\?&(?:amp;)?(?:#0*{code}|#x0*{code:x}{f'|{name}' if name else ''});"
    if code < 256:
        yield rf"%{code:02x}|\\x{code:02x}"
    if character in _ESCAPES:
        yield rf"\\{{1,2}}{_ESCAPES[character]}"


def _base64_forms(secret: str) -> list[str]:
    """The secret encoded alone, and the part that is certain at each of its three offsets in a longer text."""
    forms = set()
    for data in {secret.encode(errors="replace"), secret.encode("latin-1", errors="replace")}:
        forms.add(base64.b64encode(data).decode().rstrip("="))
        for offset in range(3):
            encoded = base64.b64encode(bytes(offset) + data).decode()
            forms.add(encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6])
    return sorted((form for form in forms if len(form) >= 5), key=len, reverse=True)


def _base64_spelling(character: str) -> str:
    return {"+": r"(?:[+-]|%2b)", "/": r"(?:\\?/|_|%2f)"}.get(character, character)
