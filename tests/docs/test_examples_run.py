"""The examples of API checks pass against a site that behaves as they suppose."""

import json
import re

import pytest
import yaml

from tests.docs.samples import ROOT, blocks_of, each, opening_of
from tests.docs.shop import add_tickets
from tests.support.authority import Authority
from tests.support.bench import USERNAME, outcome
from tests.support.pages import chat, with_login
from tests.support.server import Server


@pytest.fixture
def shop(bench):
    def complete(request):
        total = sum(map(int, re.findall(r"\d{3}", json.loads(request.body)["messages"][-1]["content"])))
        request.answer_json(200, {"choices": [{"message": {"content": str(total)}}]})

    authority = Authority(bench.root)
    with Server("localhost", authority.serving()) as site:
        bench.profile |= {"url": site.url, "ca": authority.path.name}
        with_login(site, inside=chat(extra="<a href=/logout>Sign out</a>"))
        add_tickets(site)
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


# test_tasks.py runs the opening. Of the assistant's page, only the last example is about an API.
_BLOCKS = [*blocks_of("api"), *blocks_of("check-an-api"), blocks_of("monitor-an-assistant")[-1]]


@each([sample for sample in _BLOCKS if sample.language == "yaml" and sample not in opening_of("check-an-api")])
@pytest.mark.slow
def test_an_example_in_the_manual_passes(bench, shop, sample):
    assert run(bench, sample.text).verdict.ok


def test_the_example_flow_passes(bench, shop):
    result = run(bench, (ROOT / "flows/api.yaml").read_text())
    assert outcome(result) in ("healthy", "slow") and len(result.steps) == 3
