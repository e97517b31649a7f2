"""Small pages for the tests. `did(name)` in any of them posts to /did, so that a test can see what was used."""

from urllib.parse import parse_qs

from tests.support.bench import PASSWORD, USERNAME

_STYLE = """
body { font: 16px sans-serif; margin: 24px } label { display: block; margin: 8px 0 }
#log { min-height: 200px; width: 640px } .turn { margin: 6px; padding: 8px; background: #eef }
.who { font-size: 11px } .dots { width: 12px; height: 12px; background: #888; animation: pulse 1s infinite }
.sheet { position: fixed; inset: 0; background: #0006; padding: 200px } .sheet > div { background: #fff; padding: 20px }
.toast { position: fixed; top: 8px; right: 8px } @keyframes pulse { to { opacity: .3 } }
"""
_HELPERS = """
const $ = (selector) => document.querySelector(selector);
const did = (name) => fetch("/did", { method: "POST", body: name });
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const add = (html, to = document.body) => (to.insertAdjacentHTML("beforeend", html), to.lastElementChild);
const say = (text) => { add("<p></p>").textContent = text; };
"""
SEND = "<button id=go onclick=submit()>Send</button>"
LOGIN_FORM = """<h1>Welcome</h1><form method=post action=/session>
<label>Email <input name=user></label><label>Password <input name=secret type=password></label>
<button>Sign in</button></form>"""
SIGNED_IN = "<h1>Overview</h1><a href=/logout>Sign out</a>"


def page(body, script=""):
    return f"<!doctype html><title>Test</title><style>{_STYLE}</style><script>{_HELPERS}</script>{body}<script>{script}</script>"


def chat(
    reply="await write(bubble(), answer)", send=SEND, box="<textarea id=box placeholder=Message></textarea>", extra=""
):
    """`reply` is script that runs once our message is drawn, with no request, as over a WebSocket."""
    return page(
        f"<div id=log></div><div>{box}{send}</div>{extra}",
        """
        const bubble = (who = "Assistant", to = $("#log")) =>
          add(`<div class="turn"><div class=who>${who}</div><div class=body></div></div>`, to).lastElementChild;
        async function write(into, text, ms = 15) {
          for (const word of text.split(" ")) { into.textContent += word + " "; await pause(ms); }
        }
        async function submit() {
          const text = $("#box").innerText || $("#box").value, numbers = text.match(/\\d{3}/g);
          const answer = numbers ? `They add up to ${+numbers[0] + +numbers[1]}.` : "All is well here, thank you.";
          $("#box").value = $("#box").innerText = "";
          bubble("You").innerText = text;
          did(text);
          REPLY;
        }
        """.replace("REPLY", reply),
    )


def with_login(site, form=LOGIN_FORM, inside=SIGNED_IN, script="", refusal="<p role=alert>Wrong password.</p>"):
    """Serve a sign-in form at / and, once it has been passed, `inside`."""

    def home(request):
        signed_in = "in=yes" in request.headers.get("Cookie", "")
        request.answer(200, (inside if inside.startswith("<!") else page(inside)) if signed_in else page(form, script))

    def session(request):
        sent = parse_qs(request.body)
        if (sent.get("user"), sent.get("secret")) == ([USERNAME], [PASSWORD]):
            request.answer(303, headers={"Location": "/", "Set-Cookie": "in=yes"})
        else:
            request.answer(200, page(form + refusal))

    site.routes |= {"/": home, "/session": session}
