"""The dashboard on a loopback port: in a thread, or as the real command."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import requests

from monitor.config.live_project import LiveProject
from monitor.web.app import dashboard
from monitor.web.server import Access, listen, server_for, url_of


class Client(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def request(self, method, url, **options):
        return super().request(method, self.url + url, timeout=60, **options)


@contextmanager
def served(root, listener=None, **access):
    listener = listener or listen("127.0.0.1", 0, beyond_loopback=False)
    server = server_for(dashboard(LiveProject(root), Access(**access)))
    thread = threading.Thread(target=server.run, args=([listener],))
    with Client(url_of(listener)) as client:
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving(*arguments):
    """Gives a client, and the output up to the dashboard's address. SIGTERM must then end the command cleanly."""
    command = [sys.executable, "-m", "monitor", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            output = ""
            while not (address := re.search(r"dashboard is at (\S+)", output)):
                assert (line := process.stdout.readline()), output
                output += line
            with Client(address[1]) as client:
                yield client, output
        finally:
            process.terminate()
        assert process.wait(60) == 0


def run_command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "monitor", *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
