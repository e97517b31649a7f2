"""Works out what is settled about each scenario's flow before it is drafted, such as the steps that it starts from."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from monitor.authoring.flow_text import as_text, flow_text, load_draft
from monitor.authoring.plan import DEFAULT_SCHEDULE, NO_SEED, SIGN_IN, Scenario, ScenarioPlan, StepData, Unusable
from monitor.authoring.services import AuthoringServices
from monitor.authoring.translation import Translation, translate
from monitor.config.flow import parse_schedule
from monitor.config.project import Flow
from monitor.domain.options import suggest
from monitor.domain.text import excerpt, words
from monitor.domain.values import name_of
from monitor.pilots.meaning import concepts


def seed_name(written: str | None, services: AuthoringServices) -> str:
    """A flow's name, SIGN_IN or NO_SEED. Raises Unusable."""
    if not written:
        return SIGN_IN if services.has_account else NO_SEED
    flows = services.project.flows
    if (name := name_of(written)) in flows:
        return name
    if re.fullmatch(r"(?i)none|no|-", name):
        return NO_SEED
    if not re.fullmatch(r"(?i)(sign|log)[ -]?in", name):
        raise Unusable(
            f"the seed `{name}` is not a flow; {suggest(name, flows, 'name one in flows/, `login` or `none`')}"
        )
    if not services.has_account:
        raise Unusable(
            f"profile `{services.profile.name}` has no account to sign in with; add one, or use the seed `none`"
        )
    return SIGN_IN


def seed_steps(seed: str) -> list[StepData]:
    return [] if seed == NO_SEED else [{"login": None} if seed == SIGN_IN else {"use": seed}]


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
