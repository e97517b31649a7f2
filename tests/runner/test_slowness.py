"""A step that stays slower than its own history."""

import random
import time
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.project import load_project
from monitor.domain.result import Outcome, StepResult, Wait
from monitor.domain.script import StepTimes, judge_wait
from monitor.runner.attempts import mark_slow_steps
from monitor.runner.run import LocationRun, Run
from tests.api.test_chat_api import STEP, serve
from tests.store.results import START
from tests.support.bench import outcome
from tests.support.pages import page


def play(times_ms, times=None, **how):
    """Returns a letter for each five-minute run, `S` if it was slow, and what has been learned."""
    times, marks = times or StepTimes(), ""
    for number, ms in enumerate(times_ms):
        times, is_slow = judge_wait(times, round(ms), START + timedelta(minutes=5 * number), **how)
        marks += "S" if is_slow else "."
    return marks, times


@pytest.mark.parametrize(
    ("usual", "later", "marks"),
    [(50, 500, "..SS"), (200, 2000, "..SS"), (5, 40, "...."), (20, 200, "...."), (1000, 2500, "....")],
)
def test_a_step_is_slow_from_its_third_run_at_several_times_the_usual(usual, later, marks):
    assert play([usual] * 5 + [later] * 4 + [usual])[0] == f".....{marks}."


def test_spikes_are_not_slow_and_hide_no_slowdown():
    assert play([50] * 8 + [900, 900, 50, 900, 50] + [500] * 3)[0] == "." * 15 + "S"


@pytest.mark.parametrize("learned", [5, 20])
def test_a_slowdown_is_still_slow_after_a_month(learned):
    assert play([200] * learned + [2000] * 8640)[0].endswith("S" * 8638)


def test_a_site_that_slows_down_little_by_little_does_not_teach_that():
    assert play([200 * 1.0005**number for number in range(5000)])[0].endswith("S" * 2000)


def test_the_usual_time_follows_a_site_that_has_been_quicker_for_days_but_not_for_a_night():
    assert "S" not in play(([2000] * 144 + [200] * 144) * 14)[0]
    assert play([2000] * 20 + [200] * 1200 + [2000] * 3)[0].endswith("..S")


def test_a_run_that_may_not_teach_is_still_judged():
    assert play([50] * 30, teaches=False)[1] == StepTimes()
    assert play([500] * 3, play([50] * 5)[1], teaches=False)[0] == "..S"


def test_our_own_load_neither_starts_nor_ends_a_slowdown_nor_teaches():
    learned = play([50] * 5)[1]
    assert play([900] * 30, learned, own_ms=800) == ("." * 30, learned)
    assert play([900] * 3, learned, own_ms=100)[0] == "..S"
    assert play([900], play([900] * 3, learned)[1], own_ms=800)[0] == "S"
    assert play([900] * 30, own_ms=800)[1] == StepTimes()


def test_the_spread_of_a_models_replies_is_not_slow_but_ten_times_that_is():
    for seed in range(20):
        chance = random.Random(seed)
        marks, times = play(3000 * chance.lognormvariate(0, 0.6) for _ in range(2000))
        assert "SSS" not in marks
        assert "SSS" in play((30_000 * chance.lognormvariate(0, 0.6) for _ in range(30)), times)[0]


class Delay:
    def __init__(self, site, path):
        self.seconds, answer = 0, site.routes[path]

        def route(request):
            time.sleep(self.seconds)
            return answer(request) if callable(answer) else request.answer(200, answer)

        site.routes[path] = route


def runs(bench, step, count):
    return [outcome(bench.run(step)) for _ in range(count)]


@pytest.mark.parametrize(
    "step", ["request: {url: /data, expect: {text: Hello}}", "request: /data", STEP, "expect: Hello"]
)
def test_a_slower_site_is_degraded_until_that_is_accepted(bench, site, step):
    serve(site)
    site.routes |= {"/": page("", "fetch('/data').then(async r => add(await r.text()))"), "/data": "<p>Hello</p>"}
    delay = Delay(site, "/v1/chat/completions" if step == STEP else "/data")
    assert runs(bench, step, 6) == ["healthy"] * 6
    delay.seconds = 0.6
    assert runs(bench, step, 2) == ["healthy"] * 2
    result = bench.run(step)
    assert (outcome(result), result.verdict, result.steps[0].cause) == ("slow", "degraded", "slow")
    assert "`synthmon accept check/site`" in result.health_description

    accepted = CliRunner().invoke(app, ["accept", "check", "--project", str(bench.root)])
    assert f"`{result.steps[0].name}` waiting" in accepted.stdout
    assert runs(bench, step, 1) == ["healthy"]


def test_an_edited_step_is_learned_afresh_and_slow_after_has_the_last_word(bench, site):
    site.routes["/"] = "Hello"
    delay = Delay(site, "/")
    for step, edited in [("request: /", "request: /?all"), ("request: {url: /, slow_after: 30s}",) * 2]:
        delay.seconds = 0
        runs(bench, step, 5)
        delay.seconds = 0.35
        assert runs(bench, edited, 3) == ["healthy"] * 3


def test_runs_that_needed_a_retry_teach_nothing(bench, site):
    site.routes["/"] = lambda request: request.answer(500 if len(site.hits) % 2 else 200, "Hello")
    assert outcome(bench.run("request: /", retries=1)) == "flaky"
    assert not list(bench.home.glob("scripts/*/times.yaml"))


def test_each_location_has_its_own_usual_time(bench):
    bench.write("request: /")
    project = load_project(bench.root)

    def causes(**waits):
        run = Run(project.checks()[0], project)
        for name, ms in waits.items():
            step = StepResult(name="request", verdict="healthy", proof="proved")
            run.locations.append(LocationRun(name, attempts=[Outcome([step], waits=[Wait(0, "key", ms)])]))
        mark_slow_steps(run, bench.site.url)
        return [one.cause for one in run.locations]

    assert [causes(near=50) for _ in range(5)] == [[None]] * 5
    assert [causes(near=50, far=900) for _ in range(8)] == [[None, None]] * 8
    assert [causes(near=900, far=900) for _ in range(3)][-1] == ["slow", None]
