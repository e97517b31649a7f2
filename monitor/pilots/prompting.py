"""What the model is told: the prompts, and its tools."""

from importlib.resources import files
from typing import Any

_REF = {"type": "string", "description": "A reference from the page, such as e12."}
_TEXT = {"type": "string"}


def prompt(name: str) -> str:
    return (files("monitor.pilots") / "prompts" / f"{name}.md").read_text(encoding="utf-8")


def _tool(name: str, description: str, **arguments: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": arguments, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _report(description: str) -> dict[str, Any]:
    return _tool(
        "report_completion",
        description,
        health={"type": "string", "enum": ["OK", "ERROR"]},
        health_description={"type": "string", "description": "One sentence on what you saw."},
    )


JUDGEMENT = _report("Give your verdict: OK when what you were shown bears the claim out, otherwise ERROR.")
TOOLS = [
    _tool("click", "Click a control.", ref=_REF),
    _tool("type_text", "Replace the text in a box. This does not submit it.", ref=_REF, text=_TEXT),
    _tool("select_option", "Open a drop-down and choose an option by its text.", ref=_REF, option=_TEXT),
    _tool("press_key", "Press a key, such as Escape. Use Enter only where there is no button.", key=_TEXT),
    _tool("navigate", "Open an address on this site. Prefer its links.", url=_TEXT),
    _tool("wait", "Wait until the page changes, or for this long.", seconds={"type": "number"}),
    _tool("get_page", "Show the whole page, where you were given only its likeliest controls."),
    _tool(
        "find",
        "Search this page for a text, even part of a word. It also lists what is hidden or was not shown.",
        text=_TEXT,
    ),
    _tool("get_html", "Show a control's HTML.", ref=_REF),
    _report("End the task: ERROR when the site does not let you do it, OK when it is done and asked you to report."),
]
ARGUMENTS = {tool["function"]["name"]: tool["function"]["parameters"]["required"] for tool in TOOLS}
