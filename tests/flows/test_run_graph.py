"""What a new kind of step can rely on."""

import time
from dataclasses import dataclass

from monitor.config import step_parser
from monitor.config.document import Source
from monitor.config.project import load_project
from monitor.domain.placeholders import Variable
from monitor.domain.script import Scripts
from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.engine.attempt import Attempt
from monitor.engine.keys import keys_for
from monitor.engine.run import run_flow
from monitor.engine.step import Step
from monitor.store.evidence import Evidence

remembered = []


@dataclass(frozen=True, kw_only=True)
class Remember(Step):
    text: str
    node = "direct"

    def run(self, step_run):
        remembered.append(self.text)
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
    assert (outcome.passed, remembered, tabs) == (True, ["a", "<a>", "<<a>>"], [])


RELEASED_KEYS = """
fd0fa4dd45-1 - login
cd9bd31159-1 - login: {hint: h, expect: {any: [a], url: /x}}
73c8fa52b7-1 - goto: /{{ v }}
e5511c4a66-1 - chat
bb4dfb7db1-1 - chat: {rounds: 1-2, replies: [A, B], slow_after: 3s, reply_timeout: 5s, messages: [Hi, {say: Hi, judge: j, expect: [a, b]}]}
f59c5c8b95-1 - chat: {messages: improvise}
b4d045bf37-1 - chat: {api: /v1}
873deb69f2-1 - chat: {api: /v1, model: m, stream: false, headers: {X-Key: k}}
e9beb171de-1 - click: Go
ce77fc0607-1 - {click: {text: Go, nth: 2, within: w}, name: n, timeout: 3}
e9beb171de-2 - click: Go
dfaecf34ce-1 - fill: {City: ""}
b99095b334-1 - select: {Size: L}
8f8b29b389-1 - tick: Agree
cab41891bb-1 - press: Enter
e2d9365e7c-1 - upload: {Photo: f}
9cb6ffce34-1 - download: Invoice
14ad8ff598-1 - do: Something
fc6696f588-1 - expect: {matches: 'a+', no_text: b, title: t}
046e089534-1 - judge: It is so
d9726221db-1 - hover: Menu
53f2f88cdc-1 - reload
26ab8976eb-1 - back
740442a8dd-1 - capture: {a: x, b: {matches: y, nth: 2, secret: true}}
310665cad8-1 - request: /a
53b03bc3b9-1 - request: {url: /a, json: {a: 1}, headers: {A: b}, slow_after: 1s, expect: {status: 201, json: {a: 1, b: "{{ v }}"}, text: t, headers: {A: b}}, capture: {c: id, d: {header: H}}}
ccbb150b26-1 - request: {url: /a, form: {}}
b0ed5ac74d-1 - request: {url: /a, body: ""}
345b00d904-1 - certificate
91510cb4ff-1 - certificate: {url: "https://b.example", valid_for: 3d}
"""


def test_the_keys_of_saved_scripts_stay_as_released(bench):
    keys, steps = zip(*(line.split(" ", 1) for line in RELEASED_KEYS.strip().splitlines()), strict=True)
    bench.profile |= {"url": "https://a.example", "vars": {"v": "x"}}
    bench.write("\n".join(steps))
    (bench.root / "f").touch()
    assert tuple(keys_for(load_project(bench.root).flows["check"].steps, {"v": "x"})) == keys


def test_an_option_may_be_named_like_its_verb(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Port(Step):
        host: str
        port: int

    monkeypatch.setattr(step_parser, "VERBS", ("port",))
    monkeypatch.setattr(step_parser, "step_class", lambda _: Port)
    written = step_parser.parse_step({"port": {"host": "db", "port": "5432"}}, Source("flow.yaml"), ())
    assert written.step == Port(name="port: db", host="db", port=5432)
