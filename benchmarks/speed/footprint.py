"""What it takes to run: memory, tokens, and how many checks a machine gets through."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from statistics import median

import psutil

from benchmarks.rig import stop, wait_until
from benchmarks.speed.stage import STEPS, Figure, results, staged, synthmon
from monitor.web.demo_site import DemoSite
from tests.support.model_server import ScriptedModel, call

_BYTES_PER_TOKEN = 3  # English runs at about 4, so this errs on the high side
_SATURATED_FOR = 40  # seconds


def memory(repeats: int) -> Iterator[Figure]:
    with staged(schedule="every 5s") as (rig, _):
        up, peak = rig.start("up", "--port", "0"), 0
        while up.poll() is None and len(results(rig)) < repeats:
            peak = max(peak, sum(map(_pss, [up, *up.children(recursive=True)])))
            time.sleep(0.1)
        if stop(up):
            raise SystemExit("FAIL: `up` did not stay up")
    yield Figure("synthmon up, one worker, at its peak", round(peak / 1e6), "MB", 600, "PSS of all its processes")


def tokens(_repeats: int) -> Iterator[Figure]:
    with staged(pilot="model") as (rig, _), ScriptedModel() as model:

        def type_the_message(page: str) -> object:
            [message] = re.findall(r'The message: \\"(.*?)\\"', model.hits[-1].body)
            return call("type_text", 'textbox "Message"', text=message)(page)

        model.answers = [
            call("type_text", 'textbox "Email"', text="{{ username }}"),
            call("type_text", 'textbox "Password"', text="{{ password }}"),
            call("click", 'button "Sign in"'),
            type_the_message,
            call("click", 'button "Send"'),
        ]
        rig.write("synthmon.yaml", retries=0, model={"base_url": f"{model.url}/v1"})
        synthmon(rig, "run")
    size = sum(len(hit.body.encode()) for hit in model.hits)
    detail = f"{size} bytes in {len(model.hits)} requests"
    yield Figure("Login and chat under pilot: model", size // _BYTES_PER_TOKEN, "tokens", 30_000, detail)


def throughput(_repeats: int) -> Iterator[Figure]:
    """More checks than the workers can carry, each with its own account, since one account's runs take turns."""
    for workers in (1, 2, 4):
        with staged() as (rig, _), ExitStack() as sites:
            names = [f"site{number}" for number in range(8)]
            for name in names:
                site = sites.enter_context(DemoSite())
                rig.write(f"profiles/{name}.yaml", url=site.url, username=site.username, password=site.password)
            rig.write("flows/chat.yaml", profile=names, steps=STEPS, schedule="every 5s")
            rig.write("synthmon.yaml", retries=0, workers=workers)
            daemon = rig.start("daemon")
            wait_until(lambda names=names, rig=rig: {one.profile for one in results(rig)} == set(names), "learning")
            before = len(results(rig))
            time.sleep(_SATURATED_FOR)
            done = results(rig)[before:]
            stop(daemon)
        detail = f"a run takes {median(result.duration_ms for result in done) / 1000:.1f} s"
        rate, wanted = round(len(done) * 60 / _SATURATED_FOR), 75 if workers == 4 else None
        yield Figure(f"Checks with workers: {workers}", rate, "a min", wanted, detail, more_is_better=True)


def _pss(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0
