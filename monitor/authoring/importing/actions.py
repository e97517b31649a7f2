"""Translates what a Playwright test does: its clicks, its typing and its requests."""

import re
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from monitor.authoring.importing.assertions import Response
from monitor.authoring.importing.conditions import jmespath
from monitor.authoring.importing.form import (
    BY_ITS_TEXT,
    Draft,
    Entry,
    Remark,
    Untranslatable,
    as_pattern,
    is_secret_input,
    is_secret_name,
    short,
    split_address,
)
from monitor.authoring.importing.locators import Locator, Words, label_of, lost_from, options_of, target_of
from monitor.authoring.importing.syntax import Regex
from monitor.domain.placeholders import names_in, placeholder

METHODS = ("get", "head", "post", "put", "patch", "delete")
READINGS = {"textcontent": "text", "innertext": "text", "isvisible": "visible", "ishidden": "hidden", "count": "count"}
_ON_A_CONTROL = {"click": "click", "tap": "click", "hover": "hover", "check": "tick", "uncheck": "untick"}
_ON_A_CONTROL |= {"download": "download"}
_TYPING = ("fill", "type", "presssequentially", "clear")
ACTIONS = {*_ON_A_CONTROL, *_TYPING, *METHODS, "goto", "press", "selectoption", "setinputfiles", "evaluate"}
_SELECTS_ALL = re.compile(r"(Control|Meta)\+[aA]")
_MOVES_THE_CURSOR = re.compile(rf"Arrow(Left|Right)|Home|End|{_SELECTS_ALL.pattern}")
_ELSEWHERE = "`press` goes to the box that was filled or clicked last, which this is not"
_PLAIN_OPTIONS = ("timeout", "force", "delay", "nowaitafter", "position", "strict")


def count(draft: Draft) -> int:
    """Counts the steps so far that may have changed the page."""
    return sum(entry.verb not in ("expect", "capture") for entry in draft.steps)


def act(locator: Locator, method: str, arguments: list[Any], draft: Draft) -> None:
    first = arguments[0] if arguments else None
    hints = locator.role or locator.css
    if method == "selectoption":
        option = first[0] if isinstance(first, list) and len(first) == 1 else first
        option = option.get("label", option.get("value")) if isinstance(option, dict) else option
        if not isinstance(option, str):
            raise Untranslatable("`select` chooses one option, by its text")
        if not (isinstance(first, dict) and "label" in first):
            draft.note(BY_ITS_TEXT)
        draft.add({"select": {label_of(locator): option}}, lacks=lost_from(locator, is_a_label=True))
        return
    options_of(arguments, *_PLAIN_OPTIONS)
    match method, first:
        case "setchecked", bool():
            draft.add({"tick" if first else "untick": target_of(locator)}, lacks=lost_from(locator))
        case _, None | dict() if method in _ON_A_CONTROL:
            draft.add({_ON_A_CONTROL[method]: target_of(locator)}, hints, lacks=lost_from(locator))
        case ("clear", _) | (_, str()) if method in _TYPING:
            _fill(locator, first if isinstance(first, str) else "", method, hints, draft)
        case "setinputfiles", str() | [str()]:
            file = first if isinstance(first, str) else first[0]
            draft.add({"upload": {label_of(locator): file}}, lacks=lost_from(locator, is_a_label=True))
        case "press", str():
            _press_in(locator, first, draft)
        case "scrollintoviewifneeded" | "screenshot", _:
            pass
        case _:
            raise Untranslatable("no step does this")


def _fill(locator: Locator, text: str, method: str, hints: str, draft: Draft) -> None:
    label = label_of(locator)
    draft.forget_tabs()
    if moves := _cursor_moves(label, draft):
        if method not in ("fill", "clear") and not _SELECTS_ALL.fullmatch(moves[0].step["press"]):
            raise Untranslatable("`fill` replaces all of a box's text; write what it must hold")
        draft.entries, method = [entry for entry in draft.entries if entry not in moves], "fill"
    since = draft.entries[draft.entries.index(draft.steps[-1]) + 1 :] if draft.steps else []
    is_interrupted = any(isinstance(entry, Remark) and entry.disables for entry in since)
    last = draft.steps[-1] if draft.steps and not is_interrupted else None
    clicked = last and last.hints not in ("button", "link", "tab") and last.step.get("click")
    if last and label in last.step.get("fill", ()):
        text = text if method in ("fill", "clear") else last.step["fill"][label] + text
        draft.entries.remove(last)
    elif last and label == (clicked.get("text") if isinstance(clicked, dict) else clicked):
        draft.entries.remove(last)  # it only put the cursor there
    draft.add({"fill": {label: text}}, hints, lacks=lost_from(locator, is_a_label=True))


def _cursor_moves(label: str, draft: Draft) -> list[Entry] | None:
    """Returns the keys that have moved the cursor since the box was filled, last first, or None if it is elsewhere."""
    steps = draft.steps[::-1]
    moves = list(takewhile(lambda entry: _MOVES_THE_CURSOR.fullmatch(entry.step.get("press", "")), steps))
    return moves if any(label in entry.step.get("fill", ()) for entry in steps[len(moves) :][:1]) else None


def _press_in(locator: Locator, key: str, draft: Draft) -> None:
    """`press` goes to whatever has the cursor."""
    if key == "CapsLock":
        return
    if key == "Enter" and locator.role in ("button", "link"):
        act(locator, "click", [], draft)
        return
    if locator.css != "body":
        draft.forget_tabs()
    if locator.css != "body" and _cursor_moves(label_of(locator), draft) is None:
        if key in ("Tab", "Shift+Tab"):
            draft.add({"press": key}, lacks=_ELSEWHERE)
            return
        if locator.role not in ("textbox", "searchbox") and locator.source != "placeholder":
            raise Untranslatable(_ELSEWHERE)
        draft.add({"click": target_of(locator)}, lacks=lost_from(locator))
    press(key, draft)


def press(key: str, draft: Draft) -> None:
    draft.add({"press": re.sub(r"\b(Key|Digit)(?=\w$)", "", key.replace("ControlOrMeta", "Control"))})


def from_glob(url: Words) -> Words:
    """Returns the pattern for an address of `waitForURL` that has wildcards."""
    if isinstance(url, Regex) or "*" not in url:
        return url
    wildcards = {"**": ".*", "*": "[^/]*"}
    pattern = "".join(wildcards.get(part) or as_pattern(part) for part in re.split(r"(\*\*?)", url))
    start = "^" if split_address(url)[0] or url[0] == "*" else r"^\w+://[^/]*"
    return Regex(f"{start}{pattern}$")


def request(method: str, url: str, arguments: list[Any], draft: Draft) -> Response:
    options = options_of(arguments, "headers", "data", "form", "params", "timeout", "failonstatuscode")
    if params := options.get("params"):
        pairs = (
            f"{quote(name)}={value if names_in(str(value)) else quote(str(value))}" for name, value in params.items()
        )
        url += "&?"["?" not in url] + "&".join(pairs)
    if not draft.url:
        draft.start_at(split_address(url)[0] or url)
    data = _without_secrets("", options.get("data"), draft)
    sent = {"body" if isinstance(data, str) else "json": data, "form": _without_secrets("", options.get("form"), draft)}
    headers = draft.headers(options.get("headers", {}))
    given = {"url": draft.address(url), "method": method.upper(), "headers": headers, **sent}
    if origin := split_address(given["url"])[0]:
        draft.allow(origin)
    draft.add({"request": short(given)} | ({"timeout": f"{options['timeout']}ms"} if options.get("timeout") else {}))
    return Response(draft.steps[-1])


def captured(value: Any, draft: Draft) -> Any:
    """Replaces each value from a request's answer by a variable, which that request then captures."""
    match value:
        case list():
            return [captured(item, draft) for item in value]
        case dict():
            return {key: captured(item, draft) for key, item in value.items()}
        case Response(entry, "json", path) if path and entry.verb == "request":
            name = draft.new_name(path[-1])
            source = {"json": jmespath(list(path)), "secret": any(map(is_secret_name, path))}
            entry.step["request"].setdefault("capture", {})[name] = short(source, "json")
            return placeholder(name)
    return value


def _without_secrets(name: str, data: Any, draft: Draft) -> Any:
    """All that is under a secret's name is secret."""
    match data:
        case dict():
            within = f"{name}_" if is_secret_name(name) else ""
            return {key: _without_secrets(within + key, value, draft) for key, value in data.items()}
        case list():
            return [_without_secrets(name, item, draft) for item in data]
        case str() | int() if is_secret_input(name, str(data)) and not isinstance(data, bool):
            if isinstance(data, int):
                draft.note_once("a number that is kept as a secret is sent as text")
            return draft.secret(name, str(data))
        case str():
            return draft.without_secrets(data)
        case int() | float() | None:
            return data
    raise Untranslatable("a request sends only values that are written down, or that come from an earlier answer")
