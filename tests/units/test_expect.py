import pytest

from monitor.domain.page import Page
from monitor.engine.expectation import unmet
from monitor.engine.step import Expectation


@pytest.mark.parametrize(
    ("wanted", "shown", "met"),
    [
        ("created", "The folder could not be created.", False),
        ("Paid", "Not yet paid", False),
        ("saved", "Your changes haven’t been saved", False),
        ("Paid", "Not paid\nPaid", True),
        ("Saved", "Like it or not\nSaved", True),
        ("not be created", "The folder could not be created.", True),
        ("Paris", "It is not Lyon but Paris.", True),
        ("tied", "The knot tied itself", True),
    ],
)
def test_a_text_that_is_denied_is_not_the_expected_one(wanted, shown, met):
    assert (unmet(Expectation(text=(wanted,)), Page(), str, shown) is None) == met
