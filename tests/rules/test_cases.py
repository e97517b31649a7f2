"""Each rule is tried on an observation that fires it, and on a near miss that does not."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

from tests.rules import cases

FAMILIES = {module.name: import_module(f"{cases.__name__}.{module.name}") for module in iter_modules(cases.__path__)}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=f"{name}-{case.rule.name}") for name, family in FAMILIES.items() for case in family.CASES],
)
def test_a_rule_fires_on_its_case_and_not_on_a_near_miss(case):
    assert case.rule.test(case.fires)
    assert not case.rule.test(case.quiet)
