"""Describes a press of keys as the events that a US keyboard would send."""

import string
from collections.abc import Sequence

from monitor.browser.devtools import Json

_MODIFIER_BITS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}
# Older pages tell keys apart by these numbers, and the browser's own editing does too.
_NAMED = {"Backspace": 8, "Tab": 9, "Enter": 13, "Shift": 16, "Control": 17, "Alt": 18, "Escape": 27, "PageUp": 33}
_NAMED |= {"PageDown": 34, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
_NAMED |= {"Delete": 46, "Meta": 91} | {f"F{number}": 111 + number for number in range(1, 13)}
# Each key that types: what it types without and with Shift, its code and its number.
_TYPING = [
    *((letter.lower() + letter, f"Key{letter}", ord(letter)) for letter in string.ascii_uppercase),
    *((digit + sign, f"Digit{digit}", ord(digit)) for digit, sign in zip(string.digits, ")!@#$%^&*(", strict=True)),
    ("  ", "Space", 32),
    (";:", "Semicolon", 186),
    ("=+", "Equal", 187),
    (",<", "Comma", 188),
    ("-_", "Minus", 189),
    (".>", "Period", 190),
    ("/?", "Slash", 191),
    ("`~", "Backquote", 192),
    ("[{", "BracketLeft", 219),
    ("\\|", "Backslash", 220),
    ("]}", "BracketRight", 221),
    ("'\"", "Quote", 222),
]
# On a Mac these belong to the application's menu, which keys sent to a page never reach.
_MAC_COMMANDS = {"a": "selectAll", "c": "copy", "v": "paste", "x": "cut", "z": "undo"}


def key_events(keys: Sequence[str], *, on_a_mac: bool) -> list[Json]:
    """Returns the events for pressing each key in turn, and then letting go of them in reverse."""
    downs, ups = [], []
    for count, key in enumerate(keys):
        held = keys[:count]
        event, text = _event(key, shifted="Shift" in held), ""
        if set(held) <= {"Shift"}:
            text = "\r" if key == "Enter" else "" if key in _NAMED else event["key"]
        down = event | {"type": "keyDown" if text else "rawKeyDown", "text": text, "modifiers": _bits([*held, key])}
        if on_a_mac and list(held) == ["Meta"] and key in _MAC_COMMANDS:
            down["commands"] = [_MAC_COMMANDS[key]]
        downs.append(down)
        ups.append(event | {"type": "keyUp", "modifiers": _bits(held)})
    return [*downs, *reversed(ups)]


def _event(key: str, *, shifted: bool) -> Json:
    if key in _MODIFIER_BITS:
        return {"key": key, "code": f"{key}Left", "windowsVirtualKeyCode": _NAMED[key], "location": 1}
    if key in _NAMED:
        return {"key": key, "code": key, "windowsVirtualKeyCode": _NAMED[key]}
    for typed, code, number in _TYPING:
        if key in typed:
            return {"key": typed[1] if shifted else key, "code": code, "windowsVirtualKeyCode": number}
    return {"key": key}


def _bits(keys: Sequence[str]) -> int:
    return sum(bit for name, bit in _MODIFIER_BITS.items() if name in keys)
