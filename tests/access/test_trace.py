import re

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from monitor.config.project import load_project
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from tests.support.bench import outcome
from tests.support.pages import page


def run_and_close(bench, steps):
    bench.write(steps)
    project = load_project(bench.root)
    with Runner(project, pool=Pool(1)) as runner:
        return runner.run(project.checks()[0])


def test_the_sites_spans_hang_under_the_step_that_caused_them(bench, site, elsewhere):
    site.routes |= {"/": page("Hello"), "/it": 500}
    bench.profile["trace"] = True
    bench.settings["otlp"] = {"endpoint": elsewhere.url, "headers": {"X-Team": "a"}}
    result = run_and_close(bench, "- expect: Hello\n- request: /it\n- request: /never")
    [hit] = elsewhere.hits
    [resource] = ExportTraceServiceRequest.FromString(hit.data).resource_spans
    run, *steps = resource.scope_spans[0].spans
    assert (hit.path, hit.headers["X-Team"], run.name, run.trace_id.hex()) == (
        "/v1/traces",
        "a",
        "check/site",
        result.trace_id,
    )
    assert [(one.name, one.parent_span_id, one.status.code) for one in steps] == [
        ("expect: Hello", run.span_id, 1),
        ("request: /it", run.span_id, 2),
    ]
    parents = [hit.headers["traceparent"] for hit in site.hits if hit.path in ("/", "/it")]
    assert parents == [f"00-{result.trace_id}-{one.span_id.hex()}-01" for one in steps]
    assert result.trace_id in (bench.root / result.evidence_dir / "report.html").read_text()


def test_a_collector_that_is_away_changes_nothing(bench, site, elsewhere):
    site.routes["/it"] = 200
    elsewhere.stop()
    bench.settings["otlp"] = {"endpoint": elsewhere.url}
    assert bench.run("request: /it").trace_id is None and "traceparent" not in site.hits[0].headers
    bench.profile["trace"] = True
    result = run_and_close(bench, "request: /it")
    assert outcome(result) == "healthy" and re.fullmatch("[0-9a-f]{32}", result.trace_id)
