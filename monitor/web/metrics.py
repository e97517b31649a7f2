"""Writes the Prometheus metrics. They are read from the history at each scrape, so a restart resets nothing."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitor.domain.result import Result, first_text_ms, words_per_second
from monitor.domain.verdict import Verdict
from monitor.store.alert_tables import failed_deliveries
from monitor.store.store import backlog
from monitor.web.status import CheckStatus
from monitor.web.views import View

_LABELS = ("flow", "profile", "vars")


class Metrics(Collector):
    def __init__(self, view: View) -> None:
        self._view, self._history, self._status = view, view.history, view.status

    def collect(self) -> Iterator[Metric]:
        # A disabled check's last verdict would otherwise fire an alert for ever.
        checks = [check for check in self._status.checks if check.enabled and check.run_id]
        results = [(check, self._history.newest(check.check, 1)[0]) for check in checks]
        yield from _latest(results)
        yield from _page_loads(results)
        yield from _locations(checks)
        yield from self._counters()
        yield from self._objectives()
        yield from _monitor(self._view)

    def _counters(self) -> Iterator[Metric]:
        runs = CounterMetricFamily("synthmon_runs", "Runs, by verdict.", labels=[*_LABELS, "verdict"])
        heals = CounterMetricFamily("synthmon_heals", "Runs that passed by healing.", labels=_LABELS)
        tokens = CounterMetricFamily("synthmon_tokens", "Model tokens, input and output.", labels=_LABELS)
        for check in self._status.checks:
            labels, totals = _labels(check), self._history.totals(check.check)
            for verdict in Verdict:
                if verdict != Verdict.SKIPPED:  # the rest start at 0, so that increase() sees a first failure
                    runs.add_metric([*labels, verdict.value], sum(row.runs for row in totals if row.verdict == verdict))
            heals.add_metric(labels, sum(row.heals for row in totals))
            tokens.add_metric(labels, sum(row.tokens for row in totals))
        yield from (runs, heals, tokens)

    def _objectives(self) -> Iterator[Metric]:
        gauges = {
            "slo": _gauge("slo_ratio", "The flow's `slo`.", *_LABELS),
            "uptime": _gauge("month_uptime_ratio", "The share of this month's observed time that was up.", *_LABELS),
            "blocked_seconds": _gauge("month_blocked_seconds", "This month's time that was blocked.", *_LABELS),
            "unobserved_seconds": _gauge("month_unobserved_seconds", "This month's time with no verdict.", *_LABELS),
            "budget_left": _gauge(
                "error_budget_left_ratio", "The share of the month's error budget that is left.", *_LABELS
            ),
            "budget_left_seconds": _gauge(
                "error_budget_left_seconds", "The down time that the month's error budget still allows.", *_LABELS
            ),
        }
        for check in self._status.checks:
            month = self._view.this_month(check)
            for field, gauge in gauges.items() if month else ():
                if (value := getattr(month, field)) is not None:
                    gauge.add_metric(_labels(check), value)
        yield from gauges.values()


def _latest(results: list[tuple[CheckStatus, Result]]) -> Iterator[Metric]:
    up = _gauge("up", "1 if the last run was healthy or degraded, else 0.", *_LABELS)
    started = _gauge("last_run_timestamp_seconds", "When the last run started.", *_LABELS)
    took = _gauge("run_duration_seconds", "How long the last run took.", *_LABELS)
    steps = _gauge("step_duration_seconds", "How long each step of the last run took.", *_LABELS, "step", "position")
    first_text = _gauge("first_text_seconds", "The last run's longest wait for a reply to begin.", *_LABELS)
    speed = _gauge("words_per_second", "How quickly the last run's slowest reply was written.", *_LABELS)
    for check, result in results:
        labels = _labels(check)
        up.add_metric(labels, int(check.health == "OK"))  # not so for a check that a mistake keeps from running
        started.add_metric(labels, result.started_at.timestamp())
        took.add_metric(labels, result.duration_ms / 1000)
        for position, step in enumerate(result.steps, start=1):
            if step.verdict != Verdict.SKIPPED:
                steps.add_metric([*labels, step.name, str(position)], step.duration_ms / 1000)
        if (wait := first_text_ms(result.steps)) is not None:
            first_text.add_metric(labels, wait / 1000)
        if slowest := words_per_second(result.steps):
            speed.add_metric(labels, slowest)
    yield from (up, started, took, steps, first_text, speed)


def _page_loads(results: list[tuple[CheckStatus, Result]]) -> Iterator[Metric]:
    """Gives each step's worst load. An address is no label, since a site can have any number of them."""
    labelled = (*_LABELS, "step", "position")
    figures = (
        ("ttfb_ms", 1000, _gauge("page_ttfb_seconds", "The time to the first byte of the step's page.", *labelled)),
        (
            "lcp_ms",
            1000,
            _gauge("page_lcp_seconds", "The time to the largest contentful paint of the step's page.", *labelled),
        ),
        ("cls", 1, _gauge("page_cls", "The cumulative layout shift of the step's page.", *labelled)),
        ("bytes", 1, _gauge("page_bytes", "The bytes that the step's page and its requests transferred.", *labelled)),
    )
    for check, result in results:
        for position, step in enumerate(result.steps, start=1):
            for field, per_unit, gauge in figures if step.page_loads else ():
                if values := [value for load in step.page_loads if (value := getattr(load, field)) is not None]:
                    gauge.add_metric([*_labels(check), step.name, str(position)], max(values) / per_unit)
    yield from (gauge for *_, gauge in figures if gauge.samples)


def _locations(checks: list[CheckStatus]) -> Iterator[Metric]:
    labelled = (*_LABELS, "location")
    up = _gauge("location_up", "1 if the last run passed from this location, 0 if it failed or was blocked.", *labelled)
    verdict = _gauge(
        "location_verdict", "1 for the verdict that the last run had from this location.", *labelled, "verdict"
    )
    took = _gauge("location_duration_seconds", "How long the last run's steps took at this location.", *labelled)
    first_text = _gauge(
        "location_first_text_seconds", "The last run's longest wait for a reply to begin, at this location.", *labelled
    )
    for check in checks:
        for location in check.locations:
            labels = [*_labels(check), location.name]
            verdict.add_metric([*labels, location.verdict.value], 1)
            if location.verdict not in (Verdict.INCONCLUSIVE, Verdict.SKIPPED):  # which say nothing of the site
                up.add_metric(labels, int(location.verdict.ok))
                took.add_metric(labels, location.duration_ms / 1000)
            if location.first_text_ms is not None:
                first_text.add_metric(labels, location.first_text_ms / 1000)
    yield from (gauge for gauge in (up, verdict, took, first_text) if gauge.samples)


def _monitor(view: View) -> Iterator[Metric]:
    status, (_, oldest) = view.status, backlog(view.home)
    outbox_age = max(view.now.timestamp() - oldest, 0) if oldest else 0
    incidents = _gauge("incident_open", "1 while the check has an open incident.", *_LABELS)
    for check in status.checks:
        incidents.add_metric(_labels(check), int(check.incident is not None))
    alive = _gauge("process_alive", "1 while the process is running.", "process")
    alive.add_metric(["daemon"], int(status.daemon.alive))
    alive.add_metric(["watcher"], int(status.watcher.alive))
    yield from (incidents, alive)
    yield GaugeMetricFamily("synthmon_outbox_results", "Results waiting for the watcher.", status.outbox)
    yield GaugeMetricFamily(
        "synthmon_outbox_age_seconds", "How long the oldest result has waited for the watcher.", outbox_age
    )
    yield GaugeMetricFamily("synthmon_config_problems", "Mistakes in the project's files.", len(status.problems))
    meaning = "Failed tries to send an alert or to upload its evidence."
    yield CounterMetricFamily("synthmon_failed_deliveries", meaning, failed_deliveries(view.home))


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"synthmon_{name}", meaning, labels=labels)


def _labels(check: CheckStatus) -> list[str]:
    return [check.flow, check.profile, ",".join(f"{name}={value}" for name, value in sorted(check.vars.items()))]
