"""Records what pages log and throw, as a person would read it in the console."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from monitor.browser.devtools import Connection, Json, result_of
from monitor.browser.frames import page_script
from monitor.domain import awake
from monitor.domain.redactor import Redactor
from monitor.domain.script import ScriptError
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.domain.text import excerpt
from monitor.domain.url_secrets import without_tokens
from monitor.domain.vault import Vault

_MOST_LINES = 1000
_LONGEST_LINE = 2000
_MOST_WRITTEN_OUT = 50  # lines of each level, since the page has to stop and work for each
_LEVELS = {"error": "error", "assert": "error", "warning": "warn", "debug": "debug", "trace": "debug"}
_SPECIFIER = re.compile("%[sdifoOc%]")
_STACK_FRAME = re.compile(r"(\n +at .*)")
_WRITE_OUT = page_script("logged")


class Console:
    """Everything here runs on the connection's reading thread."""

    def __init__(self, connection: Connection, scrub: Scrubber) -> None:
        self._connection, self._scrub = connection, scrub
        self.lines: list[Json] = []
        self.errors: list[ScriptError] = []  # for the rules
        self._written_out = Counter[str]()  # by level
        self._no_secrets = Vault(Site(url=""))

    def called(self, session: str, call: Json, *, in_window: bool) -> None:
        level, url = _LEVELS.get(call["type"], "info"), _script_of(call)
        line = self._add_line(level, call["args"], session)
        if level == "error" and (url or in_window):
            self._add_error(line["text"], url, uncaught=False)

    def thrown(self, session: str, details: Json, *, in_window: bool) -> None:
        """An uncaught error is known by what `String` makes of it, which has no stack and so stays the same."""
        exception, url = details.get("exception"), _script_of(details)
        self._add_line("error", [{"type": "string", "value": details["text"]}, *filter(None, [exception])], session)
        if not (url or in_window):
            return
        known = _STACK_FRAME.sub("", _plain(exception)) if exception else details["text"]

        def add(reply: Future[Json]) -> None:
            self._add_error(self._shown(result_of(reply).get("result", {}).get("value", known)), url, uncaught=True)

        if exception and "objectId" in exception:
            self._call_with(session, "(error) => String(error)", [exception["objectId"]]).add_done_callback(add)
        else:
            self._add_error(self._shown(known), url, uncaught=True)

    def _add_error(self, text: str, url: str, *, uncaught: bool) -> None:
        self.errors.append(ScriptError(text, url, awake.now(), uncaught))
        del self.errors[:-_MOST_LINES]

    def _add_line(self, level: str, arguments: Sequence[Json], session: str) -> Json:
        """Adds the line at once, and fills in its objects if the page is still there to be asked for them."""
        objects = {argument["objectId"]: _plain(argument) for argument in arguments if "objectId" in argument}

        def text_with(texts: Iterable[object]) -> str:
            redacted = (self._redacted(str(text)) for text in texts)
            return self._shown(_formatted(arguments, dict(zip(objects, redacted, strict=False))))

        line = {"level": level, "text": text_with(objects.values())}
        self.lines.append(line)
        del self.lines[:-_MOST_LINES]

        def fill_in(reply: Future[Json]) -> None:
            texts = result_of(reply).get("result", {}).get("value")
            if isinstance(texts, list):
                line["text"] = text_with(texts)

        if objects and self._written_out[level] < _MOST_WRITTEN_OUT:
            self._written_out[level] += 1
            self._call_with(session, _WRITE_OUT, list(objects)).add_done_callback(fill_in)
        return line

    def _call_with(self, session: str, function: str, objects: list[str]) -> Future[Json]:
        call = {"functionDeclaration": function, "arguments": [{"objectId": name} for name in objects]}
        return self._connection.post(
            session, "Runtime.callFunctionOn", **call, objectId=objects[0], returnByValue=True, silent=True
        )

    def _redacted(self, text: str) -> str:
        """An error often carries its whole request. Its stack is left alone, where a script's name may look random."""
        redactor, parts = Redactor(self._no_secrets), _STACK_FRAME.split(self._scrub(text)[: 2 * _LONGEST_LINE])
        return "".join(part if at % 2 else redactor.text(part) for at, part in enumerate(parts))

    def _shown(self, text: str) -> str:
        return excerpt(without_tokens(self._scrub(text)), _LONGEST_LINE)


def _script_of(event: Json) -> str:
    frames = event.get("stackTrace", {}).get("callFrames", [])
    return next((frame["url"] for frame in frames if frame["url"].startswith("http")), "")


def _formatted(arguments: Sequence[Json], objects: dict[str, str]) -> str:
    """Joins the arguments. A first one that is text takes the next in place of each specifier, such as `%s`."""
    texts = [objects.get(argument.get("objectId", "")) or _plain(argument) for argument in arguments]
    if len(texts) <= 1 or arguments[0]["type"] != "string":
        return " ".join(texts)
    first, *rest = texts

    def filled(specifier: re.Match[str]) -> str:
        if specifier[0] == "%%":
            return "%"
        text = rest.pop(0) if rest else specifier[0]
        return "" if specifier[0] == "%c" else text  # which takes a style

    return " ".join([_SPECIFIER.sub(filled, first), *rest])


def _plain(argument: Json) -> str:
    if argument["type"] in ("string", "undefined"):
        return str(argument.get("value", "undefined"))
    return str(argument.get("description") or json.dumps(argument.get("value")))
