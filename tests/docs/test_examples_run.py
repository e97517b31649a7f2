"""The examples of API checks pass against a site that behaves as they suppose."""

import json
import re
from urllib.parse import parse_qs

import pytest
import yaml

from tests.docs.samples import ROOT, blocks_of, each, opening_of
from tests.docs.shop import add_tickets
from tests.flows.test_branches import in_turn
from tests.support.authority import Authority
from tests.support.bench import USERNAME, outcome
from tests.support.endpoints import serve
from tests.support.pages import SIGNED_IN, chat, page, with_login
from tests.support.server import Server


@pytest.fixture
def shop(bench):
    def complete(request):
        total = sum(map(int, re.findall(r"\d{3}", json.loads(request.body)["messages"][-1]["content"])))
        request.answer_json(200, {"choices": [{"message": {"content": str(total)}}]})

    authority = Authority(bench.root)
    with Server("localhost", authority.serving()) as site:
        bench.profile |= {"url": site.url, "ca": authority.path.name, "secrets": {"key": "sk-0123456789"}}
        with_login(site, inside=chat(extra="<a href=/logout>Sign out</a>"))
        add_tickets(site)
        site.routes["/token"] = lambda request: request.answer_json(
            200, {"access_token": "t0ken"}, {"Location": "/health"}
        )
        site.routes["/api/me"] = lambda request: request.answer_json(200, {"email": USERNAME})
        site.routes |= {"/health": 200, "/v1/chat/completions": complete}
        serve(site, "/ask", lambda text: {"answer": {"text": text}})
        yield


def run(bench, text):
    bench.write("login")
    whole = text if isinstance(yaml.safe_load(text), dict) else f"profile: site\nsteps:\n{text}"
    (bench.root / "flows/check.yaml").write_text(re.sub(r"(?m)^profile: .*", "profile: site", whole))
    [result] = bench.run_as_written()
    return result


# test_verdicts_pages.py runs the openings. Of the assistant's page, only the examples with `api` fit this site.
_BLOCKS = [*blocks_of("check-an-api"), *(block for block in blocks_of("monitor-an-assistant") if "api:" in block.text)]


@each([sample for sample in _BLOCKS if sample.language == "yaml" and sample not in opening_of("check-an-api")])
@pytest.mark.slow
def test_an_example_in_the_manual_passes(bench, shop, sample):
    assert run(bench, sample.text).verdict.ok


def test_the_example_flow_passes(bench, shop):
    result = run(bench, (ROOT / "flows/api.yaml").read_text())
    assert outcome(result) in ("healthy", "slow") and len(result.steps) == 3


def test_the_example_of_branches_and_values_passes(bench, site):
    def start(request):
        title = parse_qs(request.body)["title"][0]
        ready = f"<h1>{title} is ready</h1><p>Invoice 1<p>Invoice 2<p>Total: 1,234.50 EUR<p>Made 2 seconds ago"
        site.routes["/exports/e7"] = in_turn(page("<h1>Working on it</h1>"), page(ready))
        request.answer(303, headers={"Location": "/exports/e7"})

    with_login(site, inside=f"{SIGNED_IN} <a href=/new>Download all</a>")
    boxes = "<label>Title <input name=title></label>"
    boxes += "<label><input type=checkbox name=mail checked> Email me when it is ready</label>"
    site.routes |= {
        "/new": page(f"<form method=post action=/exports>{boxes}<button>Start</button></form>"),
        "/exports": start,
    }
    result = run(bench, (ROOT / "flows/export.yaml").read_text())
    assert outcome(result) in ("healthy", "slow") and result.steps[1].verdict == "skipped"
    assert "mail" not in site.posted("/exports")[0] and (site.hits[-1].method, site.hits[-1].path) == (
        "DELETE",
        "/exports/e7",
    )
