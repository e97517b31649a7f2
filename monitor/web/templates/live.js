// Keeps a dashboard page current. It fetches the page again and changes only what differs, so that whatever the reader
// has typed, chosen, focused, selected or opened stays. Controls are sent from here too, so a refusal loses no text.
const EVERY_MS = 5000;
const SOON_MS = 2000; // after a control, and while a run is under way
const LONGEST_WAIT_MS = 15000;
const CURRENT_FOR_MS = 30000;
const OUTCOME_SHOWN_MS = 12000;
const PARTS = ["style", "header.top", "main", "body > footer"];

const connection = create("p", { id: "connection", role: "alert", hidden: true });
const outcome = create("p", { id: "outcome", role: "status", hidden: true, onclick: () => hideOutcome() });
const sending = new WeakSet();
let title = document.title;
let updatedAt = new Date();
let updates = 0;
let updateTimer;
let outcomeTimer;

function create(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// Returns what makes an element the same one in the next version of the page. A form is known by what it acts on.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return null;
  if (node.matches("form[method=post]")) {
    const fields = node.querySelectorAll("[type=hidden]:not([name=token], [name=back])");
    return JSON.stringify([node.getAttribute("action"), ...[...fields].map((field) => [field.name, field.value])]);
  }
  const key = node.getAttribute("id") ?? node.getAttribute("data-key");
  return key && `${node.nodeName} ${key}`;
}

function isFilledIn(form) {
  return [...form.querySelectorAll("input:not([type=hidden]), textarea, select")].some((field) => {
    if (!field.options) return field.value !== field.defaultValue || field.checked !== field.defaultChecked;
    const usual = [...field.options].findIndex((option) => option.defaultSelected);
    return field.selectedIndex !== Math.max(usual, 0);
  });
}

// Returns the present node for each new one, if there is one: by its key, else an equal one, else the next of its kind.
function counterparts(parent, wanted, keyed) {
  const spare = new Set([...parent.childNodes].filter((node) => !keyOf(node)));
  const take = (fits) => {
    for (const node of spare) if (fits(node) && spare.delete(node)) return node;
    return null;
  };
  const same = wanted.map((fresh) => {
    const key = keyOf(fresh);
    if (!key) return take((node) => node.isEqualNode(fresh));
    const node = keyed.get(key);
    keyed.delete(key);
    return node?.contains(parent) ? null : node;
  });
  // A field, a button or an option must not become another one under the reader's hand.
  const isOfItsOwn = (fresh) => keyOf(fresh) || fresh.nodeName === "OPTION";
  const kindOf = (node) => `${node.nodeName} ${node.getAttribute?.("name")} ${node.matches?.("button") && node.value}`;
  const nextLike = (fresh) => take((node) => kindOf(node) === kindOf(fresh));
  return wanted.map((fresh, position) => same[position] ?? (isOfItsOwn(fresh) ? null : nextLike(fresh)));
}

function merge(node, fresh, keyed, inUse) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const children = counterparts(node, wanted, keyed).map((child, at) => child ?? document.importNode(wanted[at]));
  const staying = new Set(children);
  for (const child of [...node.childNodes]) if (!staying.has(child) && !inUse.has(child)) child.remove();
  arrange(node, children, staying);
  for (const [position, child] of children.entries()) merge(child, wanted[position], keyed, inUse);
}

// Puts the elements in order before the text between them, since an element that is moved loses its focus.
function arrange(parent, children, staying) {
  let next = parent.firstElementChild;
  for (const child of children.filter((node) => node.nodeType === Node.ELEMENT_NODE)) {
    while (next && !staying.has(next)) next = next.nextElementSibling;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  for (const [position, child] of children.entries()) {
    const place = position ? children[position - 1].nextSibling : parent.firstChild;
    if (child.nodeType !== Node.ELEMENT_NODE && child !== place) parent.insertBefore(child, place);
  }
}

// Returns a function that gives back the focus and the selected text, for when their elements had to move.
function rememberPlace() {
  const focused = document.activeElement;
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  const within = (node, offset) => [node, Math.min(offset, node.length ?? node.childNodes.length)];
  return () => {
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
    if (isCollapsed || !anchorNode.isConnected || !focusNode.isConnected) return;
    getSelection().setBaseAndExtent(...within(anchorNode, anchorOffset), ...within(focusNode, focusOffset));
  };
}

// Keeps a form whose subject has gone, such as an incident that has ended. It can be read, and cannot be sent.
function retire(form) {
  if (!form.isConnected) document.querySelector("main").prepend(form);
  if (form.querySelector(".retired")) return;
  for (const button of form.querySelectorAll("button")) button.disabled = true;
  const textContent = "Things have changed since you began, so this cannot be sent. Your text is kept for you to copy.";
  form.append(
    create("button", { type: "button", textContent: "Discard", onclick: () => form.remove() }),
    create("p", { className: "retired", role: "alert", textContent }),
  );
}

function show(page) {
  const restorePlace = rememberPlace();
  const withKeys = (root) => [...root.querySelectorAll("[id], [data-key], form")].map((node) => [keyOf(node), node]);
  const filledIn = [...document.querySelectorAll("form[method=post]")].filter(isFilledIn);
  const chosen = [...document.querySelectorAll("option:checked")].filter((option) => !option.defaultSelected);
  const [keyed, offered] = [new Map(withKeys(document)), new Map(withKeys(page))];
  const inUse = new Set([...filledIn, ...chosen]);
  for (const part of PARTS) merge(document.querySelector(part), page.querySelector(part), keyed, inUse);
  for (const form of filledIn) if (!offered.has(keyOf(form))) retire(form);
  restorePlace();
  title = page.title;
}

// Says why the page is out of date, and takes its colours away. With no reason, the page is current.
function setOutOfDate(reason) {
  const time = updatedAt.toISOString().slice(0, 19).replace("T", " ");
  const text = reason ? `This page is out of date. ${reason} What you see is from ${time} UTC.` : "";
  if (connection.textContent !== text) connection.textContent = text;
  connection.hidden = !reason;
  document.body.classList.toggle("out-of-date", Boolean(reason));
  document.title = `${reason ? "Out of date: " : ""}${title}`;
}

// Returns the answer as a page, if it is one of ours, and the trouble, if there was any.
async function load(path, options) {
  try {
    // The origin is spelled out, since `fetch` refuses an address that inherits a password from the page's own.
    const response = await fetch(location.origin + path, { ...options, signal: AbortSignal.timeout(LONGEST_WAIT_MS) });
    const page = withoutFallbacks(new DOMParser().parseFromString(await response.text(), "text/html"));
    if (page.querySelector("meta[name=generator][content=synthmon]")) {
      return { page, trouble: page.querySelector("#trouble")?.textContent };
    }
    return { trouble: `Something other than the dashboard's page came back, with status ${response.status}.` };
  } catch {
    return { trouble: "The dashboard cannot be reached." };
  }
}

function withoutFallbacks(page) {
  for (const fallback of page.querySelectorAll("noscript")) fallback.remove();
  return page;
}

async function update({ isAfterControl } = {}) {
  clearTimeout(updateTimer);
  const number = ++updates;
  if (document.hidden) {
    document.title = `Paused at ${updatedAt.toISOString().slice(11, 16)} UTC: ${title}`;
    return;
  }
  if (Date.now() - updatedAt > CURRENT_FOR_MS && connection.hidden) setOutOfDate("It is being fetched again.");
  const { page, trouble } = await load(location.pathname + location.search);
  if (number !== updates) return; // a later update has begun
  let reason = "It could not be updated, so reload it.";
  try {
    // An error does not replace a page, which may hold the reader's text.
    const isUsable = page && (!trouble || document.querySelector("#trouble"));
    if (isUsable) {
      show(page);
      updatedAt = new Date();
    }
    reason = isUsable ? "" : trouble;
  } finally {
    setOutOfDate(reason);
    updateTimer = setTimeout(update, isAfterControl || document.querySelector(".running") ? SOON_MS : EVERY_MS);
  }
}

function hideOutcome() {
  clearTimeout(outcomeTimer);
  outcome.hidden = true;
}

async function send(form, button) {
  hideOutcome();
  const body = new URLSearchParams(new FormData(form, button));
  const { page, trouble } = await load(form.getAttribute("action"), { method: "POST", body });
  if (!trouble) form.reset();
  await update({ isAfterControl: true });
  const refusal = page ? trouble : `${trouble} It is not known whether anything was changed.`;
  outcome.textContent = refusal ?? page.querySelector("#done")?.textContent;
  outcome.className = `card verdict ${trouble ? "unhealthy" : "healthy"}`;
  outcome.hidden = false;
  if (!trouble) outcomeTimer = setTimeout(hideOutcome, OUTCOME_SHOWN_MS);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[method=post]")) return;
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  send(form, event.submitter).finally(() => sending.delete(form));
});
document.addEventListener("keydown", (event) => event.key === "Escape" && hideOutcome());
document.addEventListener("visibilitychange", update);
window.addEventListener("online", update);
withoutFallbacks(document).body.prepend(connection, outcome);
updateTimer = setTimeout(update, EVERY_MS);
