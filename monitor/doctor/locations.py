"""Probes of the other locations: that Temporal answers, and a worker with our key at each."""

import time
from collections.abc import Iterator
from contextlib import closing

from monitor.config.errors import SecretUnavailable
from monitor.config.project import Project
from monitor.config.references import resolve_temporal
from monitor.doctor.outcome import ProbeResult
from monitor.domain.display import took
from monitor.domain.verdict import StepFailed


def locations(project: Project) -> Iterator[ProbeResult]:
    if not (names := sorted({name for flow in project.flows.values() for name in flow.remote_locations})):
        return
    try:
        settings = resolve_temporal(project.settings, project.root)
    except SecretUnavailable as error:
        yield ProbeResult("FAIL", "locations", str(error))
        return

    from monitor.runner.remote.dispatcher import Dispatcher

    with closing(Dispatcher()) as dispatcher:
        for name in names:
            began = time.monotonic()
            try:
                worker = dispatcher.greet(settings, name)
            except StepFailed as error:
                yield ProbeResult("FAIL", f"location {name}", str(error))
            else:
                waited = took(round((time.monotonic() - began) * 1000))
                about = f"synthmon {worker.version}, {worker.busy} of {worker.slots} browsers busy"
                yield ProbeResult("ok", f"location {name}", f"a worker on {worker.host} answered in {waited} ({about})")
