"""What `validate` says of a selector or a role that could never match."""

import json

import pytest

from monitor.config.errors import ConfigError
from monitor.config.project import load_project


def load(root, step):
    files = {
        "synthmon.yaml": "{}",
        "profiles/site.yaml": "url: https://example.com",
        "flows/check.yaml": f"profile: site\nsteps:\n- {step}",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return load_project(root).checks()[0].flow.steps[0]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("click: css=a[", "not a CSS selector"),
        ("click: css=a >> b", "not a CSS selector"),
        ("click: css=a:visible", "':visible'"),
        ("click: css=a::before", "it names no element"),
        ("click: css=a:has-text('Go')", "a name or `within` can"),
        ("click: css=form #save", "quote this value"),
        ("hover: testid=", "nothing after the ="),
        ("click: xpath=//a", "XPath is not supported"),
        ("click: {text: Go, within: css=..row}", "not a CSS selector"),
        ("fill: {css=#1: Oslo}", "not a CSS selector"),
        ("select: {css=>: Large}", "not a CSS selector"),
        ("click: {text: Go, role: tabs}", "did you mean `tab`?"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, step, said):
    with pytest.raises(ConfigError) as refused:
        load(tmp_path, step)
    assert "flows/check.yaml:3" in str(refused.value) and said in str(refused.value)


@pytest.mark.parametrize("name", ["css=li:has(> a[href$='.pdf' i]):not(.old)", "css=#r{{ run_id }}", "css=[a=':text']"])
def test_a_sound_selector_is_kept_as_it_is_written(tmp_path, name):
    step = load(tmp_path, json.dumps({"click": {"text": name, "role": "Menu item"}}))
    assert (step.target.text, step.target.role) == (name, "menuitem")
