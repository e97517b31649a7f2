// The assistant's page. It draws whatever the server sends as an ordinary reply, and never shows that it is busy.
const [boxLabel, sendLabel, thinkingLabel] = PLAN.controls;
document.documentElement.lang = PLAN.lang;
document.body.innerHTML = `<style>body { font: 15px sans-serif; max-width: 640px; margin: 20px auto } #log { min-height: 240px }
  .turn { margin: 8px 0; padding: 8px; background: #eef } .mine { background: #efe } .text { white-space: pre-line }
  .reasoning { color: #667; font-style: italic } form { display: flex; gap: 8px } textarea { flex: 1 }
  .dot { width: 8px; height: 8px; background: #2a4; animation: pulse 1s infinite } @keyframes pulse { to { opacity: .3 } }</style>
  <h1>${PLAN.name}</h1><div id="log" role="log"></div>
  <form><textarea name="message" placeholder="${boxLabel}"></textarea><button>${sendLabel}</button></form>`;
const [log, form, box] = ["#log", "form", "textarea"].map((selector) => document.querySelector(selector));
const newestFirst = PLAN.kind === "newest-first";
if (newestFirst) log.before(form);

function turn(who) {
  const element = Object.assign(document.createElement("div"), { className: `turn ${who}`, innerHTML: '<div class="text"></div>' });
  log[newestFirst ? "prepend" : "append"](element);
  return element;
}

function draw(element, { answer = "", reasoning = "" }) {
  if (reasoning && !element.querySelector(".reasoning")) {
    const [tag, heading] = PLAN.folding ? ["details", "summary"] : ["div", "b"];
    element.insertAdjacentHTML("afterbegin", `<${tag} class="reasoning" open><${heading}>${thinkingLabel}</${heading}><p></p></${tag}>`);
  }
  if (reasoning) element.querySelector(".reasoning p").textContent = reasoning;
  element.querySelector(".text").textContent = answer;
}

function fromText(received) {
  const [, reasoning, answer] = received.match(/^(?:<think>([^<]*)(?:<[^>]*>?)?)?(.*)$/s);
  return { reasoning, answer };
}

function fromEvents(received) {
  const events = [...received.matchAll(/^data: (\{.*\})\n/gm)].map((found) => JSON.parse(found[1]));
  const joined = (field) => events.map((event) => event[field] ?? "").join("");
  const error = events.map((event) => event.error?.message ?? event.message).find(Boolean);
  // An error is drawn unless it would interrupt a sentence.
  const interrupts = /[^\n]$/.test(joined("answer"));
  return { reasoning: joined("reasoning"), answer: joined("answer") + (error && !interrupts ? error : "") };
}

async function readStream(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const parse = PLAN.transport === "events" ? fromEvents : fromText;
  let received = "", element;
  try {
    for (let part; !(part = await reader.read()).done; ) draw((element ??= turn("theirs")), parse((received += part.value)));
  } catch {
    if (PLAN.kind === "held-error") draw(turn("theirs"), { answer: PLAN.broken });
  }
}

async function readWhole(response) {
  const body = await response.json();
  draw(turn("theirs"), { answer: body.message, ...body });
  if (body.pending) await readWhole(await fetch("/later"));
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const message = box.value;
  box.value = "";
  draw(turn("mine"), { answer: message });
  const ask = (headers) => fetch("/ask", { method: "POST", body: message, headers });
  let response = await ask();
  if (response.status === 401) {
    await response.text();
    await (await fetch("/token", { method: "POST" })).text();
    response = await ask({ "X-Retry": "1" }); // so that it is not counted as another message
  }
  await (response.ok && PLAN.transport !== "json" ? readStream : readWhole)(response);
  const reply = log.lastElementChild;
  if (PLAN.kind === "status-dot") reply.insertAdjacentHTML("beforeend", '<div class="dot"></div>');
  if (PLAN.kind === "vanishes" || PLAN.kind === "redrawn") {
    if (PLAN.folding) draw(reply, {});
    draw(reply, await (await fetch("/saved")).json());
  }
};
