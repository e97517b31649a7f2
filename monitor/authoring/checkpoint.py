"""Where `generate` keeps its place in a plan, and the evidence of its trial runs."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from monitor.authoring.flow_specs import FlowSpec
from monitor.authoring.plan import Unusable
from monitor.store.files import locked_if_free
from monitor.store.home import Home

FORMAT = 1  # of the graph's state, kept as the database's user_version


def folder_for(home: Home, plan: Path) -> Path:
    return home.path / "authoring" / hashlib.sha256(bytes(plan.resolve())).hexdigest()[:12]


def thread_id(specs: list[FlowSpec], *, overwrite: bool) -> str:
    """A hash of all that the finished scenarios depended on, so that an edited plan starts afresh."""
    inputs = f"[[{', '.join(map(_hashed_text, specs))}], {overwrite}]"
    return hashlib.sha256(inputs.encode()).hexdigest()[:16]


def _hashed_text(spec: FlowSpec) -> str:
    """This spelling is part of the format: with any other, no stored checkpoint would be found again."""
    scenario, services = spec.scenario, spec.services
    expected = ", ".join(
        f"Expected(text={one.statement!r}, source={one.source!r}, contradiction={one.contradiction!r})"
        for one in scenario.expected
    )
    return (
        f"({spec.name!r}, Scenario(title={scenario.title!r}, description={scenario.description!r}, "
        f"steps={scenario.steps!r}, expected=[{expected}], cleanup={scenario.cleanup!r}, "
        f"settings={scenario.settings!r}), {spec.header!r}, {spec.seed!r}, {services.site.url!r}, {services.has_model})"
    )


@contextmanager
def checkpoint(home: Home, folder: Path, *, restart: bool) -> Iterator[SqliteSaver]:
    """Raises Unusable."""
    home.create()
    with locked_if_free(home.lock("plan", folder.name)) as is_ours:
        if not is_ours:
            raise Unusable("another `synthmon generate` is working on this plan; wait for it to end")
        if restart:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / "checkpoint.db"
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            _require_format(connection, path)
            yield SqliteSaver(connection)


def _require_format(connection: sqlite3.Connection, path: Path) -> None:
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError as error:
        raise Unusable(f"{path} is damaged ({error}); pass --restart to begin again") from None
    if version > FORMAT:
        raise Unusable(f"{path} was written by a newer synthmon; upgrade, or pass --restart to begin again")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
