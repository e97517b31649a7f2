from monitor.domain.result import PageLoad, StepResult
from tests.store.results import commit, passed
from tests.web.test_api import samples

FORM = PageLoad(address="/<b>login</b>", ttfb_ms=40, lcp_ms=1900, cls=0.0, bytes=2_500_000)
HOME = PageLoad(address="/home", ttfb_ms=250)


def result_with_loads():
    steps = [("login", [FORM, HOME]), ("expect", []), ("goto", [HOME])]
    return passed(0, steps=[StepResult(name=name, verdict="healthy", page_loads=loads) for name, loads in steps])


def test_metrics_have_each_steps_worst_load_and_nothing_that_was_not_measured(home, client):
    commit(home, result_with_loads(), alert=False)

    def by_step(name):
        return {(labels["position"], labels["step"]): value for labels, value in samples(client, name)}

    assert by_step("page_ttfb_seconds") == {("1", "login"): 0.25, ("3", "goto"): 0.25}
    assert by_step("page_lcp_seconds") == {("1", "login"): 1.9}
    assert by_step("page_cls") == {("1", "login"): 0}
    assert by_step("page_bytes") == {("1", "login"): 2_500_000}
    assert "/home" not in client.get("/metrics").text


def test_a_report_lists_each_load(home, client):
    commit(home, result := result_with_loads(), alert=False)
    section = client.get(f"/runs/{result.run_id}").text.partition('id="page-loads"')[2].partition("</section>")[0]
    assert all(text in section for text in ("/&lt;b&gt;login", "1,900 ms", "0.000", "2.5 MB"))
    assert section.count("<dd>–</dd>") == 6
