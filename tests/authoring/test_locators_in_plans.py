"""A scenario may give a selector, and a model may not make one up, since that could hide what a click does."""

from monitor.authoring import guards
from monitor.authoring.plan import flow_text, load_draft
from monitor.authoring.translation import plain_steps
from monitor.config.project import load_project


def test_only_the_scenarios_own_selectors_are_allowed(tmp_path):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/site.yaml").write_text("url: https://shop.test\n")
    asked = 'Fill testid=city with Oslo and click "css=form > button.go"'
    steps = plain_steps(asked)
    assert steps == [{"fill": {"testid=city": "Oslo"}}, {"click": "css=form > button.go"}]

    def load(steps):
        return load_draft("draft", flow_text({"profile": "site"}, steps, []), load_project(tmp_path))

    assert not list(guards.violations(load([{"do": asked}, {"expect": "Done"}]), load(steps), asked, set()))
    [violation] = guards.violations(load(steps), load([*steps, {"click": "css=form > button"}]), asked, set())
    assert "has a selector that the scenario does not give" in violation
