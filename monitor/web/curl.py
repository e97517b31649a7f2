"""Writes the `curl` command that sends a failed request again, for any POSIX shell.

Each placeholder becomes a variable. Their prefix keeps a site from naming one that the reader's shell already has.
"""

import re
import shlex
from typing import NamedTuple

from monitor.domain.placeholders import PLACEHOLDER, placeholder
from monitor.domain.transcript import FailedRequest, Message, looks_like_json

_ENCODERS = {
    "in_json": r"""in_json() { printf %s "$1" | sed 's/["\\]/\\&/g'; }""",
    "in_url": r"""in_url() { printf %s "$1" | od -An -v -tx1 | tr -d ' \n' | sed 's/../%&/g'; }""",
}
# These are curl's to write, or tell a server nothing.
_LEFT_OUT = re.compile(r":.*|host|content-length|connection|accept-encoding|priority|sec-ch-.*", re.IGNORECASE)
_CONTROL = re.compile(r"([\x00-\x09\x0b-\x1f\x7f])")  # which a terminal would obey as the line is pasted


class Command(NamedTuple):
    text: str
    variables: list[str]  # to be set first


def curl_for(request: FailedRequest) -> Command:
    words = _Words()
    sent, (path, mark, query) = request.sent, request.url.partition("?")
    body = _body(sent, words)
    how = "--head" if request.method == "HEAD" else f"-i -X {words.quote(request.method)}"
    lines = [f"curl {how} --globoff --compressed --url {words.quote(path + mark)}{words.quote(query, 'in_url')}"]
    for name, value in {name.lower(): (name, value) for name, value in sent.headers}.values():
        if not _LEFT_OUT.fullmatch(name) and not name.startswith("@") and not (sent.parts and _is_media(name)):
            lines.append(f"-H {words.quote(f'{name}: {value}' if value else f'{name};')}")
    if body and not sent.parts and not sent.media:
        lines.append("-H Content-Type:")  # or curl would call it a form
    text = "\n".join([*(_ENCODERS[name] for name in sorted(words.encoders)), " \\\n  ".join([*lines, *body])])
    return Command(text, list(words.variables))


class _Words:
    """Quotes texts, and notes the variables and the encoders that they need."""

    def __init__(self) -> None:
        self.variables: dict[str, None] = {}
        self.encoders: set[str] = set()

    def quote(self, text: str, encoder: str | None = None) -> str:
        parts = PLACEHOLDER.split(text)
        return "".join(self._variable(part, encoder) if at % 2 else _literal(part) for at, part in enumerate(parts))

    def _variable(self, name: str, encoder: str | None) -> str:
        variable = "MY_" + re.sub(r"\W", "_", name, flags=re.ASCII).upper()
        self.variables[variable] = None
        if not encoder:
            return f'"${{{variable}:?}}"'
        self.encoders.add(encoder)
        return f'"$({encoder} "${{{variable}:?}}")"'


def _body(sent: Message, words: _Words) -> list[str]:
    if sent.note:
        return [f"--data-binary {words.quote('@' + placeholder('body_file'))}"]
    if sent.parts:
        # In a name, these signs would have curl read a file.
        names = [re.sub(r'[=@<;"]', "_", part.name) for part in sent.parts]
        return [
            f"-F {words.quote(f'{name}=@' + placeholder(f'file_{number}'))}"
            if part.value is None
            else f"--form-string {words.quote(f'{name}={part.value}')}"
            for number, (name, part) in enumerate(zip(names, sent.parts, strict=True), start=1)
        ]
    encoder = "in_json" if looks_like_json(sent.text) else "in_url" if "urlencoded" in sent.media.lower() else None
    return [f"--data-raw {words.quote(sent.text, encoder)}"] if sent.text else []


def _is_media(name: str) -> bool:
    return name.lower() == "content-type"


def _literal(text: str) -> str:
    parts = enumerate(_CONTROL.split(text))
    return "".join(f"\"$(printf '\\{ord(part):03o}')\"" if at % 2 else shlex.quote(part) for at, part in parts if part)
