import pytest

from monitor.domain.site import Proxy, Site, origin_of
from monitor.net.reach import address_of


def filled(header, variables=None, **site):
    site = Site(url="http://127.0.0.1", headers={"X": header}, **site)
    return site.with_headers_filled("run-17", variables or {}).headers["X"]


def test_a_header_gets_the_runs_id_and_its_variables():
    header = "{{run_id}} {{ plan }} {{ region }} {{ pin }} {{ username }}"
    site = {"vars": {"plan": "free", "region": "eu"}, "secrets": {"pin": "50%"}, "username": "a@example.org"}
    assert filled(header, {"plan": "pro"}, **site) == "run-17 pro eu 50% a@example.org"


def test_a_header_never_gets_the_password():
    assert filled("{{ password }}", password="hunter2") == "{{ password }}"


def test_a_header_stays_one_line_of_ascii():
    assert filled("{{ plan }}", {"plan": "Modèle\r\nCookie: a"}) == "Mod%C3%A8le%0D%0ACookie: a"


def test_what_a_reference_or_a_variable_gives_stays_text():
    header = "a{{ run_id }}z {{ plan }} {{ run_id }}"
    sent = filled(header, {"plan": "{{ run_id }}"}, referenced=("a{{ run_id }}z",))
    assert sent == "a{{ run_id }}z {{ run_id }} run-17"


def test_an_address_that_a_browser_would_read_differently_has_no_origin():
    assert origin_of("https://elsewhere.example\\@ours.example/") == ""


@pytest.mark.parametrize(
    ("host", "written"),
    [
        ("straße.test", "xn--strae-oqa.test"),
        ("BÜCHER。test", "xn--bcher-kva.test"),
        ("σοφος.test", "xn--0xaajbq.test"),
        ("a_b.☃.test", "a_b.xn--n3h.test"),
        ("[::1]", "[::1]"),
    ],
)
def test_a_host_is_written_as_a_browser_writes_it(host, written):
    assert origin_of(f"https://{host}/path") == f"https://{written}"
    assert Proxy.parse(f"http://{host}".replace("。", ".").replace("☃", "xn--n3h")).url == f"http://{written}:80"
    assert address_of(f"https://{host}") == (written.strip("[]"), 443)
