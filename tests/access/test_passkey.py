import json
import subprocess
import sys

import pytest
import webauthn
from webauthn.helpers.exceptions import InvalidAuthenticationResponse
from webauthn.helpers.structs import AuthenticatorSelectionCriteria, ResidentKeyRequirement

from tests.support.bench import USERNAME, outcome
from tests.support.pages import LOGIN_FORM, SIGNED_IN, page, with_login

SCRIPT = """
const post = (path, body) => fetch(path, {method: "POST", body: JSON.stringify(body ?? {})});
async function enrol() {
  const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON(await (await post("/enrol/begin")).json());
  say((await post("/enrol/finish", await navigator.credentials.create({publicKey}))).ok ? "Added" : "Sorry");
}
async function enter(mediation) {
  const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(await (await post("/enter/begin")).json());
  if ((await post("/enter/finish", await navigator.credentials.get({publicKey, mediation}))).ok) location = "/";
}
"""
BUTTON = "<a href=/help>What is a passkey?</a><button onclick=enter()>Sign in with a passkey</button>"


class RelyingParty:
    def __init__(self, site):
        self.site, self.key, self.count, self.challenge = site, None, 0, b""
        self.expected = {"expected_rp_id": "localhost", "expected_origin": site.url}
        self.show(LOGIN_FORM)
        site.routes |= {
            "/enrol/begin": self.begin_enrolling,
            "/enrol/finish": self.enrol,
            "/enter/begin": self.begin,
            "/enter/finish": self.enter,
        }

    def show(self, form, script=""):
        with_login(
            self.site, form, page(SIGNED_IN + "<button onclick=enrol()>Add a passkey</button>", SCRIPT), SCRIPT + script
        )

    def offer(self, request, options):
        self.challenge = options.challenge
        request.answer_json(200, json.loads(webauthn.options_to_json(options)))

    def begin_enrolling(self, request):
        resident = AuthenticatorSelectionCriteria(resident_key=ResidentKeyRequirement.REQUIRED)
        self.offer(
            request,
            webauthn.generate_registration_options(
                rp_id="localhost", rp_name="Shop", user_name=USERNAME, authenticator_selection=resident
            ),
        )

    def enrol(self, request):
        made = webauthn.verify_registration_response(
            credential=request.body, expected_challenge=self.challenge, **self.expected
        )
        self.key, self.count = made.credential_public_key, made.sign_count
        request.answer(204)

    def begin(self, request):
        self.offer(request, webauthn.generate_authentication_options(rp_id="localhost"))

    def enter(self, request):
        known = {
            "credential_public_key": self.key,
            "credential_current_sign_count": self.count,
            "require_user_verification": True,
        }
        try:
            self.count = webauthn.verify_authentication_response(
                credential=request.body, expected_challenge=self.challenge, **self.expected, **known
            ).new_sign_count
        except InvalidAuthenticationResponse:
            return request.answer(401)
        return request.answer(204, headers={"Set-Cookie": "in=yes; Path=/"})


def enrol(bench, *steps):
    bench.write("login")
    command = [sys.executable, "-m", "monitor", "passkey", "site", *steps, "--project", bench.root]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def party(bench, elsewhere):
    bench.profile["url"] = elsewhere.url  # a passkey needs a host's name
    return RelyingParty(elsewhere)


def test_a_passkey_is_enrolled_and_then_signs_in_in_each_way(bench, party, elsewhere):
    done = enrol(bench, "click: Add a passkey")
    assert done.returncode == 0 and "passkey: ${SITE_PASSKEY}" in done.stdout, done.stderr
    secret = (bench.root / ".env").read_text().partition(".")[2].strip()
    assert secret not in done.stdout + done.stderr and (bench.root / ".env").stat().st_mode & 0o077 == 0
    assert "is set already" in enrol(bench, "click: Add a passkey").stderr
    bench.profile["passkey"] = "${SITE_PASSKEY}"

    party.show(LOGIN_FORM + BUTTON)
    results = [bench.run("login") for _ in range(3)]  # the count of uses must rise each time
    assert [(outcome(one), one.steps[0].proof) for one in results] == [("healthy", "proved")] * 3
    assert (len(elsewhere.posted("/enter/finish")), len(elsewhere.posted("/session"))) == (3, 1)

    party.show(LOGIN_FORM)
    elsewhere.routes["/session"] = page(
        "<h1>One more step</h1><a href=/logout>Sign out</a><button onclick=enter()>Use your security key</button>",
        SCRIPT,
    )
    assert outcome(bench.run("login")) == "healthy" and len(elsewhere.posted("/enter/finish")) == 4

    bench.profile = {"url": elsewhere.url, "passkey": "${SITE_PASSKEY}"}
    party.show("<h1>Welcome</h1><label>Email <input autocomplete='username webauthn'></label>", "enter('conditional')")
    assert outcome(bench.run("login")) == "healthy"

    party.show(BUTTON)
    party.count = 2**32 - 1
    result = bench.run("login", step_timeout="6s")
    assert outcome(result) == "login_rejected" and "refused the monitor's passkey" in result.health_description
    party.show("<h1>Welcome</h1><button>Sign in with a passkey</button>")
    assert bench.run("login").verdict == "unhealthy"
    assert secret.encode() not in bench.stored()


def test_nothing_is_kept_when_the_site_does_not_take_the_passkey(bench, party, elsewhere):
    elsewhere.routes["/enrol/finish"] = 400
    done = enrol(bench, "click: Add a passkey")
    assert done.returncode == 1 and "No passkey was kept" in done.stderr and not (bench.root / ".env").read_text()
    assert "did you mean `click`" in enrol(bench, "clik: Add").stderr
