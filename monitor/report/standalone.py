"""`report.html`: one file, with its pictures inside it."""

import base64
import logging
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.report.rendering import POLICY, encoded, environment
from monitor.report.story import Picture, RunReport, last_pass_before, story_of
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.files import write_atomically
from monitor.store.home import Home
from monitor.store.run_files import REPORT
from monitor.store.store import Store

if TYPE_CHECKING:
    from jinja2 import Template

log = logging.getLogger(__name__)

_PICTURE_BYTES = 8_000_000  # in all, so that a long flow's report still opens on a phone
_SPARE_BYTES = 20_000_000  # left on the disk for the outbox and the history, which are written next


def report_of(story: RunReport) -> bytes:
    sources: dict[Picture, str] = {}
    room = _PICTURE_BYTES
    for picture in story.pictures:
        if (size := picture.path.stat().st_size) <= room:
            room -= size
            sources[picture] = f"data:image/png;base64,{base64.b64encode(picture.path.read_bytes()).decode()}"
    return encoded(
        _template().render(story=story, sources=sources, policy=POLICY.format(images="data:", forms="'none'"))
    )


def write_report(home: Home, result: Result, last_pass: Result | None) -> Path:
    folder = home.run_dir(result.run_id)
    folder.mkdir(mode=0o700, exist_ok=True)
    write_atomically(folder / REPORT, report_of(story_of(home, result, last_pass)))
    return folder / REPORT


def report_if_notable(store: Store, result: Result) -> None:
    """For the middle of a commit, so it never raises."""
    if result.verdict == Verdict.HEALTHY and not result.healed:
        return
    about = {"check": result.check, "run_id": result.run_id}
    try:
        if shutil.disk_usage(store.home.runs).free < _SPARE_BYTES:
            log.warning("%s gets no report: the disk is nearly full", result.check, extra=about)
            return
        last_pass = None
        with suppress(*STORAGE_ERRORS):  # the commit will say what is wrong
            last_pass = store.with_history(lambda history: last_pass_before(history, result))
        write_report(store.home, result, last_pass)
    except Exception:  # even a bug here must not cost the alert
        log.exception("%s gets no report: it could not be written", result.check, extra=about)


@cache
def _template() -> "Template":
    return environment().get_template("report.html")
