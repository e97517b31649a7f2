import base64
import secrets
from contextlib import closing
from urllib.parse import parse_qs

import pytest

from monitor.cli import doctor
from monitor.config.profile import MailboxOptions, read_ca
from monitor.config.project import load_project
from monitor.net.mailbox import Inbox
from monitor.steps.login.mail import code_in, is_for
from tests.support import dovecot
from tests.support.bench import USERNAME, outcome
from tests.support.pages import LOGIN_FORM, SIGNED_IN, page

pytestmark = pytest.mark.skipif(
    not dovecot.is_usable(), reason="needs dovecot 2.3, which `make test` installs with apt"
)

ASK = "<h1>Welcome back</h1><form method=post action=/session><label>Email <input name=user type=email></label><button>{}</button></form>"
SENT = "<h1>Check your inbox</h1>"
CODE_FORM = "<h1>Enter the code that we emailed you</h1><form method=post action=/code><label>Code <input name=code></label><button>Verify</button></form>"


@pytest.fixture
def post(bench):
    with dovecot.Dovecot() as server:
        bench.profile["ca"] = str(server.authority.path)
        bench.profile["mailbox"] = {
            "host": "localhost",
            "port": server.tls_port,
            "password": dovecot.MAIL_PASSWORD,
            "wait": "3s",
        }
        yield server


class Site:
    def __init__(self, site, form, then, send):
        self.token, self.code, self.site = secrets.token_urlsafe(24), str(100000 + secrets.randbelow(899999)), site
        self.link = f"{site.url}/enter?token={self.token}&next=/"
        site.routes |= {
            "/": lambda request: request.answer(
                200, page(SIGNED_IN if "in=yes" in request.headers.get("Cookie", "") else form)
            ),
            "/session": lambda request: (send(self), request.answer(200, page(then))),
            "/enter": lambda request: self.admit(request, self.token in request.path),
            "/code": lambda request: self.admit(request, parse_qs(request.body)["code"] == [self.code]),
        }

    def admit(self, request, is_right):
        return (
            request.answer(303, headers={"Location": "/", "Set-Cookie": "in=yes"})
            if is_right
            else request.answer(401, page("<p role=alert>That has expired.</p>"))
        )


def by_link(bench, post, button="Send magic link", send=None):
    del bench.profile["password"]
    return Site(
        bench.site,
        ASK.format(button),
        SENT,
        send or (lambda site: post.deliver("Sign in to Shop", f"Open this link:\n{site.link}\n")),
    )


@pytest.mark.parametrize("button", ["Send magic link", "Email me a sign-in link", "Continue"])
def test_it_follows_an_emailed_link_and_keeps_it_secret(bench, post, button):
    site = by_link(bench, post, button)
    results = [bench.run("login") for _ in range(2)]
    assert [(outcome(one), one.steps[0].proof) for one in results] == [("healthy", "proved")] * 2
    assert site.token.encode() not in bench.stored() and len(bench.site.posted("/session")) == 2
    assert [message.get_flags() for message in post.box] == ["", ""]


def test_it_takes_only_the_mail_that_it_asked_for(bench, site, post):
    def send(mine):
        post.deliver("Sign in to Shop", f"{site.url}/enter?token=somebody-elses-1234", to="other@example.org")
        post.deliver("This week's offers", f"{site.url}/enter?token=a-newsletters-1234")
        html = f"<a href='{site.url}/lock?token=0123456789'>Not you? Disable the account</a> <a href='{mine.link}'>Log in</a> <a href='{site.url}/u/ab12cd34ef'>Unsubscribe</a>"
        post.deliver("Sign in to Shop", "See the HTML.", html)

    post.deliver("Sign in to Shop", f"{site.url}/enter?token=an-old-one-1234")
    mine = by_link(bench, post, send=send)
    assert outcome(bench.run("login")) == "healthy"
    assert [hit.path for hit in site.hits if "token" in hit.path or "/u/" in hit.path] == [
        mine.link.removeprefix(site.url)
    ]


def test_a_link_that_ends_in_a_button(bench, site, post):
    mine = by_link(bench, post)
    site.routes |= {
        "/confirm": site.routes["/enter"],
        "/enter": page(
            f"<h1>Nearly there</h1><form method=post action='/confirm?t={mine.token}'><button>Continue</button></form>"
        ),
    }
    assert outcome(bench.run("login")) == "healthy" and mine.token.encode() not in bench.stored()


def test_a_link_to_another_origin_is_not_followed(bench, post, elsewhere):
    by_link(bench, post, send=lambda site: post.deliver("Sign in to Shop", f"{elsewhere.url}/enter?token={site.token}"))
    result = bench.run("login")
    assert (outcome(result), elsewhere.hits) == ("untrusted_origin", []) and elsewhere.url in result.health_description


def test_no_mail_is_the_sites_failure_and_so_is_a_dead_link(bench, site, post):
    by_link(bench, post, send=lambda site: None)
    result = bench.run("login", step_timeout="2s")
    assert outcome(result) == "login_failed" and "no mail came in 3 s" in result.health_description
    Site(site, ASK.format("Continue"), SENT, lambda mine: post.deliver("Sign in", f"{site.url}/enter?token=0123456789"))
    assert bench.run("login").verdict == "unhealthy"


@pytest.mark.parametrize("form", [LOGIN_FORM, ASK.format("Send code")], ids=["after a password", "alone"])
def test_it_types_an_emailed_code_and_keeps_it_secret(bench, site, post, form):
    if form != LOGIN_FORM:
        del bench.profile["password"]
    bench.profile["mailbox"] |= {"port": post.plain_port, "security": "STARTTLS"}
    mine = Site(
        site,
        form,
        CODE_FORM,
        lambda mine: post.deliver(
            "Welcome", f"Order 88231 is on its way.\nYour code is {mine.code}.\n© 2026 Shop, Oslo 0150"
        ),
    )
    assert [outcome(bench.run("login")) for _ in range(2)] == ["healthy"] * 2
    assert mine.code.encode() not in bench.stored()


def test_a_warning_mail_after_a_password_is_left_alone(bench, site, post):
    Site(
        site,
        LOGIN_FORM,
        "<h1>Hm</h1>",
        lambda mine: post.deliver("New sign-in", "", f"<a href='{mine.link}'>Secure my account</a>"),
    )
    assert outcome(bench.run("login")) == "login_failed" and not [hit for hit in site.hits if "token" in hit.path]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"password": "not-this-one"}, "refused its username or password"),
        ({"folder": "Gone"}, "would not open the folder Gone"),
        ({"host": "127.0.0.1"}, "mismatch"),
        ({"port": "closed"}, "could not be reached"),
    ],
)
def test_a_mailbox_that_refuses_is_never_blamed_on_the_site(bench, site, post, elsewhere, change, says):
    by_link(bench, post)
    elsewhere.stop()
    bench.profile["mailbox"] |= {"port": elsewhere.server_port} if "port" in change else change
    result = bench.run("login")
    assert (result.verdict, outcome(result), site.posted("/session")) == ("inconclusive", "mailbox_failed", [])
    assert says in result.health_description and USERNAME not in result.health_description


def test_doctor_tries_the_mailbox(bench, post):
    def status():
        bench.write("login")
        return [probe.status for probe in doctor.mailboxes(load_project(bench.root))]

    assert status() == ["ok"]
    bench.profile["mailbox"]["password"] = "not-this-one"
    assert status() == ["FAIL"]


def inbox_of(bench, **options):
    mailbox = MailboxOptions(**bench.profile["mailbox"], **options).build(USERNAME)
    return closing(Inbox(mailbox, read_ca(bench.profile["ca"], bench.root)))


def letter(body, media="text/plain", headers=""):
    return f"To: {USERNAME}\nSubject: Hello\n{headers}Content-Type: {media}\n\n".encode() + body


@pytest.mark.parametrize(("name", "encoded"), [("Entwürfe", "Entw&APw-rfe"), ("R&D", "R&-D")])
def test_a_folder_is_named_as_a_person_sees_it(bench, post, name, encoded):
    folder = post.add_folder(encoded)
    with inbox_of(bench, folder=name) as inbox:
        post.deliver_bytes(letter(b"Your code is 482913"), folder)
        assert list(map(code_in, inbox.new_mail())) == ["482913"]


def test_no_mail_is_lost_to_its_charset_or_to_a_broken_header(bench, post):
    charsets = {"windows-874": "cp874", "unknown-8bit": "utf-8", "x-none": "latin-1", "utf-16": "utf-16", "": "utf-8"}
    text = "Your code is\xa0482913"
    with inbox_of(bench) as inbox:
        for name, codec in charsets.items():
            body = base64.encodebytes(text.encode(codec))
            post.deliver_bytes(letter(body, f'text/plain; charset="{name}"', "Content-Transfer-Encoding: base64\n"))
        post.deliver_bytes(letter(b"Your code is 482913", headers='Cc: "\nFrom: a@\n'))
        mails = [mail for mail in inbox.new_mail() if is_for(mail, USERNAME, None)]
    assert list(map(code_in, mails)) == ["482913"] * 6


@pytest.mark.parametrize("part", ["<span>{}</span>", "\n  <td> {} </td>"])
def test_a_code_with_a_box_for_each_digit_is_typed_and_kept_secret(bench, site, post, part):
    def send(mine):
        digits = "".join(map(part.format, mine.code))
        post.deliver("Welcome", "See the HTML.", f"<p>Your code</p>{digits}<p>5 minutes are left.</p>")

    mine = Site(site, LOGIN_FORM, CODE_FORM, send)
    assert outcome(bench.run("login")) == "healthy" and mine.code.encode() not in bench.stored()
