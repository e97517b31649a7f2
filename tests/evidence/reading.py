"""Reading what a failed run has kept."""

import json
import os
import subprocess

from bs4 import BeautifulSoup


def folder_of(bench, result):
    return bench.root / result.evidence_dir


def report_of(bench, result):
    return BeautifulSoup((folder_of(bench, result) / "report.html").read_text(), "html.parser")


def failed_requests(bench, result):
    path = folder_of(bench, result) / f"attempt-{result.attempts}/failed_requests.jsonl"
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def har_of(bench, result):
    return json.loads((folder_of(bench, result) / f"attempt-{result.attempts}/requests.har").read_text())["log"]


def send_again(bench, result, **variables):
    """Runs the report's command in a shell, and returns what the site got."""
    command = report_of(bench, result).select_one("#comparison .curl").text
    before, environment = len(bench.site.hits), {"PATH": os.environ["PATH"], **variables}
    subprocess.run(["sh", "-c", command], env=environment, cwd=bench.root, check=True, capture_output=True, timeout=30)
    [hit] = bench.site.hits[before:]
    return hit
