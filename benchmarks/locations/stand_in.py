"""A location's worker whose browsers are stood in for: each attempt passes at once, as a replayed one would."""

import argparse
import asyncio
import threading
from contextlib import nullcontext
from pathlib import Path

from monitor.cli.common import stop_on_signal
from monitor.config.project import load_settings_alone
from monitor.domain.logs import configure_logging
from monitor.domain.result import Outcome, Result
from monitor.runner.job import Job, OnStep
from monitor.runner.remote.worker import LocationWorker


class AtOnce:
    """It answers with the steps of a real run, and with the script that it was given."""

    def __init__(self, sample: Path) -> None:
        self.closed, self.slot, self.close = threading.Event(), nullcontext, lambda: None
        self._steps = Result.model_validate_json(sample.read_bytes()).steps

    def attempt(self, job: Job, on_step: OnStep) -> Outcome:
        return Outcome(self._steps, learned=list(job.scripts.approved.values()), browser_sound=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--location")
    parser.add_argument("--project", type=Path)
    options, stop = parser.parse_args(), stop_on_signal()
    configure_logging()
    settings, _ = load_settings_alone(options.project)
    asyncio.run(LocationWorker(options.location, settings, AtOnce(options.sample), options.project).serve(stop))


if __name__ == "__main__":
    main()
