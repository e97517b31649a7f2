"""Each rule is tried on an observation that fires it, and on a near miss that does not."""

import re
from importlib import import_module
from pkgutil import iter_modules

import pytest

from scripts.reference import all_rules
from tests.docs.samples import ROOT
from tests.rules import cases

FAMILIES = {module.name: import_module(f"{cases.__name__}.{module.name}") for module in iter_modules(cases.__path__)}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=f"{name}-{case.rule.name}") for name, family in FAMILIES.items() for case in family.CASES],
)
def test_a_rule_fires_on_its_case_and_not_on_a_near_miss(case):
    assert case.rule.test(case.fires)
    assert not case.rule.test(case.quiet)


def test_every_rule_has_a_case():
    tried = {case.rule for family in FAMILIES.values() for case in family.CASES}
    assert set(all_rules()) == tried


def test_every_rule_has_one_sentence_for_the_catalogue():
    is_one_sentence = re.compile(r"(?!.*[.?!] [A-Z])[^|]{20,}[.]").fullmatch
    assert [rule.name for rule in all_rules() if not is_one_sentence(rule.sentence)] == []


def test_no_evidence_is_made_without_a_rule():
    """A name that is written out in place would reach results without being in the catalogue."""
    named_in_place = re.compile(r'\b(Fired|FiredRule|Rule)\(\s*(\w+=)?f?"')
    assert [path.name for path in ROOT.glob("monitor/**/*.py") if named_in_place.search(path.read_text())] == []
