import sqlite3
from contextlib import closing

import pytest

from monitor.store.database import MIGRATIONS
from monitor.store.home import Home
from monitor.store.last_good import load, save

SECRET = b"password: correct-horse-battery"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "state ?#%")


def execute(home, query):
    with closing(sqlite3.connect(home.database, isolation_level=None)) as database:
        return database.execute(query).fetchall()


def test_a_value_is_read_back_by_its_name_and_loading_creates_nothing(home):
    assert load(home, "files") is None
    assert not home.path.exists()
    save(home, "files", b"earlier")
    save(home, "files", SECRET)
    before = set(home.path.rglob("*"))
    assert (load(home, "files"), load(home, "destinations")) == (SECRET, None)
    assert set(home.path.rglob("*")) == before


def test_the_database_alone_reveals_nothing(home):
    save(home, "files", SECRET)
    assert b"horse" not in b"".join(path.read_bytes() for path in home.path.glob("history.*"))
    key = home.path / "last_good.key"
    assert key.stat().st_mode & 0o777 == 0o600
    key.unlink()
    assert load(home, "files") is None


def test_an_unchanged_value_is_not_written_again(home):
    save(home, "files", SECRET)
    before = execute(home, "SELECT value FROM last_good")
    save(home, "files", SECRET)
    assert execute(home, "SELECT value FROM last_good") == before


@pytest.mark.parametrize(
    "harm",
    [
        lambda home: (home.path / "last_good.key").write_bytes(b"short"),
        lambda home: (home.path / "last_good.key").write_bytes(bytes(32)),
        lambda home: execute(home, "UPDATE last_good SET value = x'01'"),
        lambda home: execute(home, "UPDATE last_good SET value = 7"),
        lambda home: home.database.unlink(),
    ],
)
def test_a_value_that_cannot_be_read_is_replaced(home, harm):
    save(home, "files", SECRET)
    harm(home)
    assert load(home, "files") is None
    save(home, "files", SECRET)
    assert load(home, "files") == SECRET


def test_a_damaged_database_is_only_logged(home, caplog):
    save(home, "files", SECRET)
    home.database.write_bytes(b"not a database" * 500)
    save(home, "files", b"later")
    assert load(home, "files") is None
    assert "could not be stored" in caplog.text


def test_a_newer_database_is_left_as_it_is(home, caplog):
    save(home, "files", SECRET)
    execute(home, "PRAGMA user_version = 999")
    save(home, "files", b"later")
    execute(home, f"PRAGMA user_version = {len(MIGRATIONS)}")
    assert load(home, "files") == SECRET
    assert "newer synthmon" in caplog.text
