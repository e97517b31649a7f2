"""The scripts that an exported test runs in the page, and the engine's declarations that they call."""

import re
from importlib.resources import files

from monitor.browser.frames import page_script

_OWN = files("monitor.export") / "js"
_ENGINE_SCRIPTS = ("dom", "controls")
# From the margin to the next line there that does more than close a block.
_DECLARATION = re.compile(r"^(?:function|const|let) (\w+).*\n(?:(?:[ }\])].*)?\n)*", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^ *//.*", re.MULTILINE)


def own_script(name: str) -> str:
    return (_OWN / f"{name}.js").read_text(encoding="utf-8")


def shared_script() -> str:
    """What goes before any of the others."""
    engine = declarations_in("".join(map(page_script, _ENGINE_SCRIPTS)))
    waiting = [file.read_text(encoding="utf-8") for file in _OWN.iterdir() if file.name.endswith(".js")]
    called = set[str]()
    while waiting:
        named = set(re.findall(r"\w+", _COMMENT_LINE.sub("", waiting.pop())))
        waiting += [engine[name] for name in named & engine.keys() - called]
        called |= named
    return "".join(source for name, source in engine.items() if name in called) + own_script("dom")


def declarations_in(script: str) -> dict[str, str]:
    """The top-level ones, by name."""
    return {found[1]: found[0].rstrip() + "\n" for found in _DECLARATION.finditer(script)}
