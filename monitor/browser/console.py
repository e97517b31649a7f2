"""Records what pages log and throw, as a person would read it in the console.

The lines come from DevTools, since BiDi gives an error or an object as only the name of its type.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from monitor.browser.bidi import BidiConnection, Json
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

    def __init__(self, connection: BidiConnection, scrub: Scrubber) -> None:
        self._connection, self._scrub = connection, scrub
        self.lines: list[Json] = []
        self.errors: list[ScriptError] = []  # for the rules
        self._workers: set[str] = set()  # their realms, whose DevTools events the driver keeps to itself
        self._written_out = Counter[str]()  # by level
        self._no_secrets = Vault(Site(url=""))

    def called(self, event: Json) -> None:
        call = event["params"]
        level = _LEVELS.get(call["type"], "info")
        line = self._add_line(level, call["args"], event["session"])
        if level == "error" and (url := _script_of(call)):
            self._add_error(line["text"], url, uncaught=False)

    def thrown(self, event: Json) -> None:
        details = event["params"]["exceptionDetails"]
        exception = [details["exception"]] if "exception" in details else []
        self._add_line("error", [{"type": "string", "value": details["text"]}, *exception], event["session"])

    def realm_created(self, realm: Json) -> None:
        if realm["type"] != "window":
            self._workers.add(realm["realm"])

    def entry_added(self, entry: Json, *, in_window: bool) -> None:
        """Takes what only BiDi tells or can place. An uncaught error keeps BiDi's text, which baselines know it by."""
        url, uncaught = _script_of(entry), entry["type"] == "javascript"
        if in_worker := entry["source"]["realm"] in self._workers:
            self._add_line(entry["level"], [{"type": "string", "value": entry["text"] or ""}], "")
        if entry["level"] == "error" and ((uncaught or in_worker) if url else in_window):
            self._add_error(self._shown(entry["text"] or ""), url, uncaught=uncaught)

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
            texts = reply.result().get("result", {}).get("result", {}).get("result", {}).get("value")
            if isinstance(texts, list):
                line["text"] = text_with(texts)

        if objects and self._written_out[level] < _MOST_WRITTEN_OUT:
            self._written_out[level] += 1
            handles = [{"objectId": name} for name in objects]
            call = {"functionDeclaration": _WRITE_OUT, "arguments": handles, "returnByValue": True, "silent": True}
            call |= handles[0]
            command = {"session": session, "method": "Runtime.callFunctionOn", "params": call}
            self._connection.post("goog:cdp.sendCommand", **command).add_done_callback(fill_in)
        return line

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
