"""Python source as data. Text can only get into it as a literal."""

from dataclasses import dataclass, field

from monitor.export.runtime.locator import Locator

WIDTH = 120
INDENT = "    "


@dataclass(frozen=True)
class Verbatim:
    """Source that this package wrote itself."""

    source: str


@dataclass
class Call:
    function: str
    args: list[object] = field(default_factory=list)
    keywords: dict[str, object] = field(default_factory=dict)


def literal(text: str) -> str:
    written = repr(text)
    return f'"{written[1:-1]}"' if '"' not in text and "'" not in text else written


def inline(value: object) -> str:
    if brackets := _parts(value):
        opening, parts, closing = brackets
        return opening + ", ".join(label + inline(part) for label, part in parts) + closing
    match value:
        case Verbatim(source):
            return source
        case str():
            return literal(value)
        case bool() | None:
            return repr(value)
        case int() | float():
            return repr(int(value) if value == int(value) else value)
    raise TypeError(f"{type(value).__name__} cannot be written as source")


def lines_of(value: object, indent: str = "", before: str = "", after: str = "") -> list[str]:
    """One line if it fits, else a line for each of its parts."""
    whole, brackets = indent + before + inline(value) + after, _parts(value)
    if len(whole) <= WIDTH or not brackets:
        return [whole]
    opening, parts, closing = brackets
    inner = [line for label, part in parts for line in lines_of(part, indent + INDENT, label, ",")]
    return [indent + before + opening, *inner, indent + closing + after]


def _parts(value: object) -> tuple[str, list[tuple[str, object]], str] | None:
    match value:
        case Call(function, args, keywords):
            return f"{function}(", [*(("", one) for one in args), *((f"{k}=", v) for k, v in keywords.items())], ")"
        case Locator(css, name, within, nth):
            narrowing: dict[str, object] = {key: one for key, one in {"within": within, "nth": nth}.items() if one}
            return _parts(Call("Locator", [css] if name is None else [css, name], narrowing))
        case list() | tuple():
            return "[", [("", one) for one in value], "]"
        case dict():
            return "{", [(f"{literal(key)}: ", one) for key, one in value.items()], "}"
    return None
