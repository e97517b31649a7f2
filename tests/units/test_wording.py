import pytest

from monitor.domain.text import has_text
from monitor.pilots import notices
from monitor.pilots.repair import contradicts


@pytest.mark.parametrize(
    ("text", "wanted", "found"),
    [
        ("It’s  PAID.", "it's paid", True),
        ("Unpaid", "Paid", False),
        ("Welcome to Acme™ Cloud", "Acme Cloud", True),
        ("Welcome to Acme", "Acme®", True),
        ("12.50", "12", False),
        ("1,767", "767", False),
        ("so 767.", "767", True),
        ("首都是巴黎。", "巴黎", True),
    ],
)
def test_text_is_matched_by_whole_words_and_numbers(text, wanted, found):
    assert has_text(text, wanted) is found


@pytest.mark.parametrize(
    "text",
    [
        "Error",
        "ValueError: bad input",
        '{"error": "nope"}',
        "I'm having trouble connecting right now.",
        "The model is currently overloaded.",
        "Ein Fehler ist aufgetreten.",
        "Fine so far. " * 40 + "Error: stream closed",
    ],
)
def test_reads_as_a_failure(text):
    assert notices.is_failure(text)


@pytest.mark.parametrize(
    "text",
    [
        "I am unable to feel emotions, but thanks for asking.",
        "Sorry, I can't help with that.",
        "Trial and error is a fine way to learn.",
        "If something went wrong, look at the logs first. " + "Then read on. " * 30,
    ],
)
def test_does_not_read_as_a_failure(text):
    assert not notices.is_failure(text)


@pytest.mark.parametrize(
    ("old", "new", "differ"),
    [
        ("Save", "Cancel", True),
        ("Save", "Don't save", True),
        ("Invoice 12", "Invoice 13", True),
        ("Billing", "Settings", True),
        ("Save", "Enregistrer", False),
        ("Sign in", "Continue", False),
    ],
)
def test_labels_that_are_known_to_differ(old, new, differ):
    assert contradicts(old, new) is differ
