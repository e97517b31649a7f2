"""The page on publishing a status page opens with an example that works."""

from pathlib import Path

from tests.docs.test_tasks import demo, newcomer, reader  # noqa: F401


def test_publish_a_status_page(reader):  # noqa: F811
    reader.open("publish-a-status-page")
    assert all("moving to a new database" in Path("public", name).read_text() for name in ("index.html", "feed.xml"))
    assert "Help desk" in Path("public/badges/help-desk.svg").read_text()
