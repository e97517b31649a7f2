"""What `tcp`, `dns` and `domain` share: reading a host's name as people write it, and keeping secrets out of it."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import AfterValidator

from monitor.domain.placeholders import names_in, placeholder
from monitor.domain.site import MAX_PORT, ascii_host
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.step import Account, Step, names_used, verb_of
from monitor.net.reach import Address

T = TypeVar("T")
_LONGEST_NAME = 253


@dataclass(frozen=True, kw_only=True)
class HostStep(Step):
    """A step that names its own host, so that it needs neither a browser nor a site."""

    node = "direct"
    needs_site = False

    def misfits(self, profile: Account, secrets: set[str]) -> Iterator[str]:
        for name in sorted(names_used(self) & secrets):
            yield (
                f"{placeholder(name)} is a secret, and `{verb_of(self)}` cannot keep it secret; put the value under "
                "`vars`"
            )


def is_ip(text: str) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(text)
        return True
    return False


def host_of(text: str) -> str:
    """Returns an IP address, or a name in lower-case ASCII. Any dot at its end stays. Raises ValueError."""
    written = text.strip()
    if is_ip(written):
        return written
    with suppress(ValueError):
        name = ascii_host(written)
        is_name = re.fullmatch(r"(\*\.)?([\w-]+\.)*[\w-]+\.?", name) and not re.fullmatch(r"[\d.]+", name)
        if is_name and len(name.rstrip(".")) <= _LONGEST_NAME:
            return name
    raise ValueError("not a host's name; write one such as example.com, with no https://, port or path")


def address_of(text: str, usual_port: int | None = None) -> Address:
    """Reads `db.internal:5432` or `[::1]:5432`. Raises ValueError."""
    written, example = re.sub(r"(?i)^(tcp|udp)://|^@", "", text.strip()), f"db.internal:{usual_port or 5432}"
    found = re.fullmatch(r"(?:\[(.+)\]|([^:]+?))(?:\s*:\s*(\d{1,9}))?", written)
    host, port = (found[1] or found[2], found[3]) if found and not is_ip(written) else (written, None)
    try:
        host = host_of(host)
    except ValueError:
        raise ValueError(f"not a host and a port; write only those, as in {example} or [::1]:53") from None
    if not (number := int(port) if port else usual_port):
        raise ValueError(f"has no port; write one from 1 to {MAX_PORT} after a colon, as in {example}")
    if number > MAX_PORT:
        raise ValueError(f"its port is too large; write one from 1 to {MAX_PORT}")
    return host, number


def written_out(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def readable_by(parse: Callable[[str], object]) -> AfterValidator:
    """Checks a text as its file is loaded. One that holds a variable can be checked only by `read`, in a run."""

    def check(text: str) -> str:
        if not names_in(text):
            parse(text)
        return text.strip()

    return AfterValidator(check)


def read(parse: Callable[[str], T], text: str) -> T:
    """Reads a text whose variables have been filled in. Raises StepFailed."""
    try:
        return parse(text)
    except ValueError as error:
        raise StepFailed(Finding(Cause.BAD_STEP, f"The monitor stopped at {quoted(text)}: {error}.")) from None
