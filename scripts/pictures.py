"""Renews the manual's pictures, from real runs on the demo site among a made-up history of sample checks."""

import base64
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Thread

from selenium.webdriver import Remote

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.browser.launch import Browser
from monitor.cli.demo import FLOW, FLOW_PATH, SCENES, NoticeCollector, write_project
from monitor.config.live_project import LiveProject
from monitor.config.project import Check
from monitor.domain.result import Result, StepResult, new_run_id
from monitor.domain.verdict import Cause, Verdict
from monitor.runner.runner import Runner
from monitor.store import signals
from monitor.store.database import transaction
from monitor.store.evidence import REPORT
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.app import dashboard
from monitor.web.demo_site import DemoSite
from monitor.web.server import Access, listen, server_for, url_of

IMAGES = Path(__file__).parent.parent / "docs/images"
EVERY, DAYS = timedelta(minutes=15), 90
SCHEDULE = "schedule: every 15m\n"
FLOWS = {
    "login": "description: Customers can sign in\nsteps: [login]",
    "billing": "description: Invoices can be opened\nsteps: [login, click: Billing]",
    "models": "description: Each model answers\nfor_each: {model: [fast, smart]}\nsteps: [login, chat]",
}
STATUS_PAGE = "status_page: {title: Lumen, services: {Assistant: [chat], Billing: [billing], Signing in: [login]}}\n"


def sample_runs(check: Check, site: str, now: datetime) -> Iterator[Result]:
    """Yields mostly passes, with a few short outages, and a last step that has been slower for five days."""
    chance, count = random.Random(check.name), timedelta(days=DAYS) // EVERY
    outages = {start + later for start in chance.sample(range(10, count), 4) for later in range(3)}
    offset = timedelta(seconds=chance.randint(60, 600))
    for age in range(count, -1, -1):
        started_at, cause = now - offset - age * EVERY, Cause.SERVER_ERROR if age in outages else None
        if not cause and chance.random() < 0.03:
            cause = Cause.FLAKY
        steps = [
            StepResult(name=step.name, verdict=Verdict.HEALTHY, duration_ms=round(chance.gauss(1400, 90)))
            for step in check.flow.steps
        ]
        steps[-1].duration_ms += 900 * (age * EVERY < timedelta(days=5))
        yield Result(
            run_id=new_run_id(started_at),
            flow=check.flow.name,
            profile=check.profile.name,
            vars=check.vars,
            site=site,
            verdict=cause.verdict if cause else Verdict.HEALTHY,
            cause=cause,
            health_description="The site answered 500." if age in outages else "Every step passed.",
            started_at=started_at,
            duration_ms=sum(step.duration_ms for step in steps),
            evidence_dir=None,
            steps=steps,
        )


def make_record(root: Path) -> tuple[LiveProject, Result]:
    """Writes a project and its history, and returns it with the run that caught the demo's outage."""
    with DemoSite() as site:
        home = Home(write_project(root, site).home)
        (root / FLOW_PATH).write_text(f"description: Customers can sign in and chat\n{SCHEDULE}{FLOW}")
        for name, text in FLOWS.items():
            (root / f"flows/{name}.yaml").write_text(f"profile: lumen\n{SCHEDULE}{text}")
        with (root / "synthmon.yaml").open("a") as settings:
            settings.write(STATUS_PAGE)
        home.create()
        live = LiveProject(root, home.path)
        with History(home.database) as history, transaction(history.db):
            for check in live.checks:
                for result in sample_runs(check, site.url, datetime.now(UTC)):
                    history.add(result)
        with Runner(live.project) as runner:
            for scene in SCENES:
                site.set_state(scene.state)
                result = runner.run(live.project.checks(["chat"])[0])
                if mismatch := scene.mismatch_in(result):
                    sys.exit(f"The demo {mismatch}")
    Watcher(home, ProjectFiles(root), NoticeCollector()).drain()
    return live, result


def take(driver: Remote, name: str, url: str, width: int, last: str) -> None:
    """Saves a page from its top down to the end of the element `last`."""
    screen = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
    driver.get(url)
    bottom = driver.execute_script("return document.querySelector(arguments[0]).getBoundingClientRect().bottom", last)
    clip = {"x": 0, "y": 0, "width": width, "height": round(bottom) + 18, "scale": 1}
    picture = driver.execute_cdp_cmd("Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True})
    (IMAGES / name).write_bytes(base64.b64decode(picture["data"]))
    print(f"docs/images/{name}")


def main(root: Path) -> None:
    live, outage = make_record(root)
    home, public = Home(live.project.home), root / "public"
    command = [sys.executable, "-m", "monitor", "status-page", "--project", str(root), "--out", str(public)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"SYNTHMON_HOME": str(home.path)})
    listener, browser = listen("127.0.0.1", 0, beyond_loopback=False), Browser()
    Thread(target=server_for(dashboard(live, Access())).run, args=[[listener]], daemon=True).start()
    try:
        with History(home.database) as history:
            latest = [result for check in live.checks for result in history.newest(check.name, 1)]
        signals.save_upcoming(home, {result.check: result.started_at + EVERY for result in latest})
        for process in ("daemon", "watcher"):
            signals.beat(home, process)
        take(browser._driver, "overview.png", url_of(listener), 1280, "#checks")
        take(browser._driver, "trends.png", f"{url_of(listener)}/check?name=billing/lumen&range=30d", 1280, "#trends")
        take(browser._driver, "report.png", (home.run_dir(outage.run_id) / REPORT).as_uri(), 1280, "#comparison")
        take(browser._driver, "status.png", (public / "index.html").as_uri(), 900, "#services")
    finally:
        browser.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
