"""`synthmon mcp` as a process of its own, through the SDK's client."""

import asyncio
import base64
import io
import os
import re
import sqlite3
import sys
from contextlib import closing
from unittest.mock import patch

import psutil
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image
from typer.testing import CliRunner

from monitor.cli.app import app
from tests.docs.samples import ROOT
from tests.support.bench import PASSWORD, USERNAME
from tests.support.ocr import read
from tests.support.pages import page


def talk(bench, conversation):
    """Returns all the text that the server answered with."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    words = ["-m", "monitor", "mcp", "--project", str(bench.root)]
    answers = []

    async def main():
        async with Client(StdioServerParameters(command=sys.executable, args=words, env=environment)) as client:

            async def call(tool, *, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                answers.append("\n".join(part.text for part in result.content if part.type == "text"))
                assert result.is_error == fails, answers[-1]
                return answers[-1], [part.data for part in result.content if part.type == "image"]

            await conversation(client, call)

    asyncio.run(main())
    return "\n".join(answers)


def test_an_agent_writes_saves_and_runs_a_flow_and_nobody_is_paged(shop, site):
    earlier, started = set(psutil.Process().children(recursive=True)), []

    async def conversation(client, call):
        tools = {tool.name: tool.description for tool in (await client.list_tools()).tools}
        assert "fill: {Title:" in tools["step"] and len(tools["step"]) < 2000
        assert "Call `open`" in (await call("step", step="login", fails=True))[0]
        assert "site" in (await call("open"))[0]
        await call("open", profile="site")
        answer, _ = await call("step", step="- login\n- click: Notes")
        assert "\npage> Offer: expect: Your notes" in answer
        answer, _ = await call("step", step="clik: Add note\nclick: Add note", fails=True)
        assert "did you mean `click`" in answer and "not taken" in answer
        await call("step", step='{"expect": "Your notes"}')
        assert "page> select: {Colour: ...}  # combobox" in (await call("controls"))[0]
        assert "page> Kept for {{ username }}" in (await call("text"))[0]
        _, [picture] = await call("screenshot")
        [words] = read([Image.open(io.BytesIO(base64.b64decode(picture)))])
        assert "Your notes" in words and "example" not in words
        await call("save", name="../notes", fails=True)
        assert "set `replace`" in (await call("save", name="check", fails=True))[0]
        await call("save", name="notes")
        assert "Valid: 2 flows" in (await call("validate"))[0]
        site.routes["/notes"] = page("<h1>Your notes</h1>", "fetch('/api/notes')")
        site.routes["/api/notes"] = 500
        answer, pictures = await call("run", flow="notes", fails=True)
        assert "page> notes/site was unhealthy" in answer and pictures
        assert re.search(r"Run: (\S+)", answer)[1] in (await call("result"))[0]
        assert "No flow is named `--headed`" in (await call("run", flow="--headed", fails=True))[0]
        assert "no run is named `--help`" in (await call("result", run_id="--help", fails=True))[0]
        with pytest.raises(TimeoutError):  # a call that is cancelled must not hold up the next
            await asyncio.wait_for(client.call_tool("step", {"step": "expect: Never\ntimeout: 4m"}), 1)
        await asyncio.wait_for(call("step", step="press: Tab"), 60)
        started.extend(set(psutil.Process().children(recursive=True)) - earlier)

    answers = talk(shop, conversation)
    assert USERNAME not in answers and PASSWORD not in answers and "/did" not in [hit.path for hit in site.hits]
    with closing(sqlite3.connect(shop.home / "history.db")) as db:
        assert db.execute("SELECT count(*) FROM queue").fetchone() == (0,)
    _, alive = psutil.wait_procs(started, timeout=20)
    assert len(started) > 2 and all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    [copy] = shop.home.glob("drafts/*.yaml")
    assert copy.read_text().endswith("  - press: Tab\n")


def test_without_the_sdk_it_says_how_to_get_it():
    with patch("monitor.cli.writing.find_spec", return_value=None):
        outcome = CliRunner().invoke(app, ["mcp"])
    assert outcome.exit_code == 2 and "`mcp` extra" in outcome.stderr
