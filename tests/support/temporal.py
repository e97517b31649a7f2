"""A real Temporal server on loopback, and workers that connect to it."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

from tests.support.bench import LOOPBACK_ONLY

KEY = "a key that only the tests use"
PROGRAM = shutil.which("temporal", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))  # noqa: PTH120


class TemporalServer:
    """With a `database`, what it holds outlives it. `tuning` is more of its dynamic configuration."""

    def __init__(self, database=None, tuning=()):
        self.database, self._tuning = database, tuning
        for tries_left in (2, 1, 0):  # another test may take a free port before the server binds it
            self._ports = _free_ports(3)
            try:
                self.start()
                break
            except RuntimeError:
                if not tries_left:
                    raise
                if database:  # it may be half made
                    database.unlink(missing_ok=True)
        self.address = f"127.0.0.1:{self._ports[0]}"
        self.settings = {"address": self.address, "encryption_key": KEY}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [PROGRAM, "server", "start-dev", "--headless", "--ip=127.0.0.1", "--log-level=never"]
        command += [
            f"--{name}={port}" for name, port in zip(("port", "http-port", "metrics-port"), self._ports, strict=True)
        ]
        command += [
            f"--dynamic-config-value={one}" for one in ("frontend.enableServerVersionCheck=false", *self._tuning)
        ]
        command += [f"--db-filename={self.database}"] if self.database else []
        environment = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        with tempfile.TemporaryFile() as errors:
            self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors)
            if not self.process.stdout.readline():  # its first line comes when it is up
                self.kill()
                errors.seek(0)
                raise RuntimeError(f"Temporal did not start: {errors.read().decode(errors='replace')}")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class RemoteWorker:
    """`synthmon worker` in a folder of its own. Its browser tells sites where it is, in its user agent."""

    def __init__(self, folder, location, temporal, workers=1, command=(sys.executable, "-m", "monitor", "worker")):
        self.folder, self.location, self.log, self._command = folder, location, folder / "worker.log", command
        browser = {"args": [*LOOPBACK_ONLY, f"--user-agent=from-{location}"]}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "synthmon.yaml").write_text(
            json.dumps({"temporal": temporal, "workers": workers, "browser": browser})
        )
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._starts = self.said().count("taking runs")
        with self.log.open("a") as log:
            arguments = [*self._command, f"--location={self.location}", f"--project={self.folder}"]
            self.process = subprocess.Popen(arguments, stdout=log, stderr=subprocess.STDOUT)

    def ready(self):
        deadline = time.monotonic() + 120
        while self.said().count("taking runs") == self._starts:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the worker did not start: {self.said()}")
            time.sleep(0.1)
        return self

    def said(self):
        return self.log.read_text() if self.log.exists() else ""

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.kill()
        return self.process.returncode


def location_of(headers):
    """Of the browser that sent a request."""
    agent = headers.get("User-Agent", "")
    return agent.removeprefix("from-") if agent.startswith("from-") else "local"


def _free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def behind_tls(address, context):
    """Yields the port of a proxy that ends TLS in front of the server at `address`."""
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    async def serve():
        with closing(await asyncio.start_server(relay, sock=listener, ssl=context)):
            await asyncio.to_thread(done.wait)

    listener, done = socket.create_server(("127.0.0.1", 0)), threading.Event()
    threading.Thread(target=asyncio.run, args=[serve()]).start()
    try:
        yield listener.getsockname()[1]
    finally:
        done.set()
