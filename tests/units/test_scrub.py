import base64
import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from monitor.domain.scrub import Scrubber

ENCODINGS = [
    str,
    str.upper,
    html.escape,
    lambda text: quote(text, safe=""),
    lambda text: quote(quote_plus(text)),
    lambda text: json.dumps(text)[1:-1],
    lambda text: quote_plus(json.dumps(text)[1:-1]),
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
]
secrets = st.text("aZ09 &<>\"'\\/%+=üßé密🔑", min_size=6, max_size=20).map(lambda middle: f"k{middle}q")


def scrubber(**named):
    scrub = Scrubber()
    for name, value in named.items():
        scrub.add(name, value)
    return scrub


@given(secrets, st.sampled_from(ENCODINGS), st.text("xy ,", max_size=5), st.text("xy ,", max_size=5))
def test_any_listed_form_becomes_the_placeholder(secret, encode, before, after):
    assert scrubber(password=secret)(before + encode(secret) + after) == f"{before}{{{{ password }}}}{after}"


@given(secrets, st.text("abc:", max_size=7))
def test_a_secret_inside_longer_base64_is_found(secret, prefix):
    assert "{{ password }}" in scrubber(password=secret)(base64.b64encode(f"{prefix}{secret}!".encode()).decode())


def test_a_short_secret_is_a_whole_word_and_scrubbing_twice_changes_nothing():
    scrub = scrubber(username="user", password="password")
    once = scrub("User password for users?q=a%20user")
    assert once == scrub(once) == "{{ username }} {{ password }} for users?q=a%20{{ username }}"


any_secret = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Z"]), min_size=8, max_size=12)


@settings(max_examples=60)
@given(any_secret, st.text(max_size=8), st.text(max_size=8))
def test_no_form_of_any_secret_survives_in_any_text(secret, before, after):
    scrub = scrubber(password=secret)
    for encode in ENCODINGS:
        clean = scrub(before + encode(secret) + after)
        assert "{{ password }}" in clean and encode(secret) not in clean.replace("{{ password }}", "\0")


@given(st.text("ae12", min_size=1, max_size=3), st.integers(1, 999))
def test_a_short_secret_leaves_references_and_labels_whole(secret, number):
    line = f'[e{number}] button "Save 2121 areas" value="{{{{ password }}}}"'
    assume(secret != f"e{number}")
    assert scrubber(password=secret)(f"{line} {secret}") == f"{line} {{{{ password }}}}"
