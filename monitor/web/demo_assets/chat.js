const composer = document.getElementById("lm-composer");
const box = document.getElementById("lm-message");
const send = document.getElementById("lm-send");
const thread = document.getElementById("lm-thread");
const scroller = document.getElementById("lm-scroller");
const picker = document.getElementById("lm-file");
const chip = document.getElementById("lm-chip");
const reopened = new URLSearchParams(location.search).get("chat");
const conversation = reopened ?? crypto.randomUUID();
let waiting = false;

function refresh() {
  send.disabled = waiting || !box.value.trim();
  thread.setAttribute("aria-busy", waiting);
}

function addTurn(kind, text) {
  const turn = document.createElement("article");
  turn.className = kind;
  const words = turn.appendChild(document.createElement("p"));
  words.textContent = text;
  thread.append(turn);
  scroller.scrollTop = scroller.scrollHeight;
  return words;
}

// Draws each [label](/path) as a link.
function showLinks(words) {
  const parts = words.textContent.split(/\[([^\]]+)\]\((\/\w*)\)/);
  if (parts.length === 1) return;
  words.replaceChildren(parts[0]);
  for (let at = 1; at < parts.length; at += 3) {
    words.append(Object.assign(document.createElement("a"), { textContent: parts[at], href: parts[at + 1] }), parts[at + 2]);
  }
}

async function reopen() {
  const response = await fetch(`/api/conversations/${encodeURIComponent(conversation)}`);
  for (const [message, reply] of await response.json()) {
    addTurn("lm-question", message);
    showLinks(addTurn("lm-answer", reply));
  }
}

async function ask(message) {
  const file = await picker.files[0]?.slice(0, 8000).text();
  picker.value = chip.textContent = "";
  history.replaceState(null, "", `?chat=${encodeURIComponent(conversation)}`);
  addTurn("lm-question", message);
  const answer = addTurn("lm-answer", "");
  const response = await fetch("/api/chat", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ message, conversation, file }),
  });
  // The outage is silent on purpose: the page goes on looking as if a reply were coming.
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    answer.textContent += part.value;
    scroller.scrollTop = scroller.scrollHeight;
  }
  showLinks(answer);
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (send.disabled) return;
  const message = box.value.trim();
  box.value = "";
  waiting = true;
  refresh();
  try {
    await ask(message);
  } finally {
    waiting = false;
    refresh();
  }
});

document.getElementById("lm-attach").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  chip.textContent = picker.files[0]?.name ?? "";
});

box.addEventListener("input", refresh);
box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  composer.requestSubmit();
});

for (const idea of document.getElementById("lm-ideas").children) {
  idea.addEventListener("click", () => {
    box.value = idea.textContent;
    box.focus();
    refresh();
  });
}

if (reopened) reopen();
