"""Where checks run from, and the Temporal server that carries attempts there."""

import re
from functools import cache
from importlib.util import find_spec
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from monitor.config.schema import ConfigModel
from monitor.config.values import Count, Duration, Later, Text
from monitor.domain.access import MAX_PORT

LOCAL = "local"  # the coordinator's own browser
MAX_LOCATIONS = 20
NO_SERVER = "add `temporal: {address: HOST:7233, encryption_key: ...}` to synthmon.yaml"
NO_TEMPORAL_EXTRA = "Temporal's SDK is not installed; install synthmon with its `temporal` extra"
_SHORTEST_KEY = 16
_MAKE_A_KEY = "make one with `openssl rand -base64 32`, and give every worker the same"


def location_name(text: str) -> str:
    """Raises ValueError."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name := text.strip().lower()):
        raise ValueError("a location's name is up to 40 letters, digits, _ and -; write several as [north, south]")
    return name


def worker_location(text: str) -> str:
    """Raises ValueError."""
    if (name := location_name(text)) == LOCAL:
        raise ValueError("`local` is the coordinator's own browser; choose another name, such as the region's")
    return name


@cache
def has_sdk() -> bool:
    return find_spec("temporalio") is not None


def _address(text: str) -> str:
    found = re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:]+\])(?::(\d{1,5}))?", text.strip())
    if not found or int(found[2] or 0) > MAX_PORT:
        raise ValueError("not a host and port; write one such as temporal.internal:7233, with no scheme")
    return f"{found[1]}:{found[2] or 7233}"


def _key(text: str) -> str:
    if len(text.strip()) < _SHORTEST_KEY:
        raise ValueError(f"is shorter than {_SHORTEST_KEY} characters; {_MAKE_A_KEY}")
    return text.strip()


def _pem(text: str) -> str:
    if "-----BEGIN" not in text:
        raise ValueError("not PEM text; name its file as ${file:PATH}")
    return text


Location = Annotated[str, AfterValidator(location_name)]
Pem = Annotated[str, AfterValidator(_pem)]


class Temporal(ConfigModel):
    address: Later[Annotated[str, AfterValidator(_address)]] | None = Field(
        default=None, description="The server's host, and its port unless that is 7233."
    )
    encryption_key: Later[Annotated[str, AfterValidator(_key)]] | None = Field(
        default=None,
        repr=False,
        description="Encrypts all that Temporal holds. At least 16 characters, and the same on every worker.",
    )
    namespace: Later[Text] = Field(default="default", description="It must exist on the server.")
    api_key: Later[Text] | None = Field(default=None, repr=False, description="For Temporal Cloud.")
    tls: Later[bool] | None = Field(
        default=None,
        description="`true` uses TLS with the system's authorities. Default: on with an API key or a certificate.",
    )
    ca: Later[Pem] | None = Field(default=None, repr=False, description="The server's authority, as ${file:PATH}.")
    client_cert: Later[Pem] | None = Field(default=None, repr=False, description="For mutual TLS, as ${file:PATH}.")
    client_key: Later[Pem] | None = Field(default=None, repr=False, description="The key of `client_cert`.")
    queue_timeout: Later[Duration] = Field(default=60.0, description="How long an attempt waits for a free worker.")
    max_runs: Count = Field(
        default=1000,
        description="The daemon's runs that may be out at other locations at once. `synthmon run` sends four.",
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.address and not self.encryption_key:
            raise ValueError(f"has no `encryption_key`, and passwords pass through Temporal; {_MAKE_A_KEY}")
        if bool(self.client_cert) != bool(self.client_key):
            raise ValueError("`client_cert` and `client_key` go together; add the other")
        return self

    @property
    def uses_tls(self) -> bool:
        """Meaningful once this section is resolved."""
        return bool(self.api_key or self.ca or self.client_cert) if self.tls is None else self.tls
