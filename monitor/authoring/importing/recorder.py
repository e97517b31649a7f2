"""Reads the JSON that the Recorder panel of Chrome's DevTools exports."""

import json
import re
from contextlib import suppress
from json.decoder import JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from monitor.authoring.importing.form import (
    ANY_HOST,
    AS_RECORDED,
    BY_ITS_TEXT,
    IN_A_FRAME,
    NOT_IN_ITS_PLACE,
    Draft,
    Unreadable,
    Untranslatable,
    address_matches,
    as_locator,
    as_name,
    as_pattern,
    css_for_role,
    short,
    split_address,
    with_texts,
)
from monitor.authoring.plan import StepData
from monitor.domain.placeholders import inert
from monitor.domain.url_secrets import without_tokens

_MODIFIERS = ("Control", "Alt", "Meta", "Shift")
_EDITING_KEYS = re.compile(r"Backspace|Delete|Home|End|Arrow(Left|Right)|.")
_IDLE_KEYS = ("CapsLock", "AltGraph", "Dead", "Process")
_ARIA = re.compile(r'(?s)aria/(.*?)(?:\[role="(\w+)"\])?')
_DIGIT = re.compile(r"\d")
_NARROWEST_TABLET = 600  # pixels
_SHORTEST_CUT_TEXT = 12  # the Recorder shortens a longer one, even in the middle of a word
_LINE = object()  # the key of each object's line


class Element(NamedTuple):
    """The ways in which a step names its element. Any of them may be empty."""

    name: str
    role: str
    text: str  # only a part of what it shows, and for a box what was typed
    locator: str
    hints: str
    hosts: tuple[str, ...] = ()  # of the shadow roots that `locator` is in
    is_named_in_place: bool = False  # `name` fits others too, outside the part that it is in


def read(text: str) -> Draft:
    recording = _parsed(text)
    if not isinstance(recording, dict) or not isinstance(steps := recording.get("steps"), list):
        raise Unreadable("has no `steps`; in Chrome's Recorder panel, export the recording as JSON")
    draft, held = Draft(inert(str(recording.get("title", "")))), list[str]()
    for number, step in enumerate(steps):
        if not isinstance(step, dict):
            raise Unreadable(f"its step {number + 1} is not an object; export the recording again")
        kind = str(step.get("type"))
        draft.at = step[_LINE], kind if kind.isalpha() else "a step"
        step = with_texts(step, inert)
        try:
            if kind in ("keyDown", "keyUp"):
                _press(step, held, steps[number + 1 :], draft)
            elif not _only_focuses(step, steps[number + 1 :]):
                _translate(step, draft)
        except Untranslatable as error:
            draft.leave_out(error)
        except (KeyError, TypeError, AttributeError):
            draft.leave_out("it is not in the form that the Recorder writes")
        events = step.get("assertedEvents") or []
        for event in events if isinstance(events, list) else [events]:
            _expect_navigation(event, step, draft)
    return draft


def _parsed(text: str) -> Any:
    def with_line(at: tuple[str, int], *rest: Any) -> Any:
        found, end = JSONObject(at, *rest)
        return found | {_LINE: text.count("\n", 0, at[1]) + 1}, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_object = with_line
    decoder.scan_once = py_make_scanner(decoder)  # the quick one takes no hook
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise Unreadable(f"is not JSON ({error.msg}); export the recording again", error.lineno) from None


def _translate(step: dict[str, Any], draft: Draft) -> None:
    match step["type"]:
        case "setViewport" if step.get("isMobile"):
            draft.profile_keys["device"] = "phone" if step["width"] < _NARROWEST_TABLET else "tablet"
        case "setViewport" | "scroll" | "close":
            pass  # a flow scrolls to what it needs
        case "emulateNetworkConditions":
            draft.note("the flow runs at the network's own speed")
        case "navigate" if not split_address(step["url"])[0]:
            if draft.url:  # a recording may start on an empty tab
                raise Untranslatable("a flow opens only http and https addresses")
        case "navigate":
            draft.open(step["url"])
        case "click" | "hover" if step.get("button", "primary") == "primary":
            element = _element(step)
            target = _target(element, element.text)
            if target == element.locator and len(element.hosts) == 1:
                options = {"text": target, "within": as_locator(element.hosts[0])}
                _add(draft, step, {step["type"]: options}, element._replace(hosts=()))
            else:
                _add(draft, step, {step["type"]: target}, element)
        case "change":
            _change(step, draft)
        case "waitForElement":
            _add(draft, step, {"expect": short(_expectation(step))}, _element(step))
        case "click" | "doubleClick":
            raise Untranslatable("a flow has only single clicks, with the main button")
        case "waitForExpression":
            raise Untranslatable("a flow runs no script; write an `expect` for what the page shows")
        case _:
            raise Untranslatable("a flow has no such step")


def _add(draft: Draft, recorded: dict[str, Any], step: StepData, element: Element) -> None:
    [options] = step.values()
    said = [*options, *options.values()] if isinstance(options, dict) else [options]
    is_out_of_place = element.is_named_in_place or (element.hosts and element.locator in said)
    lacks = IN_A_FRAME if recorded.get("frame") else NOT_IN_ITS_PLACE if is_out_of_place else ""
    beside = {"timeout": f"{recorded['timeout']}ms"} if recorded.get("timeout") else {}
    draft.add(step | beside, element.hints, lacks=lacks)


def _element(step: dict[str, Any]) -> Element:
    name = role = text = ""
    css, hints, is_named_in_place = list[tuple[str, tuple[str, ...]]](), [], False
    for selector in step["selectors"]:
        parts = [selector] if isinstance(selector, str) else selector  # each is inside the one before
        last = parts[-1] if parts else ""
        if aria := _ARIA.fullmatch(last):
            outer = _ARIA.fullmatch(parts[-2]) if len(parts) > 1 else None
            if aria[1].strip():
                name, role = aria[1], aria[2] or ""
                is_named_in_place = bool(outer)
            elif outer and aria[2] in ("generic", "image", "img", "none"):  # an icon or a span in the control
                name, role = outer[1], outer[2] or ""
                is_named_in_place = any(map(_ARIA.fullmatch, parts[:-2]))
        elif last.startswith("text/"):
            text = last.removeprefix("text/")
        elif last.startswith("xpath/"):
            hints.append(last.rpartition("/")[2])
        elif last:
            *hosts, last = (part.removeprefix("pierce/") for part in parts)
            css.append((as_locator(last), tuple(hosts)))
    locator, around = min(css, key=lambda found: (bool(found[1]), not found[0].startswith("testid=")), default=("", ()))
    hints += [re.split(r" [> ]*(?![^\[]*\])", found)[-1] for found, _ in css]
    if is_named_in_place and locator:  # which says where it is
        name, hints, is_named_in_place = "", [name, *hints], False
    return Element(as_name(name), role, as_name(text), locator, " ".join([role, *hints]), around, is_named_in_place)


def _target(element: Element, last_resort: str = "") -> str:
    if target := element.name or element.locator or last_resort:
        return target
    raise Untranslatable("it names its element only by XPath; write the control's name")


def _change(step: dict[str, Any], draft: Draft) -> None:
    element = _element(step)
    is_select = re.search(r"(?<!\S)select(?![\w-])", element.hints)
    verb, label = "select" if is_select else "fill", _target(element)
    draft.forget_tabs()
    last = draft.entries[-1] if draft.entries else None
    if last in draft.steps and list(draft.steps[-1].step.get(verb, ())) == [label]:
        draft.entries.pop()  # the same box, before the typing was finished
    elif is_select:
        draft.note(BY_ITS_TEXT)
    _add(draft, step, {verb: {label: step["value"] + ""}}, element)


def _only_focuses(step: dict[str, Any], later: list[Any]) -> bool:
    """Whether it is a click in the box that is changed next."""
    if step.get("type") not in ("click", "doubleClick") or step.get("assertedEvents"):
        return False
    with suppress(KeyError, TypeError, AttributeError, StopIteration):
        following = next(other for other in later if other["type"] not in ("keyDown", "keyUp", "click", "doubleClick"))
        box, clicked = _element(with_texts(following, inert)), _element(step)
        is_same = box.locator == clicked.locator if box.locator else box.name == clicked.name
        between = later[: later.index(following)]
        clicks_elsewhere = any(_element(other).locator != clicked.locator for other in between if "selectors" in other)
        return following["type"] == "change" and is_same and not clicks_elsewhere
    return False


def _press(step: dict[str, Any], held: list[str], later: list[Any], draft: Draft) -> None:
    key = step["key"]
    if key in _MODIFIERS:
        held[:] = [other for other in held if other != key] + [key] * (step["type"] == "keyDown")
    elif step["type"] == "keyDown" and key not in _IDLE_KEYS:
        keys = "+".join([*held, "Space" if key == " " else key])
        is_shortcut = bool({"Control", "Meta"}.intersection(held)) and "Alt" not in held and key.lower() not in "acvxz"
        following = next((other["type"] for other in later if other["type"] not in ("keyDown", "keyUp")), "")
        is_in_a_box = following == "change" or any(entry.verb == "fill" for entry in draft.steps[-1:])
        if is_shortcut or not _EDITING_KEYS.fullmatch(keys.rpartition("+")[2] or key):
            draft.add({"press": keys})
        elif is_in_a_box:
            pass  # what it does there is in the `change`
        elif len(key) == 1:
            draft.leave_out("a letter may be one of a password's; if it is a shortcut, write a `press` for it")
        else:
            draft.add({"press": keys})
        if step.get("assertedEvents"):  # the page is left before the keys are let go
            held.clear()


def _expectation(step: dict[str, Any]) -> dict[str, Any]:
    """The Recorder is content with any one of the selectors, so the one that outlasts a redesign will do."""
    element, count, operator = _element(step), step.get("count", 1), step.get("operator", ">=")
    properties = {name: value for name, value in step.get("properties", {}).items() if name is not _LINE}
    shown = properties.pop("innerText", None) or properties.pop("textContent", None)
    if properties or step.get("attributes", {}).keys() - {_LINE}:
        raise Untranslatable("an `expect` reads text, and no other property or attribute")
    is_named = bool(element.name) and element.text in element.name
    words = element.name if is_named else element.text
    may_be_cut = not is_named and len(words) >= _SHORTEST_CUT_TEXT
    is_absent = (step.get("visible") is False, count == 0 and operator != ">=")
    if any(is_absent):
        if all(is_absent) or count > 1 or shown or not words or (is_named and not element.text and element.locator):
            raise Untranslatable("an `expect` can tell that a text is gone, but not an element")
        return {"no_text": words, "matches": "" if is_named else rf"\A(?![\s\S]*{as_pattern(words)})"}
    if operator != ">=" or (count > 1 and not (words or shown)):
        raise Untranslatable("an `expect` counts only texts, and only with `at_least`")
    often, of_its_role = (
        {"at_least": count if count > 1 else None},
        element.role and f"css={css_for_role(element.role)}",
    )
    if shown and element.locator:
        return {"text": shown, "within": element.locator, "exact": True, **often}
    if words and not shown and (element.text or not element.locator):
        if may_be_cut:
            return {"matches": as_pattern(words), **often}
        return {"text": words, "within": of_its_role if is_named else "", "exact": is_named, **often}
    if shown or count > 1 or not (within := element.locator or of_its_role):
        raise Untranslatable("it names its element in no way that an `expect` can")
    return {"within": within}


def _any_like(address: str) -> str:
    """Returns a pattern for the path, and for the route that an app may keep after a `#`."""

    def of_part(part: str) -> str:
        name, has_parameters, _ = part.partition(";")
        kept = as_pattern(name) if without_tokens(f"/{name}") == f"/{name}" else "[^/?#]+"
        return (r"[^/?#]*\d[^/?#]*" if _DIGIT.search(name) else kept) + "(?:;[^/?#]*)?" * bool(has_parameters)

    path, _, fragment = address.partition("#")
    routes = [path, fragment] if fragment.startswith(("/", "!/")) else [path]
    patterns = ("/".join(map(of_part, route.partition("?")[0].split("/"))) for route in routes)
    return r"(?:\?[^#]*)?#".join(patterns) + "(?:[?#]|$)"


def _expect_navigation(event: Any, step: dict[str, Any], draft: Draft) -> None:
    """Leaves open what differs from run to run: the query, a session, and what has a digit in the title or path."""
    if not isinstance(event, dict) or event.get("type") != "navigation":
        draft.leave_out("it asserts an event that a flow does not know")
        return
    url, title = str(event.get("url", "")), str(event.get("title", ""))
    if not draft.url:
        return
    origin, rest = split_address(url)
    other_origin = origin if origin != split_address(draft.url)[0] else ""
    if other_origin:
        draft.allow(origin)
    elif origin:
        draft.note_once(ANY_HOST)
    wanted = {"title": "" if _DIGIT.search(title) else title}
    if origin and (re.search(r"[?#;\d]", rest) or without_tokens(rest) != rest):
        draft.note("the page's address may have any query or session, and other numbers")
        draft.add(address_matches("^" + (as_pattern(other_origin) or r"\w+://[^/]*") + _any_like(rest)))
    elif origin:
        wanted = {"url": other_origin + (rest or "/")} | wanted
    if _DIGIT.search(title):
        draft.note("the page's title has a number that may change, so it is not expected")
    if any(wanted.values()):
        draft.add({"expect": short(wanted | {"exact": True})}, AS_RECORDED)
    elif not origin and step.get("type") != "navigate":
        draft.leave_out("it asserts that a page opens, and does not say which; write an `expect` for that page")
