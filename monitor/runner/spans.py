"""Sends a traced run's spans to an OTLP collector. Trouble with that is logged, and changes no verdict."""

import logging
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from monitor.config.errors import SecretUnavailable
from monitor.config.references import resolve_settings
from monitor.config.settings import NO_OTLP_EXTRA, Otlp
from monitor.domain.result import Result, StepResult, span_id
from monitor.runner.run import Run

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

log = logging.getLogger(__name__)

_TIMEOUT = 3  # seconds for the collector, retries included
_PATH = "/v1/traces"


class SpanExport:
    def __init__(self) -> None:
        self._collector: Otlp | None = None
        self._processor: SpanProcessor | None = None
        self._lock = threading.Lock()

    def add(self, run: Run, result: Result) -> None:
        """Queues a run's spans, and does not wait for the collector."""
        try:
            collector = resolve_settings(run.project.settings, run.project.root, "otlp").otlp
            if collector.endpoint:
                with self._lock:
                    processor = self._processor_for(collector)
                    for span in _spans(run, result):
                        processor.on_end(span)
        except (SecretUnavailable, ImportError) as error:
            why = NO_OTLP_EXTRA if isinstance(error, ImportError) else error
            log.error("the spans of %s were not sent: %s", result.check, why, extra={"check": result.check})

    def close(self) -> None:
        if self._processor:
            self._processor.shutdown()

    def _processor_for(self, collector: Otlp) -> "SpanProcessor":
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        if not self._processor or collector != self._collector:
            self.close()
            url = str(collector.endpoint).rstrip("/").removesuffix(_PATH) + _PATH
            exporter = OTLPSpanExporter(url, headers=collector.headers or None, timeout=_TIMEOUT)
            self._collector, self._processor = collector, BatchSpanProcessor(exporter)
        return self._processor


def _spans(run: Run, result: Result) -> Iterator["ReadableSpan"]:
    """Yields one for the run, and under it one for each step of each attempt. The site's own hang under those."""
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

    trace_id, resource = str(result.trace_id), Resource.create({"service.name": "synthmon"})

    def context(*place: str | int) -> SpanContext:
        return SpanContext(int(trace_id, 16), int(span_id(trace_id, *place), 16), False, TraceFlags(TraceFlags.SAMPLED))

    def span(name: str, of: Result | StepResult, began: datetime, why: str | None, *place: str | int) -> ReadableSpan:
        facts = {"check": result.check, "run_id": result.run_id, "verdict": of.verdict, "cause": of.cause}
        facts |= dict(zip(("location", "attempt"), map(str, place), strict=False))
        return ReadableSpan(
            name=name,
            context=context(*place),
            parent=context() if place else None,
            resource=resource,
            kind=SpanKind.CLIENT if place else SpanKind.INTERNAL,
            attributes={f"synthmon.{key}": str(value) for key, value in facts.items() if value},
            status=Status(StatusCode.OK) if of.verdict.ok else Status(StatusCode.ERROR, why),
            start_time=_nanoseconds(began),
            end_time=_nanoseconds(began + timedelta(milliseconds=of.duration_ms)),
        )

    yield span(result.check, result, run.started_at, result.health_description)
    for location in run.locations:
        for attempt, outcome in enumerate(location.attempts, start=1):
            for number, step in enumerate(outcome.steps, start=1):
                if step.started_at:
                    yield span(step.name, step, step.started_at, step.description, location.name, attempt, number)


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
