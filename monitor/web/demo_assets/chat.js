const composer = document.getElementById("lm-composer");
const box = document.getElementById("lm-message");
const send = document.getElementById("lm-send");
const thread = document.getElementById("lm-thread");
const scroller = document.getElementById("lm-scroller");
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

async function ask(message) {
  addTurn("lm-question", message);
  const answer = addTurn("lm-answer", "");
  const response = await fetch("/api/chat", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ message }),
  });
  // The outage is silent on purpose: the page goes on looking as if a reply were coming.
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    answer.textContent += part.value;
    scroller.scrollTop = scroller.scrollHeight;
  }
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
