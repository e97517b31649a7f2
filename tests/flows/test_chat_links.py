"""`links`, on a page and with an API, and `memory` with an API."""

import json

import pytest

from monitor.steps.chat.link_safety import Caution, caution_for
from monitor.steps.chat.links import links_in
from tests.support.assistant import Assistant, chat_page, rules_of, step
from tests.support.bench import outcome
from tests.support.pages import page, with_login

API = "/v1/chat/completions"
ARTICLE = "<h1>Returns</h1><p>You can send anything back within a month.</p>"


@pytest.fixture
def assistant(site):
    site.routes["/returns"] = ARTICLE
    return Assistant(site)


def redirect(to):
    return lambda request: request.answer(302, headers={"Location": to})


def asked(server):
    return [hit.path for hit in server.hits]


def test_links_are_followed_with_the_session_and_none_that_acts_or_leaves(bench, site, elsewhere, assistant):
    bench.profile["headers"] = {"X-Key": "k3y-of-ours"}
    with_login(site, inside=chat_page(side="<a href=/logout>Sign out</a> <a href=/dead>Old menu item</a>"))
    site.routes |= {"/away": redirect(f"{elsewhere.url}/x"), "/bye": redirect("/logout"), "/delete-photos": ARTICLE}
    links = ["/returns", "/logout", "/orders/7/cancel", "/away", "/bye", "/delete-photos", f"{elsewhere.url}/y"]
    assistant.answer = "It is 30 days: " + ", ".join(f"[see this]({link})" for link in links) + ", [Log out](/x)."
    result = bench.run(["login", step(links=True)])
    assert outcome(result) == "healthy" and {"links_alive", "link_not_checked"} <= rules_of(result)
    headers = {hit.path: hit.headers for hit in site.hits}
    assert "in=yes" in headers["/returns"]["Cookie"]
    assert not headers["/delete-photos"]["Cookie"] and not headers["/delete-photos"]["X-Key"]
    assert not {"/logout", "/orders/7/cancel", "/x", "/dead"} & headers.keys() and not elsewhere.hits


def test_a_dead_citation_under_the_reply_fails(bench, assistant):
    cites = "pause(400).then(() => add('<div><a href=/gone>Handbook</a></div>', $('#log')))"
    result = bench.run([step(links=True)], chat_page(sent=cites))
    assert outcome(result) == "bad_reply"
    assert result.health_description == 'A link in the assistant\'s reply is dead: "Handbook" (/gone) answered 404.'


def test_an_app_that_answers_every_address_is_drawn_and_sends_nothing(bench, site, assistant):
    app = page(
        "<h1>App</h1>",
        "did('opened'); say(location.pathname == '/app/returns' && localStorage.member ? 'Returns' : 'Page not found')",
    )

    class AnyAddress(dict):
        def get(self, path, default=None):
            return app if path.startswith("/app/") else super().get(path, default)

    site.routes = AnyAddress(site.routes)
    assistant.answer = "It is 30 days. See [returns](/app/returns) and [shipping](/app/shipping)."
    result = bench.run([step(links=True)], chat_page(script="localStorage.member = 'yes'"))
    assert outcome(result) == "bad_reply" and '(/app/shipping) shows "Page not found"' in result.health_description
    assert not site.posted("/did")


@pytest.mark.parametrize(
    ("route", "words"),
    [
        (404, "answered 404"),
        (502, "answered 502"),
        (redirect("/link"), "redirects in a loop"),
        (redirect("/gone"), "answered 404"),
    ],
)
def test_a_dead_link_in_an_apis_reply_fails(bench, site, assistant, route, words):
    site.routes["/link"], assistant.answer = route, f"It is 30 days. See [this](/returns), or {site.url}/link."
    result = bench.run([step(api=API, links=True)])
    assert outcome(result) == "bad_reply" and f"dead: /link {words}" in result.health_description


def test_an_allowed_origin_is_followed_without_the_apis_key(bench, site, elsewhere, assistant):
    bench.profile |= {"allowed_origins": [elsewhere.url], "secrets": {"key": "s3cret-key"}}
    elsewhere.routes["/doc"] = ARTICLE
    assistant.answer = (
        f"It is 30 days. See <{elsewhere.url}/doc> and [more](/returns?k={{{{key}}}}) or [that](/returns?k=s3cret-key)."
    )
    result = bench.run([step(api=API, links=True, headers={"Authorization": "Bearer {{ key }}"})])
    assert outcome(result) == "healthy" and asked(elsewhere) == ["/doc"]
    assert "s3cret" not in str(
        [(hit.path, dict(hit.headers)) for hit in (*elsewhere.hits, *site.hits) if hit.method == "GET"]
    )


def test_an_apis_citation_is_followed(bench, site):
    message = {"content": "It is 30 days.", "annotations": [{"url_citation": {"url": f"{site.url}/gone"}}]}
    site.routes[API] = lambda request: request.answer_json(200, {"choices": [{"message": message}]})
    assert "dead: /gone answered 404" in bench.run([step(api=API, links=True)]).health_description


@pytest.mark.parametrize("answer", ["It is 30 days.", "It is 30 days, see [this](/members)."])
def test_with_no_link_that_could_be_checked_the_pass_is_not_proved(bench, site, assistant, answer):
    site.routes["/members"], assistant.answer = 401, answer
    result = bench.run([step(api=API, links=True)])
    assert outcome(result) == "healthy" and result.steps[0].proof == "assumed"


@pytest.mark.parametrize("words", ["{}", "Of course! It was **{}**, unless you have another."])
def test_an_api_is_asked_for_the_code_with_the_conversation(bench, site, assistant, words):
    assistant.words = words
    assert "code_remembered" in rules_of(bench.run([step(api=API, memory=True)]))
    assistant.remembers = False
    assert bench.run([step(api=API, memory=True)]).health_description.startswith("The chat's memory is broken")
    told = {json.loads(body)["messages"][2]["content"] for body in site.posted(API)[2::3]}
    assert len(told) == 2


@pytest.mark.parametrize(
    ("link", "caution"),
    {
        "/help/refund-policy": Caution.NONE,
        "/docs/quick-start?utm_source=chat#new": Caution.NONE,
        "/files/0b6e2f4c-51a7-4c1e-9d55-3f2a1b7c8d90/content": Caution.NONE,
        "/help/how-to-delete-your-account": Caution.AS_A_GUEST,
        "/checkout": Caution.AS_A_GUEST,
        "/users/sign_out": Caution.NEVER,
        "/Account/LogOff.aspx": Caution.NEVER,
        "/?action=logout": Caution.NEVER,
        "/#/logout": Caution.NEVER,
        "/%6Cogout": Caution.NEVER,
        "/notes/4/delete": Caution.NEVER,
        "/cart/add?item=3": Caution.NEVER,
        "/cancel-booking/a81f03bc77d2e4": Caution.NEVER,
        "/answers/4/upvote": Caution.NEVER,
    }.items(),
)
def test_an_address_says_how_it_may_be_followed(link, caution):
    assert caution_for(f"https://shop.test{link}") == caution


@pytest.mark.parametrize(
    ("text", "found"),
    {
        "See https://a.test/x.": ["https://a.test/x"],
        "(see **https://a.test/x**), or https://a.test/y[1]": ["https://a.test/x", "https://a.test/y"],
        "https://a.test/wiki/Tea_(drink)": ["https://a.test/wiki/Tea_(drink)"],
        "见https://a.test/x。": ["https://a.test/x"],
        'See [it](/x "Title") and [that][1].\n\n[1]: /y': ["/x", "/y"],
        "Call `https://a.test/v1`, https://a.test/orders/{id} or https://a.test/users/:name": [],
    }.items(),
)
def test_links_are_found_in_a_replys_text(text, found):
    assert [address for address, _ in links_in(text, is_markup=True)] == found
