"""The examples of API checks pass against a site that behaves as they suppose."""

import json
import re

import pytest
import yaml

from tests.docs.samples import ROOT, SAMPLES, each
from tests.support.authority import Authority
from tests.support.bench import USERNAME, outcome
from tests.support.pages import chat, with_login
from tests.support.server import Server


@pytest.fixture
def shop(bench):
    made = {"id": 7, "state": "open"}

    def tickets(request):
        made.update(json.loads(request.body or "{}"))
        request.answer_json(201 if request.body else 200, {"ticket": made, "tickets": [made]})

    def complete(request):
        total = sum(map(int, re.findall(r"\d{3}", json.loads(request.body)["messages"][-1]["content"])))
        request.answer_json(200, {"choices": [{"message": {"content": str(total)}}]})

    authority = Authority(bench.root)
    with Server("localhost", authority.serving()) as site:
        bench.profile |= {"url": site.url, "ca": authority.path.name}
        with_login(site, inside=chat(extra="<a href=/logout>Sign out</a>"))
        site.routes |= dict.fromkeys(("/tickets", "/tickets/7", "/api/tickets", "/api/tickets/7"), tickets)
        site.routes["/token"] = lambda request: request.answer_json(
            200, {"access_token": "t0ken"}, {"Location": "/health"}
        )
        site.routes["/api/me"] = lambda request: request.answer_json(200, {"email": USERNAME})
        site.routes |= {"/health": 200, "/v1/chat/completions": complete}
        yield


def run(bench, text):
    bench.write("login")
    whole = text if isinstance(yaml.safe_load(text), dict) else f"profile: site\nsteps:\n{text}"
    (bench.root / "flows/check.yaml").write_text(re.sub(r"(?m)^profile: .*", "profile: site", whole))
    [result] = bench.run_as_written()
    return result


@each([sample for sample in SAMPLES if sample.language == "yaml" and sample.place.startswith("docs/api.md")])
@pytest.mark.slow
def test_an_example_in_the_manual_passes(bench, shop, sample):
    assert run(bench, sample.text).verdict.ok


def test_the_example_flow_passes(bench, shop):
    result = run(bench, (ROOT / "flows/api.yaml").read_text())
    assert outcome(result) in ("healthy", "slow") and len(result.steps) == 3
