"""Calls the page scripts in one frame."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from monitor.browser.bidi import BidiConnection, CommandFailed, Json

SANDBOX_PARTS = (
    "dom",
    "changes",
    "controls",
    "editors",
    "markup",
    "clipping",
    "snapshot",
    "hover",
    "menus",
    "lists",
    "input",
    "evidence",
    "paint",
    "masks",
    "unread",
)
_EXPORTS = (
    "snapshot, aim, throughFrame, disarm, readyToType, setValue, focusedNumber, mask, html, elementOf, toJson, "
    "hiddenLabels, hoverPoint, holdsMenu, isToastAt, idlePoint, listKind, scrollList, painted, "
    "blurIfReadOnly, isReadOnly, hiddenTexts, describeMenus, expectTooltip, learnTooltip, selectorOf, showControl"
)
_CALL = """(document, name, args) => {
  if (!globalThis.monitor || (document && monitor.document !== document)) return null;
  const value = monitor[name](...JSON.parse(args));
  const asItIs = ["snapshot", "painted", "elementOf"].includes(name);
  return [monitor.document, asItIs ? value : monitor.toJson(value ?? null)];
}"""
_NODES_PER_DOCUMENT = 10**8


def page_script(name: str) -> str:
    return (files("monitor.browser") / "js" / f"{name}.js").read_text(encoding="utf-8")


SANDBOX_SCRIPT = "(wake, number) => {\n%s\nglobalThis.monitor = { document: number, %s }; }" % (  # noqa: UP031
    "\n".join(map(page_script, SANDBOX_PARTS)),
    _EXPORTS,
)


class Focus(NamedTuple):
    """What a snapshot must keep, however large the page is."""

    wanted: list[str]  # texts, in lower case
    all_prose: bool = False  # a conversation has to be read whole
    selectors: tuple[tuple[str, str], ...] = ()  # each locator, and its CSS


@dataclass(frozen=True)
class Frame:
    """One document in a window or an iframe. Calls to it fail once the frame has moved on to another."""

    context: str
    document: int
    parent: "Frame | None" = None
    element: int = 0  # the iframe's node in the parent

    def node(self, local: int) -> int:
        """Makes an element's number unique in the run, since page scripts number them per document."""
        return local and self.document * _NODES_PER_DOCUMENT + local

    @staticmethod
    def local(node: int) -> int:
        return node % _NODES_PER_DOCUMENT

    @staticmethod
    def document_of(node: int) -> int:
        return node // _NODES_PER_DOCUMENT


class PageScripts:
    def __init__(self, connection: BidiConnection, time_limit: Callable[[], float]) -> None:
        self._connection, self._time_limit = connection, time_limit
        self._documents = itertools.count(1)

    def snapshot(self, context: str, focus: Focus, limit: float | None = None) -> tuple[int, Json, list[str]]:
        """Returns the document's number, its description, and the context of each frame in it."""
        arguments: list[object] = [focus.wanted, focus.all_prose, [css for _, css in focus.selectors]]
        reply = self._call(context, 0, "snapshot", arguments, limit)
        if not reply:
            channel = {"type": "channel", "value": {"channel": "changes"}}
            self._run(context, SANDBOX_SCRIPT, [channel, {"type": "number", "value": next(self._documents)}], limit)
            reply = self._call(context, 0, "snapshot", arguments, limit)
        if not reply:
            raise CommandFailed("the page moved on")
        description, *windows = reply[1]["value"]
        contexts = [window.get("value", {}).get("context", "") for window in windows]
        return reply[0]["value"], json.loads(description["value"]), contexts

    def painted(self, frame: Frame, thorough: bool) -> Json:
        """Returns what the frame paints. A closed shadow root is hidden from scripts, but the protocol shows it."""
        description, *hosts = self._result(frame, "painted", [thorough])["value"]
        found: Json = json.loads(description["value"])
        suspects = zip(found.pop("suspects"), hosts, strict=True)
        found["unreadable"] += [number for number, host in suspects if host["value"].get("shadowRoot")]
        return found

    def call(self, frame: Frame, name: str, *args: object) -> Any:
        return json.loads(self._result(frame, name, list(args))["value"])

    def handle(self, frame: Frame, node: int) -> Json:
        return {"sharedId": self._result(frame, "elementOf", [frame.local(node)]).get("sharedId", "")}

    def _result(self, frame: Frame, name: str, args: list[object]) -> Json:
        if not (reply := self._call(frame.context, frame.document, name, args, None)):
            raise CommandFailed("the page moved on")
        return reply[1]

    def _call(self, context: str, document: int, name: str, args: list[object], limit: float | None) -> list[Json]:
        texts = [{"type": "string", "value": text} for text in (name, json.dumps(args))]
        result = self._run(context, _CALL, [{"type": "number", "value": document}, *texts], limit)
        return result.get("value") or []

    def _run(self, context: str, function: str, arguments: list[Json], limit: float | None) -> Json:
        reply = self._connection.call(
            "script.callFunction",
            limit or self._time_limit(),
            functionDeclaration=function,
            arguments=arguments,
            target={"context": context, "sandbox": "synthmon"},
            awaitPromise=False,
        )
        if reply["type"] == "exception":
            raise RuntimeError(f"a page script failed: {reply['exceptionDetails']['text']}")
        result: Json = reply["result"]
        return result
