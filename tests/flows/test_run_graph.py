"""What a new kind of step can rely on."""

import time
from dataclasses import dataclass

from monitor.domain.page import Target
from monitor.domain.placeholders import Variable
from monitor.domain.script import Scripts
from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.engine.attempt import Attempt
from monitor.engine.learning import keys_for
from monitor.engine.run import run_flow
from monitor.engine.step import Expectation, Step
from monitor.steps.chat import Chat, Message
from monitor.steps.controls import Click
from monitor.steps.expect import Expect
from monitor.store.evidence import Evidence

heard = []


@dataclass(frozen=True, kw_only=True)
class Remember(Step):
    text: str
    needs_browser = False

    def run(self, step_run):
        heard.append(self.text)
        step_run.capture(Variable(name="last"), f"<{self.text}>")


def test_steps_set_variables_and_need_not_open_the_browser(tmp_path):
    tabs, site = [], Site(url="http://127.0.0.1")
    attempt = Attempt(
        open_tab=lambda _: tabs.append("opened"),
        site=site,
        vault=Vault(site),
        evidence=Evidence(tmp_path, 1),
        model=None,
        scripts=Scripts(),
        on_step=lambda *_: None,
        root=tmp_path,
        run_id="run",
        check="check/site",
        location="local",
        variables={},
        pilot="auto",
        may_heal=True,
        timeout=60,
        step_timeout=5,
        deadline=time.monotonic() + 60,
    )
    steps = [Remember(name="one", text="a"), Remember(name="two", text="{{ last }}")]
    outcome = run_flow(steps, [Remember(name="three", text="{{ last }}")], attempt)
    assert (outcome.passed, heard, tabs) == (True, ["a", "<a>", "<<a>>"], [])


def test_the_keys_of_saved_scripts_stay_as_released():
    steps = [
        Chat(name="chat"),
        Chat(name="chat", messages=(Message(say="Capital?", expect=Expectation(text=("Paris",))),)),
        Click(name="click", target=Target(text="Save")),
        Expect(name="expect", expectation=Expectation(text=("Saved",))),
    ]
    assert keys_for(steps, {}) == ["e5511c4a66-1", "b6a2c2e50e-1", "fb3aaacd51-1", "8f7c6da89b-1"]
