"""A real DNS server on loopback. It knows only the records that it is given, and asks no other server."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

PROGRAM = shutil.which("dnsmasq", path=f"{os.environ['PATH']}:/usr/sbin")
_ALONE = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --listen-address=127.0.0.1"


@contextmanager
def dnsmasq(*options):
    """Gives its address. The options are its own, such as `--mx-host=example.com,mail.example.com,10`."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [PROGRAM, *_ALONE.split(), f"--port={port}", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not _is_open(port):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
