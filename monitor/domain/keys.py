"""Key names, as people write them, and WebDriver's code for each."""

import re

MODIFIERS = {"shift": "\ue008", "control": "\ue009", "alt": "\ue00a", "meta": "\ue03d"}
ENTER, ESCAPE, BACKSPACE, TAB = "\ue006", "\ue00c", "\ue003", "\ue004"
KEYS = {
    "enter": ENTER,
    "escape": ESCAPE,
    "backspace": BACKSPACE,
    "tab": TAB,
    "space": " ",
    "pageup": "\ue00e",
    "pagedown": "\ue00f",
    "end": "\ue010",
    "home": "\ue011",
    "arrowleft": "\ue012",
    "arrowup": "\ue013",
    "arrowright": "\ue014",
    "arrowdown": "\ue015",
    "delete": "\ue017",
    **{f"f{number}": chr(0xE030 + number) for number in range(1, 13)},
}
_ALIASES = {"ctrl": "control", "cmd": "meta", "command": "meta", "option": "alt", "return": "enter", "esc": "escape"}
_ALIASES |= {"del": "delete"} | {way: f"arrow{way}" for way in ("left", "up", "right", "down")}


def parse_keys(text: str) -> tuple[str, ...]:
    """The codes to hold down in turn for `Enter`, `Ctrl+K` or `/`. Raises ValueError for an unknown name."""
    names = [re.sub(r"\s", "", part).lower() for part in re.split(r"\+(?=.)", text.strip())]
    *held, last = [_ALIASES.get(name, name) for name in names]
    if any(name not in MODIFIERS for name in held) or (last not in KEYS and len(last) != 1):
        raise ValueError("not a key; write one such as Enter, Escape, Tab, ArrowDown or Ctrl+K")
    return (*(MODIFIERS[name] for name in held), KEYS.get(last, last))
