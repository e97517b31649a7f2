"""What the coordinator and the workers agree on about Temporal: the connection, and the names of queues and tasks."""

import re
from functools import cache

from pydantic import BaseModel
from temporalio.client import Client, TLSConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import GrpcCompression, RPCError

from monitor.config.settings import Temporal
from monitor.domain.text import excerpt
from monitor.runner.remote.wire import VERSION, Seal

ATTEMPT, GREET = "synthmon.attempt", "synthmon.greet"
SERVER_ERRORS = (RPCError, RuntimeError, TimeoutError)
HEARTBEAT_EVERY, HEARTBEAT_TIMEOUT = 5, 30  # seconds


class Greeting(BaseModel):
    """A worker's answer when it is asked whether it is there."""

    host: str
    version: str
    slots: int
    busy: int


def greeting_queue(location: str) -> str:
    """Any worker of the location listens here, so one with the wrong key or version can be told from none."""
    return f"synthmon-{location}"


def attempt_queue(location: str, seal: Seal) -> str:
    """Only a worker with our key and version listens here, so no other can take an attempt from it."""
    return f"synthmon-{location}-{seal.alias(f'{location} {VERSION}')[:12]}"


def private_greeting_queue(location: str, seal: Seal) -> str:
    """Only workers with our key and version listen here, so a sound one is found among any number of others."""
    return f"{attempt_queue(location, seal)}-greet"


async def connect(settings: Temporal, *, lazy: bool) -> Client:
    """Raises RuntimeError. A `lazy` client connects with its first request."""
    pems = [text.encode() if text else None for text in (settings.ca, settings.client_cert, settings.client_key)]
    tls = TLSConfig(server_root_ca_cert=pems[0], client_cert=pems[1], client_private_key=pems[2])
    return await Client.connect(
        str(settings.address),
        namespace=settings.namespace,
        api_key=settings.api_key,
        tls=tls if settings.uses_tls else False,
        identity="synthmon",
        lazy=lazy,
        grpc_compression=GrpcCompression.NONE,  # encrypted bytes do not shrink, and trying costs the server a fifth
        runtime=_quiet_runtime(),
    )


def trouble(settings: Temporal, error: BaseException) -> str:
    """The SDK's own words nest the cause deep inside, and the last is the one to read."""
    said = str(error).replace(settings.api_key or "\0", "***")
    reasons = re.findall(r'(?:message|error): "?([^"{}]+)', said)
    return (
        f"Temporal at {settings.address} could not be used ({excerpt(reasons[-1] if reasons else said or 'no answer')})"
    )


@cache
def _quiet_runtime() -> Runtime:
    """Its own log goes to standard output, where `run --json` prints results."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
