"""The opening examples of the pages on `try` and `mcp`, followed on the demo site."""

import asyncio
import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from monitor.cli.app import app
from tests.docs.samples import ROOT, opening_of
from tests.docs.test_tasks import demo, newcomer, reader  # noqa: F401


@pytest.fixture(autouse=True)
def project(reader):  # noqa: F811
    reader.synthmon("validate")  # which also points the project at the demo site


def test_write_a_flow_step_by_step(monkeypatch):
    monkeypatch.setattr("monitor.cli.writing._prepare_process", lambda: None)
    command, transcript = opening_of("write-a-flow-step-by-step")
    typed = re.findall(r"(?m)^acme \d> (.*\n)", transcript.text)
    outcome = CliRunner().invoke(app, shlex.split(command.text)[1:], input="".join(typed))
    shown = [re.sub(r"[\d.]+ s$", "", line) for line in transcript.text.splitlines() if line.startswith(" ")]
    assert outcome.exit_code == 0 and all(line in outcome.output for line in shown), outcome.output


def test_write_flows_with_a_coding_agent():
    [settings] = opening_of("write-flows-with-a-coding-agent")
    server = json.loads(settings.text.replace("/path/to/monitoring", str(Path.cwd())))["mcpServers"]["synthmon"]
    words, environment = ["-m", "monitor", *server["args"]], os.environ | {"PYTHONPATH": str(ROOT)}

    async def ask():
        async with Client(StdioServerParameters(command=sys.executable, args=words, env=environment)) as client:
            return await client.call_tool("open"), await client.list_tools()

    answer, listed = asyncio.run(ask())
    page = (ROOT / "docs/write-flows-with-a-coding-agent.md").read_text(encoding="utf-8")
    assert "acme" in answer.content[0].text and all(f"`{tool.name}`" in page for tool in listed.tools)
