"""The page on sharing learned controls opens with an example that works."""

from pathlib import Path

from tests.docs.test_tasks import demo, newcomer, reader  # noqa: F401


def test_share_learned_controls(reader):  # noqa: F811
    reader.open("share-learned-controls")
    assert 'role: link, name: "Billing"' in Path("learned/billing.yaml").read_text(encoding="utf-8")
    assert "warning" not in reader.synthmon("validate")
