"""The registry of steps. A new one is a class in this package, and a line in `STEPS`.

A step's module is imported only when a flow uses its verb. It must load without LangGraph, Selenium or the HTTP
client, so that `validate` stays quick.
"""

import pkgutil
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from monitor.engine.step import Step

STEPS = {
    "login": "login:Login",
    "chat": "chat:Chat",
    "goto": "navigation:Goto",
    "click": "controls:Click",
    "fill": "controls:Fill",
    "select": "controls:Select",
    "tick": "controls:Tick",
    "untick": "controls:Untick",
    "press": "controls:Press",
    "upload": "controls:Upload",
    "download": "download:Download",
    "do": "do:Do",
    "expect": "expect:Expect",
    "judge": "expect:Judge",
    "hover": "controls:Hover",
    "reload": "navigation:Reload",
    "back": "navigation:Back",
    "capture": "capture:Capture",
    "compare": "compare:Compare",
    "request": "request:HttpRequest",
    "certificate": "certificate:Certificate",
    "tcp": "tcp:Tcp",
    "dns": "dns:Dns",
    "domain": "domain:Domain",
    "heartbeat": "heartbeat:Heartbeat",
}
# What other tools call these steps, so that an unknown verb gets the right suggestion.
ELSEWHERE = {"type": "fill", "check": "tick", "open": "goto", "visit": "goto", "wait": "expect", "assert": "expect"}
ELSEWHERE |= {"http": "request", "get": "request", "post": "request", "refresh": "reload", "extract": "capture"}
ELSEWHERE |= {"uncheck": "untick"}
ELSEWHERE |= {"port": "tcp", "ping": "tcp", "dig": "dns", "whois": "domain", "rdap": "domain", "push": "heartbeat"}


@cache
def step_class(verb: str) -> type[Step]:
    kind: type[Step] = pkgutil.resolve_name(f"{__name__}.{STEPS[verb]}")
    return kind


def load_everything() -> None:
    """Imports all that any step needs to run, so that no step's time includes that."""
    _load_package(__name__)


def load_for(steps: Sequence[Step]) -> None:
    """Does as `load_everything` does, but leaves out the families of steps that a browser's flow does not use."""
    import_module("monitor.engine.loop")
    for name in {type(step).__module__ for step in steps}:
        _load_package(name)
    if not all(step.needs_browser for step in steps):
        load_everything()  # these steps borrow from each other's packages


@cache
def _load_package(name: str) -> None:
    for module in pkgutil.walk_packages(getattr(import_module(name), "__path__", []), f"{name}."):
        import_module(module.name)
