"""A small chat product that keeps conversations on its server, reads attachments and draws Markdown links."""

import json
import re

from tests.support.pages import page

ATTACH = "<input type=file id=file hidden onchange=take(this.files[0])><button onclick=file.click()>Attach</button>"
_SCRIPT = """
let chat = new URLSearchParams(location.search).get("chat"), attached;
const draw = (text) => { add("<div class=turn></div>", $("#log")).innerHTML = text.replace(/\\[(.+?)\\]\\((.+?)\\)/g, "<a href='$2'>$1</a>"); };
async function take(file) {
  const response = await fetch("/upload", { method: "POST", body: file });
  if (response.ok) { attached = { name: file.name, text: await file.text() }; $("#chip").innerText = file.name; }
}
async function show(name) {
  const turns = await (await fetch(`/saved?chat=${chat = name}`)).json();
  $("#log").innerHTML = "";
  turns.forEach(draw);
}
async function list(entry) {
  $("#list").innerHTML = (await (await fetch("/list")).json()).map(entry).join("");
}
async function submit() {
  const text = $("#box").value, file = attached;
  [$("#box").value, $("#chip").innerText, attached] = ["", "", null];
  chat ??= crypto.randomUUID();
  draw(text);
  SENT;
  draw(await (await fetch("/ask", { method: "POST", body: JSON.stringify({ chat, text, file: file?.text }) })).text());
}
"""


def chat_page(*, attach=ATTACH, side="", script="", sent=""):
    """`side` is the markup of the left column, and `sent` is script that runs once our message is drawn."""
    return page(
        f"<div style='display: flex; gap: 120px'><div style='width: 220px'>{side}<div id=list style='display: grid'></div></div>"
        f"<main><div id=log></div><div><span id=chip></span>{attach}<textarea id=box placeholder=Message></textarea>"
        "<button onclick=submit()>Send</button></div></main></div>",
        _SCRIPT.replace("SENT", sent) + script,
    )


class Assistant:
    """Its attributes are the features that a test may break."""

    def __init__(self, site):
        self.remembers = self.reads_files = self.saves = self.saves_replies = True
        self.answer = "Returns take 30 days."
        self.words = "{}"  # how it gives a code
        self.said, self.saved = {}, {}
        site.routes |= {
            "/": chat_page(),
            "/ask": self._ask,
            "/saved": lambda request: request.answer_json(200, self.saved.get(request.path.partition("=")[2], [])),
            "/list": lambda request: request.answer_json(
                200, [[name, turns[0]] for name, turns in self.saved.items()][::-1]
            ),
            "/v1/chat/completions": self._complete,
        }

    def reply(self, message, earlier, file=None):
        if code := re.search(r"this chat is (\w+)", message):
            return f"Got it, {code[1]} it is."
        if "code word" in message:
            told = re.findall(r"this chat is (\w+)", " ".join(earlier)) if self.remembers else []
            return self.words.format(told[-1].upper()) if told else "You have not given me one."
        if "file" in message:
            return self.words.format(file.split()[-1]) if file and self.reads_files else "I see no file here."
        return self.answer

    def _ask(self, request):
        sent = json.loads(request.body)
        earlier = self.said.setdefault(sent["chat"], [])
        reply = self.reply(sent["text"], earlier, sent.get("file"))
        earlier.append(sent["text"])
        if self.saves:
            self.saved.setdefault(sent["chat"], []).extend(
                [sent["text"], reply] if self.saves_replies else [sent["text"]]
            )
        request.answer(200, reply)

    def _complete(self, request):
        *earlier, message = (turn["content"] for turn in json.loads(request.body)["messages"])
        request.answer_json(200, {"choices": [{"message": {"content": self.reply(message, earlier)}}]})


def step(**options):
    return {
        "chat": {"messages": [{"say": "How long do returns take?", "expect": "30 days"}], "reply_timeout": "8s"}
        | options
    }


def rules_of(result):
    return {rule.name for rule in result.steps[-1].rules}
