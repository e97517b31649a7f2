import re
from pathlib import Path

import pytest

from scripts.reference import PAGES as GENERATED
from tests.docs.samples import PAGES, ROOT, SECTIONS, TASKS, prose
from tests.support.editor import schema


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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


def test_the_navigation_lists_every_page_once():
    listed = [page for pages in SECTIONS.values() for page in pages]
    from_outside_docs = ["benchmarks.md", "changelog.md", "contributing.md"]
    assert sorted(listed) == sorted([*(page.name for page in ROOT.glob("docs/*.md")), *from_outside_docs])


def test_the_first_page_leads_to_every_other():
    """On GitHub there is no navigation, so a reader depends on this list."""
    linked = set(re.findall(r"\]\(([\w-]+\.md)\)", prose(ROOT / "docs/index.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")} - {"index.md"}


def test_every_task_page_has_a_test_of_its_opening_example():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    assert TASKS and [page for page in TASKS if f"def test_{page.replace('-', '_')}(" not in tests] == []


def words_in(page):
    return len(page.read_text(encoding="utf-8").split())


def test_the_manual_stays_within_18000_words():
    written = [page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if page not in GENERATED]
    assert sum(map(words_in, written)) <= 18_000


def test_the_architecture_stays_within_1200_words():
    assert words_in(ROOT / "docs/architecture.md") <= 1200


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", prose(ROOT / "docs/architecture.md"))
    assert named and [name for name in named if not (ROOT / "monitor" / name.removeprefix("monitor/")).exists()] == []
