"""Adds the files from outside docs/ to the manual's site, and adapts Markdown that was written for GitHub."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
# Each file's name in the site, and its path in the repository.
OUTSIDE_DOCS = {
    "benchmarks.md": "benchmarks/README.md",
    "changelog.md": "CHANGELOG.md",
    "contributing.md": "CONTRIBUTING.md",
    "LICENSE.txt": "LICENSE",
}
_NAME_IN_SITE = {path: name for name, path in OUTSIDE_DOCS.items()}
_RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|/)[^)#\s]+")
_TABLE_ROW = re.compile(r"(?m)^\|.*")
_CODE = re.compile(r"`[^`]+`")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, path in OUTSIDE_DOCS.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri
    if name in OUTSIDE_DOCS:
        page.meta["search"] = {"boost": 0.2}  # A search should find the task pages first.
    folder = posixpath.dirname(OUTSIDE_DOCS.get(name, f"docs/{name}"))
    markdown = _RELATIVE_LINK.sub(lambda link: _link_in_site(folder, link[0]), markdown)
    return _TABLE_ROW.sub(_unescape_pipes_in_code, markdown)


def _link_in_site(folder: str, link: str) -> str:
    """A link to a file that the site lacks stays broken, so that MkDocs reports it."""
    path = posixpath.normpath(posixpath.join(folder, link))
    return _NAME_IN_SITE.get(path) or posixpath.relpath(path, "docs")


def _unescape_pipes_in_code(row: re.Match[str]) -> str:
    """GitHub needs a backslash before a pipe in a table's code, and MkDocs would show that backslash."""
    return _CODE.sub(lambda code: code[0].replace("\\|", "|"), row[0])
