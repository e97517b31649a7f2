"""The worker and its browser are stopped in the middle of a step."""

import os
import signal
import time

from tests.support.bench import outcome
from tests.support.pages import page

WAITING = page("<h1>Shop</h1>", "fetch('/greeting').then((got) => got.text()).then(say)")


def pausing(bench, site, greetings):
    """The first request for the greeting stops them for longer than the step's time."""
    bench.run("expect: Hello", page("Hello"))
    group, pauses = bench.pool._idle[0].child._process.pid, [6]

    def greet(request):
        if pauses:
            os.killpg(group, signal.SIGSTOP)
            time.sleep(pauses.pop())
            os.killpg(group, signal.SIGCONT)
        request.answer(200, greetings.pop(0))

    site.routes["/greeting"] = greet


def test_a_pause_uses_up_none_of_a_steps_time(bench, site):
    pausing(bench, site, ["Hello"])
    result = bench.run("expect: Hello", WAITING, timeout="5s")
    assert (outcome(result), result.attempts) == ("healthy", 1)


def test_an_attempt_that_fails_after_a_pause_uses_up_no_retry(bench, site):
    pausing(bench, site, ["Your session ran out", "Not yet", "Hello"])
    result = bench.run("expect: Hello", WAITING, step_timeout="2s", retries=1)
    assert (outcome(result), result.attempts) == ("flaky", 3)
    assert b"The monitor was paused for" in bench.stored()


def test_with_no_retries_a_flow_acts_once_though_it_was_paused(bench, site):
    pausing(bench, site, ["Your session ran out", "Hello"])
    ordering = page("<button onclick=\"fetch('/greeting').then((got) => got.text()).then(say)\">Order</button>")
    result = bench.run("- click: Order\n- expect: Hello", ordering, step_timeout="2s", retries=0)
    assert (outcome(result), result.attempts) == ("monitor_stalled", 1)
    assert [hit.path for hit in site.hits].count("/greeting") == 1
