from monitor.web.demo_site import DemoSite
from tests.docs.samples import ROOT
from tests.support.assistant import rules_of
from tests.support.bench import outcome


def test_the_example_flow_proves_each_feature_on_the_demo_site(bench):
    with DemoSite() as site:
        bench.profile = {"url": site.url, "username": site.username, "password": site.password}
        bench.write("login")
        flow = (ROOT / "flows/assistant.yaml").read_text().replace("profile: example", "profile: site")
        (bench.root / "flows/check.yaml").write_text(flow)
        [result] = bench.run_as_written()
    assert outcome(result) in ("healthy", "slow") and result.steps[-1].proof == "proved"
    assert {"links_alive", "file_read", "code_remembered", "conversation_kept"} <= rules_of(result)
