"""What the model is told when it plans and when it drafts."""

from importlib.resources import files
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

TEXT = {"type": "string"}
STEP = {"type": "object", "description": 'One verb and its value, such as {"click": "Billing"}.'}


def conversation(prompt: str, sections: dict[str, str]) -> list[BaseMessage]:
    """Sections are marked by lines that no page can write, since each line of a page's view is quoted."""
    system = (files("monitor.authoring") / "prompts" / f"{prompt}.md").read_text(encoding="utf-8")
    request = "\n\n".join(f"=== {title} ===\n{text}" for title, text in sections.items() if text)
    return [SystemMessage(system), HumanMessage(request)]


def array(items: dict[str, Any], description: str) -> dict[str, Any]:
    return {"type": "array", "items": items, "description": description}


def record(*optional: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


def tool(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
