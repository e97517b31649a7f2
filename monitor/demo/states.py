"""What the demo site knows, and the ways in which it can be."""

import secrets
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class State:
    theme: str = "light"
    sign_in: str = "Sign in"
    send: str = "Send"
    generated_names: bool = False  # ids and classes as a new front-end build would write them
    chat_works: bool = True


_REDESIGNED = State(theme="dark", sign_in="Log in", send="Ask", generated_names=True)
STATES = {
    "normal": State(),
    "redesigned": _REDESIGNED,
    "outage": replace(_REDESIGNED, chat_works=False),
}


@dataclass
class Backend:
    username: str = "monitor@example.com"
    password: str = field(default_factory=lambda: secrets.token_hex(12))
    state: State = STATES["normal"]
    sessions: set[str] = field(default_factory=set)
