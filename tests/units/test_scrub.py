import base64
import hashlib
import html
import json
import quopri
import unicodedata
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from monitor.domain import scrub as scrubbing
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


GARBLINGS = [
    lambda text: text.encode().decode("latin-1"),
    lambda text: text.encode().decode("cp1252", errors="replace"),
    lambda text: text.encode().decode("cp1251", errors="replace"),
    lambda text: json.dumps(text.encode().decode("latin-1"))[1:-1],
    lambda text: quote(text.encode().decode("latin-1")),
    lambda text: repr(bytearray(text.encode()))[12:-2],
    lambda text: json.dumps(repr(text.encode()))[3:-2],
    lambda text: unicodedata.normalize("NFD", text),
]
LOSSES = [
    lambda text: text.encode("ascii", errors="replace").decode(),
    lambda text: text.encode("latin-1", errors="replace").decode(errors="replace"),
    lambda text: text.encode().decode("latin-1").encode().decode("latin-1"),
    lambda text: quote(text, encoding="cp850", errors="xmlcharrefreplace"),
    lambda text: quopri.encodestring(text.encode()).decode(),
]


@pytest.mark.parametrize("secret", ["Zwölf-Boxkämpfer9", "Élan voilà 2026€", "Пароль-Зимний", "密码很安全88", "pä55!"])
def test_a_secret_is_found_in_the_wrong_encoding(secret):
    scrub, has_enough_ascii = scrubber(password=secret), secret[0] in "ZÉ"
    for garble in GARBLINGS + LOSSES * has_enough_ascii:
        assert scrub(f"Not <{garble(secret)}>") == "Not <{{ password }}>"


def test_a_secret_is_found_in_a_legacy_encoding_or_transliterated():
    scrub = scrubber(a="Пароль-Зимний", b="Zwölf-Boxkämpfer9")
    assert scrub(quote("Пароль-Зимний", encoding="cp1251")) == "{{ a }}"
    assert scrub("Zwoelf-Boxkaempfer9 Zwolf-Boxkampfer9 Zwlf-Boxkmpfer9") == "{{ b }} {{ b }} {{ b }}"


@pytest.mark.parametrize("secret", ["Senha-manhã", "/ã=/Ã0ÃÃ"])
def test_a_letter_whose_encoding_starts_as_its_capitals_does_is_found(secret):
    assert scrubber(password=secret)(f"?p={quote(secret)}") == "?p={{ password }}"


def test_little_ascii_does_not_make_other_words_a_secret():
    text = "Josh, Jos? and 123456 or Müller"
    assert scrubber(a="José", b="пароль123456", c="Möller1")(text) == text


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


KEY = "KRUGS4ZANFZSAYJAORSXG5BANNSXSIJB"
GAPS = ["", " ", "-", " - ", "\n", "\r\n\t", "\xa0", "\u200b", "·", "_", "%20", "+", "&nbsp;", "\\n", "</b><b class=x>"]


@given(st.lists(st.sampled_from(GAPS), min_size=31, max_size=31), st.sampled_from([str.upper, str.lower]))
def test_a_key_is_found_whatever_separates_its_characters(gaps, case):
    shown = "".join(letter + gap for letter, gap in zip(case(KEY), [*gaps, ""], strict=True))
    scrub = scrubber(totp_secret=KEY, pin="S4ZA")
    assert scrub(f"Straße: {shown}.") == scrub(scrub(f"Straße: {shown}.")) == "Straße: {{ totp_secret }}."


@given(st.sets(st.integers(1, 31), min_size=1), st.sampled_from(["", "\n"]))
def test_each_piece_of_a_split_key_becomes_the_placeholder(cuts, joint):
    edges = [0, *sorted(cuts), 32]
    pieces = [KEY[start:end] for start, end in zip(edges, edges[1:], strict=False)]
    scrubbed = scrubber(key=KEY).pieces(["Your key", "", *pieces, "Next"], joint)
    assert scrubbed == ["Your key", "", *["{{ key }}"] * len(pieces), "Next"]


@pytest.mark.parametrize(
    ("secret", "shown"),
    [
        ("492817", "492 817"),
        ("hunter2", "h u n t e r 2"),
        ("!Tr0ub4dor&3?", "! Tr0u b4do r&3 ?"),
        ("ABCD-EFGH-1234", "abcd efgh 1234"),
        ("große-Straße-17", "GROSSE STRASSE 17"),
    ],
)
def test_a_shorter_secret_is_found_in_groups(secret, shown):
    assert scrubber(it=secret)(f"Use {shown} now") == "Use {{ it }} now"


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("1234", "12:34, or $12.34 on pages 1 2 3 4"),
        ("admin", "Add an ad min"),
        ("signin", "Sign in"),
        ("Welcome1!", "Welcome\n1 new message"),
        ("testaccount", "The latest accounts"),
        ("monitoring@example.com", "https://monitoring.example.com"),
        ("mypassword", "Show my {{ password }}"),
    ],
)
def test_ordinary_text_that_has_a_secrets_letters_is_left_alone(secret, text):
    assert scrubber(password=secret)(text) == text


def test_long_runs_of_separators_and_near_misses_do_not_hang():
    scrub = scrubber(password="correct horse", key=KEY)
    for text in ("correct" + "%20" * 5000, "K" + " -" * 100_000, "K R U G " * 20_000, "<a " * 20_000):
        assert scrub(text) == text


def test_a_new_secret_adds_no_work_for_the_earlier_ones_and_they_stay_hidden(monkeypatch):
    built, any_form = [], scrubbing._any_form
    monkeypatch.setattr(scrubbing, "_any_form", lambda secret: built.append(secret) or any_form(secret))
    scrub, tokens = Scrubber(), [hashlib.md5(bytes([number])).hexdigest() for number in range(60)]
    for token in tokens:
        scrub.add("session", token)
        assert scrub(f"sid={token}") == "sid={{ session }}"
    assert built == tokens
    assert {scrub(base64.b64encode(token.encode()).decode()) for token in tokens} == {"{{ session }}"}


def test_a_text_that_was_clean_is_scrubbed_once_its_secret_is_known():
    scrub = Scrubber()
    scrub.add("password", "correct-horse")
    assert scrub("Your key is k7Qx92mmT4") == "Your key is k7Qx92mmT4"
    scrub.add("key", "k7Qx92mmT4")
    assert scrub("Your key is k7Qx92mmT4") == "Your key is {{ key }}"
