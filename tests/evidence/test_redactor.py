"""Which values of a body or an address are taken for credentials, and which a developer still gets to read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.domain.redactor import Redactor
from monitor.domain.site import Site
from monitor.domain.transcript import laid_out
from monitor.domain.vault import Vault

UUID = "0b9e6c1a-52f4-4c7d-9a31-7e2d8f40c6b5"


@pytest.fixture
def redactor():
    return Redactor(Vault(Site(url="https://shop.example", password="marmalade & toast")))


@pytest.mark.parametrize(
    "body",
    [
        '{"errors": {"password": ["is too short"]}, "code": "invalid_input"}',
        f'{{"order_id": "{UUID}", "max_tokens": 100, "price": 1.10, "author": "Ann", "session": null}}',
        'File "/usr/lib/python3.11/site-packages/sqlalchemy/engine/dflt.py", line 9: ECONNREFUSED in XMLHttpRequest',
        "password: too short",
        '[{"name": "password", "value": null}, {"name": "title", "value": "Tea"}]',
        '{"max_tokens": 128000, "total": 1250000, "code": 400123, "created": 1700000000}',
    ],
)
def test_what_explains_a_failure_stays(redactor, body):
    assert redactor.body(body) == body


@pytest.mark.parametrize(
    ("body", "secret"),
    [
        ('{"access_token": "plum"}', "plum"),
        ('{"newPassword": "blue whale song"}', "whale"),
        ('{"credentials": {"main": ["plum"]}}', "plum"),
        ('{"pin": 8127}', "8127"),
        ('[{"name": "csrf_token", "value": "plum42"}]', "plum42"),
        ('{"detail": [{"loc": ["body", "password"], "ctx": {"min": 8}, "input": "plum"}]}', "plum"),
        (f'{{"session_id": "{UUID}"}}', UUID),
        (f'{{"anything": "{UUID}"}}', UUID),
        ('{"log": "{\\"api_key\\": \\"plum\\"}"}', "plum"),
        ('{"cut": [1, {"secret": "plum', "plum"),
        ('{"said": "\\u006darmalade \\u0026 toast"}', "toast"),
        ('{"parts": ["marmalade", "&", "toast"]}', "toast"),
        ("{'SECRET_KEY': 'plum tree'}", "tree"),
        ("<user><apiKey>plum</apiKey></user>", "plum"),
        ('<user token="plum"/>', "plum"),
        ("Authorization: Bearer plum42", "plum42"),
        ("DB_PASSWORD=plum", "plum"),
        ("SECRET_KEY    =  'plum'", "plum"),
        ("Authorization: Token plum42", "plum42"),
        ('{"session_id": 918273645546}', "918273"),
        ('{"Authorization": ["Bearer plum"]}', "plum"),
        ('{"Cookie": ["a=fig; b=plum"]}', "plum"),
        ("could not reach redis://:plum@cache:6379", "plum"),
        ("got eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "eyJzdWIi"),
    ],
)
def test_a_credential_goes(redactor, body, secret):
    assert secret not in redactor.body(body)


def test_an_address_loses_its_account_its_fragment_and_its_tokens(redactor):
    url = "https://ann:plum@shop.example/reset/Zx8Qw3Er7Ty2Ui9Op4AsDf?key=fig&q=a%20b&w=marmalade+&+toast#fern"
    shown = "https://…@shop.example/reset/…?key=…&q=a%20b&w={{ password }}"
    assert redactor.address(url).startswith(shown)
    assert not any(secret in redactor.address(url) for secret in ("toast", "fern"))


def test_a_code_that_was_sent_as_a_number_goes(redactor):
    assert "481516" not in redactor.body('{"code": 481516}', is_sent=True)


def test_a_cookie_that_holds_a_path_leaves_addresses_whole(redactor):
    redactor.learn_from([("Cookie", "next=/checkout")])
    assert redactor.address("https://shop.example/checkout/pay") == "https://shop.example/checkout/pay"


def test_a_generic_username_stays_in_the_sentences_of_json():
    redactor = Redactor(Vault(Site(url="https://shop.example", username="monitor")))
    shown = redactor.body('{"user": "monitor", "title": "Monitor the queue"}', is_sent=True)
    assert shown == '{"user": "{{ username }}", "title": "Monitor the queue"}'


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(_JSON)
def test_json_is_laid_out_as_usual_and_stays_json_when_redacted(value):
    written = json.dumps([value])
    assert laid_out(written) == json.dumps([value], indent=2)
    json.loads(Redactor(Vault(Site(url="https://shop.example"))).body(written))
