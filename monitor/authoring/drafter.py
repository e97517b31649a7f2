"""Asking the model for a draft, or for a repair."""

import json
from dataclasses import dataclass, field

from monitor.authoring.prompting import STEP, TEXT, array, conversation, record, tool
from monitor.authoring.services import AuthoringServices
from monitor.authoring.step_data import StepData, with_texts
from monitor.domain.text import excerpt

_MAX_ANSWER, MAX_REASON = 12_000, 300  # characters
_TOOLS = [
    tool(
        "write_flow",
        "Give the whole flow, to be run on the live site.",
        record(
            "cleanup",
            steps=array(STEP, "Every step after the set-up, with the checks."),
            cleanup=array(STEP, "Only if the scenario has a cleanup."),
        ),
    ),
    tool("report_bug", "Stop, because the site does not do what the scenario expects.", record(reason=TEXT)),
]


@dataclass
class ProposedSteps:
    steps: list[StepData] = field(default_factory=list)
    cleanup: list[StepData] = field(default_factory=list)
    bug: str = ""
    fault: str = ""  # why it is no use


def ask_for_draft(services: AuthoringServices, sections: dict[str, str], *, stronger: bool) -> ProposedSteps:
    """Raises StepFailed when the model cannot be asked."""
    name, arguments = services.ask(conversation("draft", sections), _TOOLS, stronger=stronger)
    if name == "report_bug":
        return ProposedSteps(bug=excerpt(services.scrub(str(arguments.get("reason") or "no reason given")), MAX_REASON))
    lists = [arguments.get("steps"), arguments.get("cleanup") or []]
    if name != "write_flow" or not all(isinstance(one, list) for one in lists) or len(str(lists)) > _MAX_ANSWER:
        return ProposedSteps(fault="The model did not call write_flow with a short list of steps.")
    steps, cleanup = ([one if isinstance(one, dict) else {str(one): None} for one in entries] for entries in lists)
    if any(str(verb).strip().lower() == "use" for entry in (*steps, *cleanup) for verb in entry):
        return ProposedSteps(fault="The model's draft has a `use` step, and only the set-up may.")
    return ProposedSteps(_scrubbed(steps, services), _scrubbed(cleanup, services))


def as_json(entries: list[StepData]) -> str:
    return "\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)


def _scrubbed(steps: list[StepData], services: AuthoringServices) -> list[StepData]:
    return [with_texts(step, services.without_secrets) for step in steps]
