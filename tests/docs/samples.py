"""The samples in the pages at the root, the pages under docs/ and benchmarks/README.md."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "benchmarks/README.md"]
_FENCE = re.compile(r"(?ms)^ *(`{3,})(\w*)[^\n]*\n(.*?)^ *\1$")


@dataclass(frozen=True)
class Sample:
    place: str
    language: str  # `inline` for code in a sentence or a table
    text: str


def prose(page):
    """Without its code blocks. Lines keep their numbers."""
    return _FENCE.sub(lambda block: "\n" * block[0].count("\n"), page.read_text(encoding="utf-8"))


def _samples_in(page):
    def place(found):
        return f"{page.relative_to(ROOT)}:{found.string.count(chr(10), 0, found.start()) + 1}"

    for block in _FENCE.finditer(page.read_text(encoding="utf-8")):
        yield Sample(place(block), block[2], textwrap.dedent(block[3]))
    for span in re.finditer(r"`([^`]+)`", prose(page)):
        yield Sample(place(span), "inline", " ".join(span[1].replace("\\|", "|").split()))


SAMPLES = [sample for page in PAGES for sample in _samples_in(page)]


_NAV = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))["nav"]
SECTIONS = {title: pages for section in _NAV for title, pages in section.items()}
# The pages that open with an example to follow. The first page installs synthmon, which the tests already have.
TASKS = [
    page.removesuffix(".md")
    for title, pages in SECTIONS.items()
    for page in pages
    if title not in ("Reference", "About") and page != "index.md"
]


def blocks_of(name):
    """Of the page with this name under docs/."""
    return [sample for sample in _samples_in(ROOT / f"docs/{name}.md") if sample.language != "inline"]


def opening_of(name):
    """The blocks before the page's first section."""
    text = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
    return blocks_of(name)[: len(_FENCE.findall(text.partition("\n## ")[0]))]


def each(samples):
    """A test for each sample, named after its page and line."""
    assert samples
    return pytest.mark.parametrize("sample", samples, ids=[sample.place for sample in samples])
