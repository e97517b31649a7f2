import json
import re
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from bs4 import BeautifulSoup

from monitor.web.demo_site import DemoSite, reply_to


class Visitor:
    def __init__(self, site):
        self.site = site
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def open(self, path, body=None):
        try:
            response = self.opener.open(self.site.url + path, None if body is None else body.encode(), timeout=30)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def sign_in(self, **form):
        return self.open("/login", urlencode({"email": self.site.username, "password": self.site.password} | form))

    def say(self, message):
        return self.open("/api/chat", json.dumps({"message": message}))


@pytest.fixture
def visitor():
    with DemoSite() as site:
        yield Visitor(site)


def test_pages_and_chat_need_a_session(visitor):
    assert "Welcome back" in visitor.open("/billing")[1]
    assert visitor.say("Hello")[0] == 401
    visitor.sign_in()
    assert "Invoices" in visitor.open("/billing")[1]
    assert visitor.say("What is 417 plus 382?") == (200, reply_to("417 382"))
    visitor.open("/logout", "")
    assert visitor.say("Hello")[0] == 401


def test_a_refused_sign_in_says_so_and_keeps_the_email_as_text(visitor):
    email = '"><script>alert(1)</script> $title'
    status, text = visitor.sign_in(email=email)
    page = BeautifulSoup(text, "html.parser")
    assert (status, page.find(role="alert").text) == (401, "Incorrect email or password.")
    assert page.find(type="email")["value"] == email
    assert page.script is None


def test_an_outage_breaks_the_chat_and_leaves_the_page_as_it_was(visitor):
    visitor.site.set_state("redesigned")
    before = visitor.sign_in()
    visitor.site.set_state("outage")
    assert visitor.sign_in() == before
    assert visitor.say("Hello")[0] == 500


def test_the_redesign_renames_two_buttons_and_every_id_and_class(visitor):
    def look():
        page = BeautifulSoup(visitor.open("/login")[1] + visitor.sign_in()[1], "html.parser")
        ids = {tag["id"] for tag in page.select("[id]")}
        assert set(re.findall(r'getElementById\("(.*?)"', visitor.open("/chat.js")[1])) <= ids
        classes = {name for tag in page.select("[class]") for name in tag["class"]}
        return [button.text for button in page.select("main form button:not([type=button])")], ids | classes

    old_buttons, old_names = look()
    visitor.site.set_state("redesigned")
    new_buttons, new_names = look()
    assert (old_buttons, new_buttons) == (["Sign in", "Send"], ["Log in", "Ask"])
    assert not old_names & new_names


def test_nothing_is_loaded_from_outside(visitor):
    texts = [
        visitor.sign_in()[1],
        *(visitor.open(path)[1] for path in ["/login", "/billing", "/style.css", "/chat.js"]),
    ]
    assert re.findall(r"https?://|[\"'(]//", "".join(texts)) == []


@pytest.mark.parametrize("body", ["", "[]", '{"message": 7}'])
def test_a_malformed_chat_request_is_refused(visitor, body):
    visitor.sign_in()
    assert visitor.open("/api/chat", body)[0] == 400


def test_an_unknown_state_lists_the_known_ones(visitor):
    with pytest.raises(ValueError, match="normal, redesigned, outage"):
        visitor.site.set_state("down")


@pytest.mark.parametrize(("question", "total"), [("What is 417 + 382?", "799"), ("Add -1.5 to 4.", "2.5")])
def test_two_numbers_get_their_sum(question, total):
    assert f"gives {total}." in reply_to(question)


@pytest.mark.parametrize("question", ["How are you?", "I have 1 question", "1, 2 or 3?"])
def test_anything_else_gets_small_talk(question):
    assert re.fullmatch(r"\D{20,}", reply_to(question))
