"""Tokens in addresses are blanked by their shape, and everything else stays readable."""

import base64
import random
import string
import uuid

import pytest

from monitor.domain.site import Site
from monitor.domain.url_secrets import referenced_parts, without_tokens
from monitor.domain.vault import Vault

TOKEN = "Qx7Lw2Zp9Vt4Kd8Rm3Hs"
HEX = "9f86d081884c7d659a2feaa0c55ad015"
UUID = "550e8400-e29b-41d4-a716-446655440000"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"


@pytest.mark.parametrize(
    ("place", "token"),
    [
        *((place, token) for place in ("/a?auth={}", "/a?x=1&z={}&y=2") for token in (TOKEN, HEX, UUID, JWT)),
        *((place, token) for place in ("/reset/{}/", "/#/in/{}", "/a#{}", "/a?{}") for token in (TOKEN, HEX, JWT)),
        ("/a?id={}", TOKEN),
        ("/a?session_id={}", UUID),
        ("/a?code={}", "48151623"),
        ("/a;jsessionid={}?b=1", HEX.upper()),
        ("/a?u[t]={}", "q8%2BZ3k%2FfW1xPz0aB7cQ%3D%3D"),
        ("/a?next={}", f"%2Fcb%3Fz%3D{TOKEN}"),
        ("/{}/getMe", f"bot4711:AAH-{TOKEN}"),
        ("/calendar/{}", f"{TOKEN}.ics"),
        ('<a href="/out?a=1&amp;z={}">Leave</a>', TOKEN),
        ("GET wss://shop.example/live?z={}. It broke.", TOKEN),
    ],
)
def test_a_token_is_blanked_wherever_it_is_in_an_address(place, token):
    assert without_tokens(place.format(token)) == place.format("…") == without_tokens(place.format("…"))


@pytest.mark.parametrize(
    "address",
    [
        f"/orders/{UUID}/items/1234567890123456789",
        f"/orders?id={UUID}&customerId=507f1f77bcf86cd799439011",
        "/users/507f1f77bcf86cd799439011/cards/cus_NffrFeUfNV2Hib/01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "/blog/2026/12/how-to-bake-bread-in-10-steps-4f2a9c1d8e3b#what-you-will-need",
        "/report?from=2026-12-01T00%3A00%3A00.000Z&to=20261231&at=1767225600000&sort=-created_at",
        "/search?q=internationalization+best%20practices&tag=Geschwindigkeitsbegrenzung&in=strengths",
        "/search?q=%E6%9D%B1%E4%BA%AC%E3%81%AE%E5%A4%A9%E6%B0%97&by=ana.lima%40example.com",
        "/notes?title=Test+20261225T134354Z-68a0de&next=%2Faccount%2Fbilling%2Finvoices",
        f"/assets/index-DiwrgTda.js?v=3f2a9c1d /static/main.{HEX}.chunk.css /fonts/{TOKEN}.woff2",
        "/graphql?operationName=GetUserProfileById&utm_campaign=spring_sale_2026",
        "/api/v2/getMonthlyReportSummary2026/INV-2026-000123/Quarterly_Report_2026_Q4.pdf",
        "Order #A1B2C3D4E5F6G7 is ready",
        "https://d111111abcdef8x7k2m9q4w.cdn.example/a?z={{ token }}",
    ],
)
def test_an_ordinary_address_stays_as_it_is(address):
    assert without_tokens(address) == address


@pytest.mark.parametrize(
    "make",
    [
        lambda draw: draw.randbytes(16).hex(),
        lambda draw: base64.urlsafe_b64encode(draw.randbytes(24)).decode(),
        lambda draw: "".join(draw.choices(string.ascii_letters + string.digits, k=24)),
        lambda draw: "".join(draw.choices(string.ascii_letters, k=32)),
        lambda draw: "".join(draw.choices(string.ascii_lowercase + string.digits, k=32)),
        lambda draw: f"{uuid.UUID(int=draw.getrandbits(128)).hex}-{draw.randrange(10**6)}",
    ],
)
@pytest.mark.parametrize("place", ["/a?z={}", "/a/{}"])
def test_next_to_no_generated_token_passes_for_words(make, place):
    draw = random.Random(1)
    assert sum("…" not in without_tokens(place.format(make(draw))) for _ in range(2000)) <= 4


@pytest.mark.parametrize(
    ("url", "value", "text", "shown"),
    [
        ("/bot{}/", "hunter2-plum", "No bot hunter2-plum", "No bot {{ url_part }}"),
        ("{}", "/hooks/T01/plum4orchard", "POST /hooks/T01/plum4orchard", "POST /{{ url_part }}"),
        ("/{}/", "en", "GET /en/entries, en route", "GET /{{ url_part }}/entries, en route"),
        ("/?team={}", "plum", "A plum at /a?team=plum", "A plum at /a?team={{ url_part }}"),
        (f"/ping/{UUID}", f"https://shop.example/ping/{UUID}", f"GET /ping/{UUID}", "GET /ping/{{ url_part }}"),
        ("/billing", "https://shop.example/billing", "shop.example/billing", "shop.example/billing"),
        ("/billing", "shop.example", "shop.example/billing", "shop.example/billing"),
    ],
)
def test_what_a_reference_puts_after_the_host_is_hidden(url, value, text, shown):
    url = f"https://shop.example{url.format(value)}"
    vault = Vault(Site(url, url_parts=tuple(referenced_parts(url, [value]))))
    assert vault.for_output(vault.scrub(text)) == shown
