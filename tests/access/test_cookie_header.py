"""A `Cookie` among the profile's headers goes beside the session's cookies."""

from tests.support.bench import outcome
from tests.support.pages import SIGNED_IN, with_login


def cookies_at(server, path):
    return [sorted(filter(None, hit.headers.get("Cookie", "").split("; "))) for hit in server.hits if hit.path == path]


def redirect(to, **headers):
    return lambda request: request.answer(302, headers={"Location": to} | headers)


def test_it_is_added_to_the_session_in_the_browser_and_in_requests(bench, site, elsewhere):
    with_login(site, inside=f"{SIGNED_IN}<img src=/away><img src={elsewhere.url}/pixel>")
    site.routes |= {"/api": "Fine", "/away": redirect(f"{elsewhere.url}/there")}
    elsewhere.routes["/there"] = "There"
    bench.profile["headers"] = {"cookie": "beta=on; in=no"}
    result = bench.run("- login\n- expect: Overview\n- request: /api\n- request: /away")
    assert outcome(result) == "healthy"
    assert cookies_at(site, "/")[:2] == [["beta=on", "in=no"], ["beta=on", "in=yes"]]
    assert cookies_at(site, "/api") == [["beta=on", "in=yes"]]
    assert cookies_at(elsewhere, "/there")[:2] == [[], []] and cookies_at(elsewhere, "/pixel")[0] == []


def test_a_header_origin_gets_it_without_the_session(bench, site, elsewhere):
    site.routes["/in"] = redirect(f"{elsewhere.url}/there", **{"Set-Cookie": "in=yes"})
    elsewhere.routes["/there"] = "There"
    bench.profile |= {"headers": {"Cookie": "beta=on"}, "header_origins": [elsewhere.url]}
    assert outcome(bench.run("request: /in")) == "healthy"
    assert cookies_at(elsewhere, "/there") == [["beta=on"]]


def test_a_token_in_it_is_hidden_by_itself(bench, site):
    bench.profile["headers"] = {"Cookie": "beta=on; gate=Qx7Lw2Zp9Vt4Kd8Rm3Hs"}
    site.routes["/api"] = lambda request: request.answer(403, "Qx7Lw2Zp9Vt4Kd8Rm3Hs is not on the list")
    assert bench.run("request: /api").steps[0].seen == "403: {{ header }} is not on the list"
