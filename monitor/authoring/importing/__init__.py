"""Turns checks that were written for other tools into flows. Each format's reader gives drafts to one writer."""

from pathlib import Path

from monitor.authoring.importing import gatus, playwright, python, recorder
from monitor.authoring.importing.form import Draft, Unreadable
from monitor.authoring.importing.signing_in import settle_secrets
from monitor.config.document import MAX_BYTES

_SCRIPTS = (".ts", ".js", ".mts", ".mjs", ".cts", ".cjs", ".tsx", ".jsx")
_NO_EXTRA = "tree-sitter is not installed; install synthmon with its `import` extra, as in: pip install '.[import]'"
_FORMATS = "give a Chrome Recorder file (.json), a Playwright test (.ts, .js, .py) or a Gatus configuration (.yaml)"


def read(path: Path, site: str | None = None) -> list[Draft]:
    """Returns a draft for each check in the file. `site` is where bare paths lead. Raises Unreadable."""
    try:
        drafts = _drafts_in(_text_of(path), path.suffix.lower(), site)
    except RecursionError:
        raise Unreadable("is nested too deeply to be read; split it") from None
    for draft in drafts:
        settle_secrets(draft)
        draft.list_what_steps_lack()
    return drafts


def _drafts_in(text: str, suffix: str, site: str | None) -> list[Draft]:
    if suffix == ".json":
        return [recorder.read(text)]
    if suffix in (".yaml", ".yml"):
        return gatus.read(text)
    if suffix == ".py":
        return playwright.read(python.statements(text), site)
    if suffix not in _SCRIPTS:
        raise Unreadable(f"is not a kind of file that can be imported; {_FORMATS}")
    try:
        from monitor.authoring.importing import typescript
    except ImportError:
        raise Unreadable(_NO_EXTRA) from None
    return playwright.read(typescript.statements(text), site)


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Unreadable("is larger than 1 MB; split it")
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror}); {_FORMATS}") from None
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text; save it as UTF-8") from None
