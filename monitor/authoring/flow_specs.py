"""Each scenario of a plan, with all that is settled about its flow before any draft."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from monitor.authoring.flow_text import flow_text, load_draft
from monitor.authoring.plan import DEFAULT_SCHEDULE, SIGN_IN, Scenario, ScenarioPlan, Unusable
from monitor.authoring.seeds import seed_name, seed_steps
from monitor.authoring.services import AuthoringServices
from monitor.authoring.step_code import as_text
from monitor.authoring.step_data import StepData
from monitor.authoring.translation import Translation, translate
from monitor.checks.meaning import concepts
from monitor.config.project import Flow
from monitor.config.schedule import parse_schedule
from monitor.domain.text import excerpt, words

_DESCRIPTION_LENGTH, _SLUG_LENGTH = 200, 40
_SPELLS_OUT_SIGN_IN = {"password", "sign_in"}


@dataclass(frozen=True)
class FlowSpec:
    name: str  # of its flow
    scenario: Scenario
    header: dict[str, str]
    seed: list[StepData]
    translation: Translation
    services: AuthoringServices

    def text(self, steps: list[StepData], cleanup: list[StepData]) -> str:
        repeats_seed = steps[:1] == self.seed
        return flow_text(self.header, steps if repeats_seed else [*self.seed, *steps], cleanup)

    def load(self, text: str) -> Flow:
        """Raises ConfigError."""
        return load_draft(self.name, text, self.services.project)

    def planned(self) -> Flow:
        """The scenario word for word, which every draft is held against."""
        return self.load(self.text(self.translation.steps, self.translation.cleanup))

    def set_up(self) -> int:
        """How many steps the seed comes to."""
        return len(self.load(self.text([], [])).steps) if self.seed else 0


def specs_for(
    plan: ScenarioPlan, prefix: str, services_for: Callable[[str | None], AuthoringServices]
) -> list[FlowSpec]:
    """Raises Unusable."""
    specs: dict[str, FlowSpec] = {}
    for number, written in enumerate(plan.scenarios, 1):
        settings = plan.settings | written.settings
        services = services_for(settings.get("profile"))
        scenario = written.with_texts(services.without_secrets)
        name = "-".join(dict.fromkeys(filter(None, [_slug(prefix), _slug(scenario.title) or str(number)])))
        while name in specs:
            name = f"{name}-{number}"
        header = {
            "profile": services.profile.name,
            "description": excerpt(scenario.description or scenario.title, _DESCRIPTION_LENGTH).rstrip("."),
            "schedule": _schedule(settings.get("schedule") or DEFAULT_SCHEDULE),
        }
        header |= {key: value for key, value in settings.items() if key == "step_timeout"}
        translation = translate(scenario, services.start_path)
        seed = seed_name(settings.get("seed"), services)
        signs_in_itself = (
            any("login" in step for step in translation.steps)
            or concepts(" ".join(map(as_text, scenario.steps))) >= _SPELLS_OUT_SIGN_IN
        )
        set_up = [] if seed == SIGN_IN and signs_in_itself else seed_steps(seed)
        specs[name] = FlowSpec(name, scenario, header, set_up, translation, services)
    return list(specs.values())


def _schedule(text: str) -> str:
    try:
        parse_schedule(text)
    except ValueError as error:
        raise Unusable(f"Schedule: {error}") from None
    return text


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", words(text)))[:_SLUG_LENGTH].strip("-")
