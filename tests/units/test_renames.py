"""Which control takes a renamed one's place, and that none does once it is gone."""

import pytest

from monitor.domain.page import Control, Page, Target
from monitor.domain.script import Purpose, StepScript
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Selector

OTHERS = ["Home /", "Careers /jobs", "Press /press"]
HINTED = ["Plans opens a list", "Tools opens a list"]


def page_of(*controls):
    """Each is a name, followed by an address if it is a link."""
    made = []
    for number, written in enumerate([*controls, *OTHERS]):
        name, is_link, path = written.partition(" /")
        kind = {"role": "link", "href": f"http://site/{path}"} if is_link else {"role": "button"}
        made.append(
            Control(path=(1, number + 2), order=(number,), ref=written, name=name, origin="http://site", **kind)
        )
    return Page(controls=tuple(made))


def chosen(old, new):
    """What is used on the new page for the first control of the old one."""
    before = page_of(*old)
    selector, learning = Selector(Purpose.CLICK, Target(text=before.controls[0].name)), Ladder(None)
    learning.keep(learning.find(selector, before), before)
    found = Ladder(StepScript(step="", key="", actions=learning.actions(), sends=())).find(selector, page_of(*new))
    return found and found.control.ref


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["Create an account /join"], ["Create a trial account /join"]),
        (["Sell something /sell"], ["Add a listing /sell"]),
        (["Recipe /recipes"], ["Recipes /recipes"]),
        (["Tents & Stoves /c/31/tents-and-camping"], ["Tents & Camping /c/31/tent-and-camping"]),
        (["Prices opens a list", *HINTED], ["Prices", "Plans", "Tools"]),
        (["Prices opens a list", *HINTED, "Prices /prices"], ["Prices", "Plans", "Tools", "Prices /prices"]),
    ],
    ids=["a word inside", "other words", "a plural", "a record's new title", "a lost ending", "a namesake link"],
)
def test_a_rename_heals_and_a_removal_does_not(old, new):
    assert (chosen(old, new), chosen(old, new[1:])) == (new[0], None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Show note /notes/4", "Delete note /notes/4"),
        ("Invoice 41 /invoice", "Invoice 42 /invoice"),
        ("Tents & Stoves /c/31/tents", "Tents & Camping /c/32/tents"),
        ("Member rights /u/7/block-this-member", "Member ban /u/7/unblock-this-member"),
        ("Shop /", "Blog /"),
        ("Save", "Save as template"),
    ],
)
def test_a_control_with_another_job_is_not_chosen(old, new):
    assert chosen([old], [new]) is None


def test_a_respelled_link_at_the_old_address_outranks_a_namesake_elsewhere():
    assert chosen(["Recipe /recipes"], ["Recipe /blog/recipe", "Recipes /recipes"]) == "Recipes /recipes"
