import pytest

from monitor.web.demo_site import DemoSite
from tests.docs.samples import ROOT
from tests.support.assistant import rules_of
from tests.support.bench import outcome


@pytest.fixture
def demo(bench):
    with DemoSite() as site:
        bench.profile = {"url": site.url, "username": site.username, "password": site.password}
        yield site


def run(bench, name):
    bench.write("login")
    flow = (ROOT / f"flows/{name}.yaml").read_text().replace("profile: example", "profile: site")
    (bench.root / "flows/check.yaml").write_text(flow)
    [result] = bench.run_as_written()
    return result


def test_the_assistants_example_proves_each_feature(bench, demo):
    result = run(bench, "assistant")
    assert outcome(result) in ("healthy", "slow") and result.steps[-1].proof == "proved"
    assert {"links_alive", "file_read", "code_remembered", "conversation_kept"} <= rules_of(result)


def test_the_example_of_naming_passes_and_catches_an_outage(bench, demo):
    assert outcome(run(bench, "naming")) == "healthy"
    demo.set_state("outage")
    assert outcome(run(bench, "naming")) == "server_error"
