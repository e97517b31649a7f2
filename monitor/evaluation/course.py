"""Running scenarios on the demo site, with the user's model and browser and none of their state."""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from monitor.config.project import Project, load_project
from monitor.config.settings import ModelSettings, Price
from monitor.demo.site import DemoSite
from monitor.domain.result import Result
from monitor.evaluation.scenarios import EvalScenario
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner


@dataclass(frozen=True)
class Candidate:
    model: str | None = None  # None for the built-in pilot
    price: Price | None = None

    def can_run(self, scenario: EvalScenario) -> bool:
        return self.model is not None or not scenario.needs_model


class EvalSuite:
    def __init__(self, own: Project, site: DemoSite, pool: Pool, folder: Path) -> None:
        self._own, self._site, self._pool, self._folder = own, site, pool, folder
        self._numbers = count(1)

    def run(self, entrant: Candidate, scenario: EvalScenario) -> Result:
        """Each run has a state folder of its own, so that none replays what another learned."""
        root = self._folder / f"{next(self._numbers):03}-{scenario.name}"
        self._write(root, scenario, "model" if entrant.model else "builtin")
        own = self._own.settings
        browser = own.browser.model_copy(update={"remote_url": None})  # only a local one can reach the site
        settings = own.model_copy(update={"model": self._model_of(entrant), "browser": browser})
        # The user's root, since that is where the references in their settings lead.
        places = {"root": self._own.root, "home": root / ".synthmon", "settings": settings}
        project = load_project(root).model_copy(update=places)
        self._site.set_state(scenario.state)
        return Runner(project, alert=False, pool=self._pool).run(project.checks()[0])

    def _model_of(self, entrant: Candidate) -> ModelSettings:
        if not entrant.model:
            return ModelSettings(enabled=False)
        alone = {"name": entrant.model.replace("${", "$${"), "price": entrant.price, "escalate_to": None}
        return self._own.settings.model.model_copy(update=alone)

    def _write(self, root: Path, scenario: EvalScenario, pilot: str) -> None:
        site, steps = self._site, "".join(f"  - {step}\n" for step in scenario.steps)
        flow = f"profile: demo\npilot: {pilot}\nretries: 0\nstep_timeout: 10s\nsteps:\n{steps}"
        files = {
            "profiles/demo.yaml": json.dumps({"url": site.url, "username": site.username, "password": site.password}),
            f"flows/{scenario.name}.yaml": flow,
        }
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
