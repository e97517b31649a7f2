"""What an exported file copies from the runtime and the engine, with no browser."""

import ast
import inspect
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from monitor.browser.frames import page_script
from monitor.browser.launch import browser_environment
from monitor.domain import placeholders, site, text
from monitor.export import bundle
from monitor.export.bundle import RUNTIME, bundle_for
from monitor.export.definitions import Definition, namespace_of
from monitor.export.page_scripts import declarations_in, own_script
from monitor.export.runtime import scripts
from monitor.export.runtime.expectations import is_at
from monitor.export.runtime.text import affirms
from monitor.steps.chat.contrast import sum_question

SETTINGS = {
    "URL": '"http://Example.com:80/app"',
    "ALLOWED_ORIGINS": '["https://id.example.com"]',
    "SECRETS": '{"password": "SITE_PASSWORD"}',
    "FILES": "Path()",
    "SITE_CLOSERS": "[]",
    "TIMEOUT": "1",
}
EVERY_NAME = [name for module in RUNTIME for name, one in namespace_of(module).items() if isinstance(one, Definition)]


def file_using(*names):
    tests = "def test_it(page):\n" + "".join(f"    print({name})\n" for name in names)
    parts = bundle_for(tests, SETTINGS)
    return f"{parts.above}\n\n\n{tests}\n\n{parts.below}\n"


@pytest.fixture(scope="module")
def whole_file():
    return file_using(*EVERY_NAME)


@pytest.fixture(scope="module")
def loaded(whole_file):
    module = {}
    exec(whole_file, module)
    return module


def test_every_module_of_the_runtime_can_be_copied():
    modules = {file.name.removesuffix(".py") for file in files("monitor.export.runtime").iterdir() if file.is_file()}
    assert {module.rpartition(".")[2] for module in RUNTIME} == modules - {"__init__"}
    assert len(EVERY_NAME) == len(set(EVERY_NAME))


def test_a_file_defines_all_that_it_names_and_imports_nothing_of_synthmon(whole_file):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F", "-"]
    done = subprocess.run(command, input=whole_file, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    imports = [node for node in ast.walk(ast.parse(whole_file)) if isinstance(node, ast.Import | ast.ImportFrom)]
    packages = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
    assert packages - sys.stdlib_module_names == {"idna", "pyotp", "pytest", "selenium"}


def test_only_what_is_needed_is_copied():
    source = file_using("visit")
    assert "def origin_of" in source
    assert not [name for name in ("def click", "def has_text", "def is_loopback", "TROUBLE", "pyotp") if name in source]


def test_one_name_for_two_things_is_refused(monkeypatch):
    monkeypatch.setattr(bundle, "RUNTIME", (*RUNTIME, "monitor.export.code"))  # which has a `literal` of its own
    with pytest.raises(ValueError, match="`literal` is one thing in"):
        file_using("literal", "reveal")


@pytest.mark.parametrize(
    "function",
    [text.tidy, text.words, text.has_text, placeholders.expand, site.origin_of, browser_environment, sum_question],
    ids=lambda function: function.__name__,
)
def test_the_engines_functions_are_copied_as_they_are(whole_file, function):
    assert inspect.getsource(function) in whole_file


def test_an_edit_to_the_engine_reaches_the_next_export(tmp_path):
    package = Path(shutil.copytree(str(files("monitor")), tmp_path / "monitor", symlinks=True))
    edits = {
        "engine/expectation.py": ("|nicht", "|nicht|jamais"),
        "pilots/notices.py": ("bad gateway", "worse gateway"),
        "browser/launch.py": ("TZ TZDIR", "TZ TZDIR TZFILE"),
        "browser/user_input.py": ('"color", ', '"color", "season", '),
        "browser/js/controls.js": ('"aria-placeholder"', '"aria-prompt"'),
        "browser/js/dom.js": ("symbols|awesome", "symbols|awesome|dingbats"),
    }
    for name, (old, new) in edits.items():
        (package / name).write_text((package / name).read_text().replace(old, new))
    export = f"from monitor.export.bundle import bundle_for; print(bundle_for('say_freely', {SETTINGS}).below)"
    done = subprocess.run([sys.executable, "-c", export], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [new for _, new in edits.values() if new not in done.stdout] == []


def test_page_scripts_are_written_whole_and_hide_nothing_of_the_engines(loaded):
    names = [name for name in vars(scripts) if name.isupper()]
    assert {name: loaded[name] for name in names} == {name: "\n" + getattr(scripts, name) for name in names}
    own = {name for script in names for name in declarations_in(own_script(script.lower()))}
    assert not own & declarations_in(page_script("dom") + page_script("controls")).keys()


@pytest.mark.parametrize(
    ("shown", "wanted", "holds"),
    [
        ("Total: 12.50", "total: 12.50", True),
        ("Total: 12.50", "Total: 12", False),
        ("Total: 12.50", "Total: 12.", False),
        ("Total: 12.50", ".50", False),
        ("Total: 12.50", "12,50", False),
        ("Unpaid", "Paid", False),
        ("It couldn’t be saved", "saved", False),
        ("It is not\u00a0paid\nin full", "paid in full", False),
        ("Why not\nSaved", "saved", True),
    ],
)
def test_text_is_whole_words_and_numbers_that_are_not_denied(shown, wanted, holds):
    assert affirms(shown, wanted) is holds


@pytest.mark.parametrize("path", ["/no-billing", "/billing-error", "/login?next=/billing"])
def test_an_address_is_not_one_that_only_mentions_it(path):
    assert is_at("https://example.com/billing?page=2", "billing") and not is_at(f"https://example.com{path}", "billing")


def test_only_the_sites_origins_are_trusted(loaded):
    trusted = ["http://example.com/", "https://example.com/a", "https://id.example.com/"]
    others = ["http://example.com:81/", "http://other.example\\@example.com/", "about:blank", "file:///etc"]
    assert list(filter(loaded["is_trusted"], trusted + others)) == trusted


def test_scrubbing_hides_each_spelling_and_leaves_placeholders_whole(loaded, monkeypatch):
    monkeypatch.setenv("SITE_PASSWORD", "word")
    assert loaded["scrub"]("WORD d29yZA {{ password }} {{word}}") == "{{ password }} " * 3 + "{{{{ password }}}}"
