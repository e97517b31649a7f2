"""`synthmon try` as a process of its own: on a terminal, and from a pipe."""

import os
import pty
import re
import select
import subprocess
import sys
import threading

import pytest

from tests.docs.samples import ROOT

TRY = [sys.executable, "-m", "monitor", "try"]
ENVIRONMENT = {"PYTHONPATH": str(ROOT), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}


def piped(bench, text, *words):
    options = {"cwd": bench.root, "env": os.environ | ENVIRONMENT, "capture_output": True, "text": True}
    return subprocess.run([*TRY, *words], input=text, timeout=120, check=False, **options)


class Terminal:
    def __init__(self, bench, *words):
        self._ours, theirs = pty.openpty()
        self._unread = ""
        # Opening it by name makes it the new session's own terminal, to which Ctrl+C is a signal.
        command = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(theirs), *TRY, *words]
        self.process = subprocess.Popen(command, cwd=bench.root, env=os.environ | ENVIRONMENT, start_new_session=True)
        self._theirs = theirs

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)

    def type(self, keys, *then):
        """Waits for each of these texts in turn."""
        os.write(self._ours, keys.encode())
        for text in then:
            while text not in self._unread:
                assert select.select([self._ours], [], [], 60)[0], f"no {text!r} in {self._unread!r}"
                self._unread += os.read(self._ours, 65536).decode(errors="replace")
                self._unread = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self._unread)
            self._unread = self._unread.partition(text)[2]


def test_tab_completes_the_pages_names_and_ctrl_c_ends_only_the_step(shop, site):
    asked, over = threading.Event(), threading.Event()
    site.routes["/slow"] = lambda request: asked.set() or over.wait(120)
    with Terminal(shop, "site") as terminal:
        terminal.type("", "site 1>")
        terminal.type("log\t", "login")
        terminal.type("\r", "✓ login", "site 2>")
        terminal.type("click: tip\t", '"News, tips"')
        terminal.type("\x03", "site 2>")
        terminal.type("click: not\t", "Notes")
        terminal.type("\r", "Offer: expect: Your notes", "site 3>")
        terminal.type("request: /slow\r")
        assert asked.wait(60)
        terminal.type("\x03", "interrupted", "site 3>")
        over.set()
        terminal.type("select: col\t", "{Colour:")
        terminal.type("blu\t", "Deep blue}")
        terminal.type("\r", "✓ select: Colour", "site 4>")
        terminal.type("fill:\rTitle: Milk\r\r", "✓ fill: Title", "site 5>")
        terminal.type("\x1b[200~  - click: Add note\r    name: add\r  - expect: Milk\x1b[201~\r", "✓ add", "site 7>")
        terminal.type("\x04", "synthmon try site unsaved-")
        assert terminal.process.wait(60) == 0
    [copy] = shop.home.glob("drafts/*.yaml")
    again = piped(shop, "save notes\n", "site", copy.stem)
    assert again.returncode == 0 and not copy.exists(), again.stdout
    assert (shop.root / "flows/notes.yaml").read_text().partition("steps:\n")[2] == (
        "  - login\n  - click: Notes\n  - select: {Colour: Deep blue}\n  - fill:\n      Title: Milk\n"
        "  - click: Add note\n    name: add\n  - expect: Milk\n"
    )


def test_from_a_pipe_a_failure_sets_the_exit_code_and_nothing_more_is_done_or_saved(shop, site):
    done = piped(shop, "login\nclick: Notes\nexpect: Paid\nclick: Add note\nsave notes\ncontrols add\n", "site")
    assert done.returncode == 1 and "click: Add note  # button" in done.stdout
    assert not (shop.root / "flows/notes.yaml").exists() and "/did" not in [hit.path for hit in site.hits]


@pytest.mark.parametrize(
    ("words", "message"), [(["sit"], "did you mean `site`?"), (["site", "chek"], "did you mean `check`?")]
)
def test_an_unknown_name_is_refused(shop, words, message):
    done = piped(shop, "", *words)
    assert done.returncode == 2 and message in done.stderr
