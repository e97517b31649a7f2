"""Calls the page scripts in one frame."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

from monitor.browser.devtools import CommandFailed, Json
from monitor.browser.targets import BINDING, SANDBOX, BrowserContext, Realm, Target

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
_CALL = """(number, name, args) => {
  if (globalThis.monitor?.page !== document || (number && monitor.document !== number)) return [];
  const value = monitor[name](...JSON.parse(args));
  return [monitor.document, ...(["snapshot", "painted"].includes(name) ? value : [monitor.toJson(value ?? null)])];
}"""
_ELEMENT = "(number, node) => [globalThis.monitor?.document === number && monitor.elementOf(node)]"
# Gives each window with its frame's id, and each element with its shadow root, even a closed one.
_WITH_NODES = {"serialization": "deep", "maxDepth": 1, "additionalParameters": {"maxNodeDepth": 0}}
_NODES_PER_DOCUMENT = 10**8


def page_script(name: str) -> str:
    return (files("monitor.browser") / "js" / f"{name}.js").read_text(encoding="utf-8")


SANDBOX_SCRIPT = "\n".join(
    [
        f"(number) => {{ const wake = globalThis.{BINDING};",
        *map(page_script, SANDBOX_PARTS),
        f"globalThis.monitor = {{ page: document, document: number, {_EXPORTS} }};",
        "return []; }",
    ]
)


class Focus(NamedTuple):
    """What a snapshot must keep, however large the page is."""

    wanted: list[str]  # texts, in lower case
    all_prose: bool = False  # a conversation has to be read whole
    selectors: tuple[tuple[str, str], ...] = ()  # each locator, and its CSS


@dataclass(frozen=True)
class Frame:
    """One document in a window or an iframe. Calls to it fail once the frame has moved on to another."""

    target: Target
    id: str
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


class Element(NamedTuple):
    """An element as DevTools knows it."""

    target: Target
    backend_node: int


class PageScripts:
    def __init__(self, context: BrowserContext, time_limit: Callable[[], float]) -> None:
        self._context, self._connection, self._time_limit = context, context.connection, time_limit
        self._documents = itertools.count(1)

    def target_of(self, frame: str, parent: Frame) -> Target:
        return self._context.target_of(frame) or parent.target

    def snapshot(self, target: Target, frame: str, focus: Focus, limit: float | None) -> tuple[int, Json, list[str]]:
        """Returns the document's number, its description, and the id of each frame in it."""
        arguments: list[object] = [focus.wanted, focus.all_prose, [css for _, css in focus.selectors]]
        run = partial(self._in_newest_document, target, frame, limit or self._time_limit())
        call = partial(run, _CALL, 0, "snapshot", json.dumps(arguments))
        if not (target.sandbox_of(frame) and (reply := call())):
            run(SANDBOX_SCRIPT, next(self._documents))
            reply = call()
        if not reply:
            raise CommandFailed("the page moved on")
        document, description, *windows = reply
        return document, json.loads(description), [(window or {}).get("context", "") for window in windows]

    def painted(self, frame: Frame, thorough: bool) -> Json:
        """Returns what the frame paints. A closed shadow root is hidden from scripts, but the protocol shows it."""
        description, *hosts = self._call(frame, "painted", [thorough], with_nodes=True)
        found: Json = json.loads(description)
        suspects = zip(found.pop("suspects"), hosts, strict=True)
        found["unreadable"] += [number for number, host in suspects if host.get("shadowRoot")]
        return found

    def call(self, frame: Frame, name: str, *args: object) -> Any:
        return json.loads(self._call(frame, name, list(args))[0])

    def element(self, frame: Frame, node: int) -> Element:
        [found] = self._run(frame.target, frame.id, self._time_limit(), _ELEMENT, [frame.document, frame.local(node)])
        if not found:
            raise CommandFailed("the page moved on")
        return Element(frame.target, found["backendNodeId"])

    def evaluate(self, target: Target, frame: str, expression: str) -> Any:
        """Returns an expression's value in the frame's sandbox, once a promise has settled, or None if it threw."""
        limit = self._time_limit()
        self._open_sandbox(target, frame, limit)
        where = {"uniqueContextId": _sandbox(target, frame).id, "expression": expression}
        reply = self._connection.call(
            target.session, "Runtime.evaluate", limit, **where, awaitPromise=True, returnByValue=True
        )
        return None if "exceptionDetails" in reply else reply["result"].get("value")

    def post(self, frame: Frame, expression: str) -> None:
        """Evaluates an expression without waiting, if the frame still has a document that has been looked at."""
        if realm := frame.target.sandbox_of(frame.id):
            self._connection.post(
                frame.target.session, "Runtime.evaluate", expression=expression, uniqueContextId=realm.id
            )

    def _call(self, frame: Frame, name: str, args: list[object], *, with_nodes: bool = False) -> list[Any]:
        arguments, limit = [frame.document, name, json.dumps(args)], self._time_limit()
        if not (reply := self._run(frame.target, frame.id, limit, _CALL, arguments, with_nodes=with_nodes)):
            raise CommandFailed("the page moved on")
        return reply[1:]

    def _in_newest_document(self, target: Target, frame: str, limit: float, function: str, *args: object) -> list[Any]:
        """A command waits while a navigation is under way, and then fails. The second try meets the new document."""
        with contextlib.suppress(CommandFailed):
            self._open_sandbox(target, frame, limit)
            return self._run(target, frame, limit, function, args)
        self._open_sandbox(target, frame, limit)
        return self._run(target, frame, limit, function, args)

    def _open_sandbox(self, target: Target, frame: str, limit: float) -> None:
        if not target.sandbox_of(frame):
            self._connection.call(target.session, "Page.createIsolatedWorld", limit, frameId=frame, worldName=SANDBOX)

    def _run(
        self,
        target: Target,
        frame: str,
        limit: float,
        function: str,
        args: Iterable[object],
        *,
        with_nodes: bool = True,
    ) -> list[Any]:
        """Calls a function that returns a list, in the frame's sandbox."""
        reply = self._connection.call(
            target.session,
            "Runtime.callFunctionOn",
            limit,
            functionDeclaration=function,
            arguments=[{"value": value} for value in args],
            uniqueContextId=_sandbox(target, frame).id,
            **({"serializationOptions": _WITH_NODES} if with_nodes else {"returnByValue": True}),
        )
        result = reply["result"]
        if "objectId" in result:
            self._connection.post(target.session, "Runtime.releaseObject", objectId=result["objectId"])
        if "exceptionDetails" in reply:
            error, _, _stack = result.get("description", "").partition("\n")
            raise RuntimeError(f"a page script failed: {error}")
        if with_nodes:
            return [part.get("value") for part in result["deepSerializedValue"].get("value", [])]
        return list(result["value"])


def _sandbox(target: Target, frame: str) -> Realm:
    if not (realm := target.sandbox_of(frame)):
        raise CommandFailed("the page moved on")
    return realm
