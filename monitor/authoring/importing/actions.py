"""Translates what a Playwright test does: its clicks, its typing and its requests."""

import re
from typing import Any
from urllib.parse import quote

from monitor.authoring.importing.assertions import Response
from monitor.authoring.importing.conditions import jmespath
from monitor.authoring.importing.form import (
    BY_ITS_TEXT,
    Draft,
    Untranslatable,
    as_pattern,
    is_secret_name,
    short,
    split_address,
)
from monitor.authoring.importing.locators import Locator, Words, label_of, options_of, target_of
from monitor.authoring.importing.syntax import Regex
from monitor.domain.placeholders import names_in, placeholder

METHODS = ("get", "head", "post", "put", "patch", "delete")
READINGS = {"textcontent": "text", "innertext": "text", "isvisible": "visible", "ishidden": "hidden", "count": "count"}
_ON_A_CONTROL = {"click": "click", "tap": "click", "hover": "hover", "check": "tick", "uncheck": "untick"}
_ON_A_CONTROL |= {"download": "download"}
_TYPING = ("fill", "type", "presssequentially", "clear")
ACTIONS = {*_ON_A_CONTROL, *_TYPING, *METHODS, "goto", "press", "selectoption", "setinputfiles", "evaluate"}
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
        draft.add({"select": {label_of(locator): option}})
        return
    options_of(arguments, *_PLAIN_OPTIONS)
    match method, first:
        case "setchecked", bool():
            draft.add({"tick" if first else "untick": target_of(locator)})
        case _, None | dict() if method in _ON_A_CONTROL:
            draft.add({_ON_A_CONTROL[method]: target_of(locator)}, hints)
        case ("clear", _) | (_, str()) if method in _TYPING:
            _fill(label_of(locator), first if isinstance(first, str) else "", method, hints, draft)
        case "setinputfiles", str() | [str()]:
            draft.add({"upload": {label_of(locator): first if isinstance(first, str) else first[0]}})
        case "press", str():
            _press_in(locator, first, draft)
        case "scrollintoviewifneeded" | "screenshot", _:
            pass
        case _:
            raise Untranslatable("no step does this")


def _fill(label: str, text: str, method: str, hints: str, draft: Draft) -> None:
    last = draft.steps[-1] if draft.steps and draft.entries[-1] is draft.steps[-1] else None
    clicked = last and last.step.get("click")
    if last and label in last.step.get("fill", ()):
        text = text if method in ("fill", "clear") else last.step["fill"][label] + text
        draft.entries.pop()
    elif label == (clicked.get("text") if isinstance(clicked, dict) else clicked):
        draft.entries.pop()  # it only put the cursor there
    draft.add({"fill": {label: text}}, hints)


def _press_in(locator: Locator, key: str, draft: Draft) -> None:
    """`press` goes to whatever has the cursor."""
    if key in ("CapsLock", "Tab"):
        return
    if key == "Enter" and locator.role in ("button", "link"):
        act(locator, "click", [], draft)
        return
    is_in_the_box = any(label_of(locator) in entry.step.get("fill", ()) for entry in draft.steps[-1:])
    if is_in_the_box and re.fullmatch(r"Arrow(Left|Right)|Home|End|\w+\+a", key):
        return
    if not is_in_the_box and locator.css != "body":
        if locator.role not in ("textbox", "searchbox") and locator.source != "placeholder":
            raise Untranslatable("`press` goes to the box that was filled or clicked last, which this is not")
        draft.add({"click": target_of(locator)})
    press(key, draft)


def press(key: str, draft: Draft) -> None:
    if key != "Tab":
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
            name, source = draft.new_name(path[-1]), {"json": jmespath(list(path)), "secret": is_secret_name(path[-1])}
            entry.step["request"].setdefault("capture", {})[name] = short(source, "json")
            return placeholder(name)
    return value


def _without_secrets(name: str, data: Any, draft: Draft) -> Any:
    match data:
        case dict():
            return {key: _without_secrets(key, value, draft) for key, value in data.items()}
        case list():
            return [_without_secrets(name, item, draft) for item in data]
        case str() | int() if is_secret_name(name) and not isinstance(data, bool):
            return draft.secret(name, str(data))
        case str():
            return draft.without_secrets(data)
        case int() | float() | None:
            return data
    raise Untranslatable("a request sends only values that are written down, or that come from an earlier answer")
