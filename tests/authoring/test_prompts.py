import re

import pytest

from monitor.authoring.plan import BY_HAND_ONLY, read_step
from monitor.authoring.services import system_prompt
from monitor.steps import STEPS


@pytest.mark.parametrize("name", ["plan", "draft"])
def test_a_prompt_names_every_step_that_a_model_may_write_and_no_other(name):
    named = set(re.findall(r'`(?:\{")?(\w+)["`]', system_prompt(name)))
    assert named & STEPS.keys() == STEPS.keys() - {*BY_HAND_ONLY, "upload"}


@pytest.mark.parametrize("name", ["plan", "draft"])
def test_each_example_in_a_prompt_is_a_valid_step(name):
    examples = re.findall(r'`\{"(\w+)": (.*?)\}`', system_prompt(name))
    assert ("tick", '"Label"') in examples
    for verb, value in examples:
        assert verb in read_step(f"{verb}: {value}")
