"""The examples on the pages about writing flows work as they are written, with loopback for their addresses."""

import asyncio
import json
import os
import re
import shlex
import sys
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from monitor import api
from monitor.cli.app import app
from tests.docs.samples import ROOT, blocks_of, opening_of
from tests.docs.shop import add_tickets
from tests.support.bench import PASSWORD, USERNAME
from tests.support.pages import page, with_login


@pytest.fixture
def project(reader):
    """Is for commands that the reader does not type, and for Python."""
    reader.synthmon("validate")  # which also points the project at the demo site


def text_of(name):
    return (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")


def test_first_check(newcomer):
    newcomer.open("first-check")
    assert "HEALTHY billing/acme" in newcomer.seen and "assumed" not in newcomer.seen


def test_write_a_flow(reader):
    reader.open("write-a-flow")
    assert "HEALTHY invoices/acme" in reader.seen


@pytest.mark.usefixtures("project")
def test_write_a_flow_step_by_step(monkeypatch):
    monkeypatch.setattr("monitor.cli.writing._prepare_process", lambda: None)
    command, transcript = opening_of("write-a-flow-step-by-step")
    typed = re.findall(r"(?m)^acme \d> (.*\n)", transcript.text)
    outcome = CliRunner().invoke(app, shlex.split(command.text)[1:], input="".join(typed))
    shown = [re.sub(r"[\d.]+ s$", "", line) for line in transcript.text.splitlines() if line.startswith(" ")]
    assert outcome.exit_code == 0 and all(line in outcome.output for line in shown), outcome.output


@pytest.mark.usefixtures("project")
def test_the_settings_for_a_coding_agent_start_a_server_with_the_tools_that_the_page_names():
    [settings] = [sample for sample in blocks_of("write-a-flow-step-by-step") if sample.language == "json"]
    server = json.loads(settings.text.replace("/path/to/monitoring", str(Path.cwd())))["mcpServers"]["synthmon"]
    words, environment = ["-m", "monitor", *server["args"]], os.environ | {"PYTHONPATH": str(ROOT)}

    async def ask():
        async with Client(StdioServerParameters(command=sys.executable, args=words, env=environment)) as client:
            return await client.call_tool("open"), await client.list_tools()

    answer, listed = asyncio.run(ask())
    assert "acme" in answer.content[0].text
    assert all(f"`{tool.name}`" in text_of("write-a-flow-step-by-step") for tool in listed.tools)


@pytest.mark.slow
def test_generate_flows(reader, pool, monkeypatch):
    monkeypatch.setattr("monitor.cli.authoring.Pool", lambda _: Mock(wraps=pool, closed=pool.closed, close=Mock()))
    reader.open("generate-flows")
    assert "schedule:" in Path("flows/acme-billing.yaml").read_text(encoding="utf-8")

    [scenario] = [sample for sample in blocks_of("generate-flows") if sample.language == "markdown"]
    with Path("specs/acme.md").open("a", encoding="utf-8") as plan:
        plan.write(f"\n{scenario.text}")
    reader.synthmon("generate", "specs/acme.md", "--yes")
    written = Path("flows/acme-review-invoices.yaml").read_text(encoding="utf-8")
    assert "- login" in written and "no_text: Overdue" in written


def test_import_checks(newcomer, demo):
    recording = (ROOT / "tests/importing/recording.json").read_text(encoding="utf-8")
    here = recording.replace("https://lumen.example", demo.url).replace("its password", demo.password)
    Path("recording.json").write_text(here, encoding="utf-8")
    Path("synthmon.yaml").touch()
    newcomer.instead.clear()
    newcomer.open("import-checks")
    assert "HEALTHY ask-and-see-invoices/site" in newcomer.seen and "UNHEALTHY" not in newcomer.seen


def test_the_api_check_that_was_moved_from_checkly_passes(reader, demo, site):
    add_tickets(site)
    reader.instead[demo.url] = site.url
    for sample in blocks_of("import-checks")[-2:]:
        reader.follow(sample)
    [case] = ElementTree.parse("results/synthmon.xml").iter("testcase")
    assert case.get("name") == "1. request: /api/tickets" and "HEALTHY tickets/acme" in reader.seen


def test_sign_in(reader):
    reader.open("sign-in")
    assert "HEALTHY sign-in/acme" in reader.seen


def test_a_click_before_login_chooses_among_providers(bench, site, elsewhere):
    with_login(elsewhere, inside=page("", f"location = '{site.url}/in'"))
    choice = f"<a href={elsewhere.url}>Continue with Acme ID</a> <a href=/other>Continue with Other ID</a>"
    site.routes |= {"/": page(choice), "/in": page("<h1>Projects</h1><a href=/logout>Sign out</a>")}
    bench.profile["allowed_origins"] = [elsewhere.url]
    assert bench.run("- click: Continue with Acme ID\n- login").verdict.ok
    assert len(elsewhere.posted("/session")) == 1


def test_keep_secrets(reader, site):
    form = "<form method=post action=/apply><label>Voucher <input name=voucher></label><button>Apply</button></form>"
    site.routes |= {"/": page(form), "/apply": page("<h1>Voucher accepted</h1><p>You used SPRING-4821.")}
    reader.instead["https://shop.example"] = site.url
    reader.open("keep-secrets")
    assert "HEALTHY voucher/shop" in reader.seen and site.posted("/apply") == ["voucher=SPRING-4821"]
    assert "SPRING-4821" not in reader.seen + reader.synthmon("history", "--json")


def test_reach_a_private_site(reader, demo, site):
    with_login(site, inside="<a href=/billing>Billing</a> <a href=/logout>Sign out</a>")
    site.routes["/billing"] = page("<h1>Invoices</h1>")
    reader.instead |= {"https://acme.example": site.url, demo.username: USERNAME, demo.password: PASSWORD}
    reader.open("reach-a-private-site")
    assert "HEALTHY billing/acme" in reader.seen
    assert {hit.headers["X-Monitor"] for hit in site.hits if hit.path == "/billing"} == {"a-long-random-value"}


@pytest.mark.usefixtures("project")
def test_use_python():
    [program] = opening_of("use-python")
    names = {}
    exec(program.text, names)
    assert names["invoice"] == "LUM-1027" and names["site"].evidence.is_dir()


def test_the_page_on_python_names_all_that_is_public():
    assert [name for name in api.__all__ if f"`{name}`" not in text_of("use-python")] == []
