from monitor.authoring import guards
from monitor.authoring.plan import flow_text, load_draft
from monitor.config.project import load_project


def test_a_draft_may_not_attach_a_file_that_the_plan_does_not_name(tmp_path):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/site.yaml").write_text("url: https://shop.test\n")
    project = load_project(tmp_path)
    planned, draft = (
        load_draft("draft", flow_text({"profile": "site"}, [{"chat": {"messages": ["Hi"]} | options}], []), project)
        for options in ({}, {"attach": "profiles/site.yaml"})
    )
    assert list(guards.violations(planned, draft, "Say hi.", set())) == [
        "`chat` sends a file that the scenario does not name"
    ]
    assert list(guards.violations(draft, draft, "Say hi.", set())) == []
