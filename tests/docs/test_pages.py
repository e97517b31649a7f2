import re

import pytest

from tests.docs.samples import PAGES, ROOT, prose
from tests.support.editor import schema


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_manual_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("kind", ["flow", "profile", "settings"])
def test_every_key_has_a_row_in_the_reference(kind):
    models = [schema(kind), *schema(kind)["definitions"].values()]
    mappings = [one.get("properties", {}) for model in models for one in model.get("anyOf", [model])]
    keys = {key for mapping in mappings for key, value in mapping.items() if not value.get("doNotSuggest")}
    assert keys - set(re.findall(r"(?m)^\| `(\w+)`", prose(ROOT / "docs/keys.md"))) == set()


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", prose(ROOT / "README.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", prose(ROOT / "docs/architecture.md"))
    assert named and [name for name in named if not (ROOT / "monitor" / name.removeprefix("monitor/")).exists()] == []
