"""A case for each rule, in a module for each family. Each module has a list, `CASES`."""

from typing import Any, NamedTuple

from monitor.engine.rules import Rule


class Case(NamedTuple):
    rule: Rule[Any]
    fires: Any  # an observation on which the rule has something to say
    quiet: Any  # a near miss, on which it has nothing to say
