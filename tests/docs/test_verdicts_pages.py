"""The pages on kinds of check, failures, heals, the model and previews open with examples that work."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.docs.samples import blocks_of, opening_of
from tests.docs.shop import add_tickets
from tests.support.model_server import OK, ScriptedModel, call


@pytest.mark.slow
def test_monitor_an_assistant(reader):
    *steps, output = opening_of("monitor-an-assistant")
    for sample in steps:
        reader.follow(sample)
    reader.follow(replace(output, text=re.sub(r"(?m)^ +[<>] .*\n", "", output.text)))  # the numbers are random
    assert re.search(r"> What is \d+ plus \d+\? Please answer in digits\.", reader.seen)


def test_check_an_api(reader, site):
    add_tickets(site)
    reader.instead["https://api.acme.example"] = site.url
    reader.open("check-an-api")
    assert [hit.method for hit in site.hits] == ["POST", "GET", "DELETE"]
    assert {hit.headers["Authorization"] for hit in site.hits} == {"Bearer its token"}


def test_watch_jobs_and_services(reader):
    reader.open("watch-jobs-and-services")
    reader.synthmon("ping", "backup", "--exit-status", "1")
    assert "job_failed" in reader.synthmon("run", "backup", exit_code=1)


@pytest.mark.slow
def test_when_a_check_fails(reader, demo):
    demo.set_state("outage")
    reader.settings["retries"] = 0
    [run_id] = re.findall(r"Evidence: \S+-(\w+)", reader.synthmon("run", "chat", exit_code=1))
    reader.instead["77140f"] = run_id
    reader.open("when-a-check-fails")
    assert run_id in reader.synthmon("history", "--failed")


@pytest.mark.slow
def test_review_a_heal(reader, demo):
    reader.synthmon("run", "billing")
    demo.set_state("renamed")
    reader.synthmon("run", "billing")
    heal_id = reader.synthmon("heals").split()[0]
    reader.instead["9cffc9"] = heal_id[-6:]
    for sample in opening_of("review-a-heal"):
        reader.follow(replace(sample, text=sample.text.replace("20270102T143110Z-9cffc9", heal_id)))
    assert "+    name: Payments" in reader.seen

    reader.follow(next(block for block in blocks_of("review-a-heal") if "heals pull" in block.text))
    assert 'role: link, name: "Payments"' in Path("learned/billing.yaml").read_text(encoding="utf-8")
    assert "warning" not in reader.synthmon("validate")


@pytest.mark.slow
def test_use_a_model(reader):
    with ScriptedModel() as model:
        model.answers = [call("click", on='link "Billing"'), OK]
        reader.settings["model"] = {"base_url": f"{model.url}/v1"}
        reader.open("use-a-model")
        asked_at_first = len(model.hits)
        reader.synthmon("run", "invoices")
    assert reader.seen.count("HEALTHY invoices/acme") == 2
    assert len(model.hits) == asked_at_first + 1  # the `do` is replayed, and only the `judge` is asked again
    assert {hit.headers["Authorization"] for hit in model.hits} == {"Bearer your key"}


def test_gate_a_pull_request(reader, demo, tmp_path):
    reader.instead = {"https://pr-*.preview.acme.example": demo.url, "https://pr-42.preview.acme.example": demo.url}
    reader.instead |= {"https://acme.example": "http://127.0.0.1:9", "its password": demo.password}
    reader.open("gate-a-pull-request")
    assert next(tmp_path.rglob("summary.md")).read_text().startswith("## synthmon: passed")
