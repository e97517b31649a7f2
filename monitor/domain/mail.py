"""A mail from the site. None of it has been scrubbed, and none of it is kept."""

from dataclasses import dataclass
from typing import NamedTuple


class Link(NamedTuple):
    url: str
    label: str = ""


@dataclass(frozen=True, repr=False)
class Mail:
    senders: tuple[str, ...]
    recipients: tuple[str, ...]
    subject: str
    text: str
    links: tuple[Link, ...] = ()  # those of its HTML
