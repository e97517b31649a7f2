"""Each scenario of a plan, with all that is settled about its flow before any draft."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from monitor.authoring.flow_text import flow_text, load_draft
from monitor.authoring.plain_steps import Entry
from monitor.authoring.plan import DEFAULT_SCHEDULE, SIGN_IN, Plan, Scenario, Unusable
from monitor.authoring.seeds import seed_name, seed_steps
from monitor.authoring.translation import Translation, translate
from monitor.authoring.workshop import Workshop
from monitor.checks.meaning import concepts
from monitor.config.project import Flow
from monitor.config.schedule import parse_schedule
from monitor.domain.text import excerpt, words

_SPELLS_OUT_SIGN_IN = {"password", "sign_in"}


@dataclass(frozen=True)
class Brief:
    name: str  # of its flow
    scenario: Scenario
    header: dict[str, str]
    seed: list[Entry]
    translation: Translation
    shop: Workshop

    def text(self, steps: list[Entry], cleanup: list[Entry]) -> str:
        repeats_seed = bool(self.seed) and steps[:1] == self.seed
        return flow_text(self.header, [*self.seed, *steps[repeats_seed:]], cleanup)

    def load(self, text: str) -> Flow:
        """Raises ConfigError."""
        return load_draft(self.name, text, self.shop.project)

    def planned(self) -> Flow:
        """The scenario word for word, which every draft is held against."""
        return self.load(self.text(self.translation.steps, self.translation.cleanup))

    def set_up(self) -> int:
        """How many steps the seed comes to."""
        return len(self.load(self.text([], [])).steps) if self.seed else 0


def briefs_for(plan: Plan, prefix: str, shop_for: Callable[[str | None], Workshop]) -> list[Brief]:
    """Raises Unusable."""
    briefs: dict[str, Brief] = {}
    for number, written in enumerate(plan.scenarios, 1):
        settings = plan.settings | written.settings
        shop = shop_for(settings.get("profile"))
        scenario = written.with_texts(shop.without_secrets)
        name = "-".join(dict.fromkeys(filter(None, [_slug(prefix), _slug(scenario.title) or str(number)])))
        while name in briefs:
            name = f"{name}-{number}"
        header = {
            "profile": shop.profile.name,
            "description": excerpt(scenario.description or scenario.title, 200).rstrip("."),
            "schedule": _schedule(settings.get("schedule") or DEFAULT_SCHEDULE),
        }
        header |= {key: value for key, value in settings.items() if key == "step_timeout"}
        translation = translate(scenario, urlsplit(shop.site.url).path or "/")
        seed = seed_name(settings.get("seed"), shop)
        signs_in_itself = (
            any("login" in entry for entry in translation.steps)
            or concepts(" ".join(scenario.steps)) >= _SPELLS_OUT_SIGN_IN
        )
        set_up = [] if seed == SIGN_IN and signs_in_itself else seed_steps(seed)
        briefs[name] = Brief(name, scenario, header, set_up, translation, shop)
    return list(briefs.values())


def _schedule(text: str) -> str:
    try:
        parse_schedule(text)
    except ValueError as error:
        raise Unusable(f"Schedule: {error}") from None
    return text


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", words(text)))[:40].strip("-")
