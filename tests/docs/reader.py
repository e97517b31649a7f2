"""Follows the samples of a page as its reader would."""

import os
import re
import shlex
import signal
from pathlib import Path
from unittest.mock import Mock, patch

import yaml
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config import starter
from monitor.config.envfile import add_variables
from tests.docs.samples import opening_of
from tests.support.bench import LOOPBACK_ONLY


class Reader:
    def __init__(self, folder, monkeypatch, pool):
        self.instead = {}  # what stands in for each of the page's addresses and secrets
        self.settings = {"browser": {"args": LOOPBACK_ONLY}}  # added to the page's own
        self.seen = ""
        self._is_on_the_page = False
        self._pool = Mock(wraps=pool, closed=pool.closed, close=Mock())  # the browser stays warm for the next test
        self._enter = monkeypatch.chdir
        self._enter(folder)

    def open(self, page):
        self._is_on_the_page = True
        for sample in opening_of(page):
            self.follow(sample)

    def follow(self, sample):
        """Runs commands, writes a file that a comment names, and holds `text` against what was printed."""
        if sample.language == "sh":
            for line in sample.text.splitlines():
                self._type(*shlex.split(line, comments=True))
        elif sample.language == "text":
            shown = set(_without_times(sample.text).splitlines()) - {"..."}
            assert shown <= set(_without_times(self.seen).splitlines()), self.seen
        elif named := re.match(r"# (\S+)\n", sample.text):
            with Path(named[1]).open("a" if named[1] == ".env" else "w", encoding="utf-8") as file:
                file.write(sample.text)

    def synthmon(self, *words, exit_code=0, typed=None):
        self._keep_to_loopback()
        umask = os.umask(0o077)  # `run` sets this and a signal's handler, for a process of its own
        try:
            with patch("monitor.cli.run.Pool", return_value=self._pool), patch.object(signal, "signal"):
                outcome = CliRunner().invoke(app, words, input=typed, catch_exceptions=False)
        finally:
            os.umask(umask)
        assert outcome.exit_code == exit_code, outcome.output
        self.seen += outcome.output
        return outcome.output

    def _type(self, program, *words):
        if program == "cd":
            self._enter(*words)
            return
        assert program == "synthmon"
        if words[0] == "init":
            self._init(words[1], Path(words[3]))
        else:
            self.synthmon(*map(self._replaced, words))

    def _init(self, url, root):
        """Types the account at the prompts. For a later page's sake it only writes the files, and runs nothing."""
        name, account = starter.site_name(url), ("monitor@example.com", self._replaced("its password"))
        starter.write_project_files(root, name)
        starter.create(
            root / f"profiles/{name}.yaml", starter.profile_text(name, self._replaced(url), has_account=True)
        )
        (root / "synthmon.yaml").write_text(yaml.safe_dump(self.settings), encoding="utf-8")
        if self._is_on_the_page:
            with (
                patch("monitor.cli.init.profile_name", return_value=name),  # which loopback would not give
                patch("monitor.cli.init.Pool", return_value=self._pool),
                patch("monitor.cli.init._has_terminal", return_value=True),
            ):
                self.synthmon("init", self._replaced(url), "--project", str(root), typed="\n".join(account) + "\n")
        else:
            add_variables(root, dict(zip(starter.account_variables(name), account, strict=True)))
            starter.create(root / "flows/chat.yaml", starter.flow_text("chat", name, "Chat.", ["login", "chat"]))

    def _replaced(self, text):
        for written, ours in self.instead.items():
            text = text.replace(written, ours)
        return text

    def _keep_to_loopback(self):
        for path in [*Path().glob("profiles/*.yaml"), *Path().glob(".env")]:
            path.write_text(self._replaced(path.read_text(encoding="utf-8")), encoding="utf-8")
        for path in Path().glob("synthmon.yaml"):
            written = yaml.safe_load(path.read_text(encoding="utf-8")) or {}
            path.write_text(yaml.safe_dump(written | self.settings), encoding="utf-8")


def _without_times(text):
    return re.sub(r"[\d.]+ m?s\b", "TIME", text)
