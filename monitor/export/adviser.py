"""Asking a model to pick among repairs. Its answer is a number, and nothing else of it is used."""

from importlib.resources import files

from langchain_core.messages import HumanMessage, SystemMessage

from monitor.domain.script import Fingerprint
from monitor.export.code import inline
from monitor.export.runtime.locator import Locator
from monitor.pilots.llm import Model, model_failed

_OUTPUT_KEPT = 6000
_CHOOSE = {
    "type": "function",
    "function": {
        "name": "choose",
        "description": "Pick an option by its number, or 0 for none.",
        "parameters": {"type": "object", "properties": {"option": {"type": "integer"}}, "required": ["option"]},
    },
}


def choose(model: Model, known: Fingerprint, output: str, options: list[Locator], *, stronger: bool) -> Locator | None:
    """`output` must have been scrubbed. Raises StepFailed when the model fails."""
    numbered = {str(number): option for number, option in enumerate(options, start=1)}
    listing = "\n".join(f"{number}. {inline(option)}" for number, option in numbered.items())
    old = known.model_dump_json(include={"role", "name", "context"})
    question = f"The old control: {old}\n\nThe output:\n{output[:_OUTPUT_KEPT]}\n\nThe options:\n{listing}"
    prompt = (files("monitor.export") / "prompts" / "repair.md").read_text(encoding="utf-8")
    answer = model.ask_for_call([SystemMessage(prompt), HumanMessage(question)], _CHOOSE, stronger=stronger)
    if answer is None:
        raise model_failed("it called no tool")
    return numbered.get(str(answer.tool_calls[0]["args"].get("option")))
