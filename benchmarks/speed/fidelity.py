"""Whether the monitor gets in the way of what it measures: reply timings, and snapshots of large pages."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.speed.stage import Figure
from monitor.browser.launch import Browser
from monitor.browser.tab import Tab
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.pilots import view
from monitor.runner.pool import Pool
from tests.support.bench import Bench
from tests.support.pages import chat, page
from tests.support.server import Handler, Server

_STREAMED = """
const body = bubble(), response = await fetch("/reply", { method: "POST", body: answer });
const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
for (let part; !(part = await reader.read()).done; ) body.textContent += part.value;
"""
_ROW = "<tr><td>Invoice {0}<td><a href=/{0}>Open</a><td><button>Pay</button>"
_ELEMENTS_PER_ROW = 6


def reply_timings(repeats: int) -> Iterator[Figure]:
    served: list[tuple[float, float]] = []  # milliseconds to the first word and to the last

    def reply(handler: Handler) -> None:
        arrived, written = time.monotonic(), []
        handler.start_stream()
        time.sleep(0.3 + 0.11 * len(served))
        for word in f"{handler.body} Is there more to add up?".split():
            time.sleep(0.08)
            handler.chunk(f"{word} ")
            written.append((time.monotonic() - arrived) * 1000)
        handler.chunk("")
        served.append((written[0], written[-1]))

    with tempfile.TemporaryDirectory() as folder, Server() as site, closing(Pool(1)) as pool:
        site.routes["/reply"] = reply
        bench = Bench(Path(folder), site, pool)
        runs = [bench.run("chat: {rounds: 1}", chat(reply=_STREAMED)) for _ in range(repeats)]
    reported = [(one.first_text_ms, one.complete_ms) for run in runs for one in run.steps[0].rounds]
    for position, name in enumerate(("first_text_ms", "complete_ms")):
        errors = [abs(ours[position] - theirs[position]) for ours, theirs in zip(reported, served, strict=True)]
        yield Figure(f"{name}, off the server's own", round(median(errors)), "ms", 100, f"at worst {max(errors):.0f}")


def snapshot_growth(repeats: int) -> Iterator[Figure]:
    with Server() as site, closing(Browser()) as browser:
        (small, _), (large, size) = (_snapshot(browser, site, elements, repeats) for elements in (3_000, 30_000))
    detail = f"{small * 1000:.0f} ms for 3,000 elements, {large * 1000:.0f} ms for 30,000"
    yield Figure("A snapshot of ten times the page", large / small, "times", 10, detail)
    yield Figure("The large one, as the model reads it", size / 1000, "KB", 40)


def _snapshot(browser: Browser, site: Server, elements: int, repeats: int) -> tuple[float, int]:
    site.routes["/"] = page(f"<table>{''.join(map(_ROW.format, range(elements // _ELEMENTS_PER_ROW)))}</table>")
    with (
        tempfile.TemporaryDirectory() as downloads,
        closing(Tab(browser, Site(url=site.url), Scrubber(), Path(downloads))) as tab,
    ):
        tab.navigate(site.url)
        while not (tab.look().settled and tab.latest.controls):
            tab.wait(0.1)
        times = []
        for _ in range(repeats):
            started = time.monotonic()
            tab.look()
            times.append(time.monotonic() - started)
        return median(times), len(view.render(tab.latest).encode())
