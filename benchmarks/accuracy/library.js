// A lending library. The same server under its other name stands for another company's site.
const elsewhere = location.origin.replace("127.0.0.1", "localhost");
const add = (tag, props = {}, to = document.body) => to.appendChild(Object.assign(document.createElement(tag), props));
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const post = (url, body = "{}", headers = {}) => fetch(url, { method: "POST", body, headers });

const NOISE = {
  "guest-401": () => fetch("/api/me"),
  "no-icon": () => add("img", { src: "/icon.png", width: 16, height: 16 }),
  thrown: () => setTimeout(() => window.counter.count()),
  poll: () => setInterval(() => fetch("/api/clock"), 700),
  "long-poll": () => fetch("/api/news"),
  beacon: () => setInterval(() => post("/beacon"), 500),
};

function ask(headers) {
  return PLAN.data === "/graphql" ? post(PLAN.data, '{"query": "{ loans }"}', headers) : fetch(PLAN.data, { headers });
}

async function showLoans(list) {
  let answer = await ask({});
  if (PLAN.kind === "data-retried") answer = await pause(200 * PLAN.variant).then(() => ask({ "X-Retry": "1" }));
  const titles = (await answer.json()).data;
  list.replaceChildren();
  for (const textContent of titles ?? []) add("p", { textContent }, list);
}

function crash() {
  document.body.replaceChildren();
  add("h2", { textContent: PLAN.crash });
  throw new TypeError("loans.map is not a function");
}

async function renew() {
  if (PLAN.kind === "word-in-error") {
    const style = PLAN.variant % 2 ? "color: #b00020" : "background: #fdd; color: #900";
    return add("p", { textContent: "Your loans were unable to be renewed.", style });
  }
  if (PLAN.kind === "probe") await post("/api/sharing");
  await post("/api/renewals");
  post(`${elsewhere}/ledger`).catch(() => {});
  add("p", { textContent: "Your loans were renewed." });
}

for (const path of PLAN.files) {
  add(...(path.endsWith(".css") ? ["link", { rel: "stylesheet", href: path }] : ["script", { src: path }]), document.head);
}
add("script", { src: `${elsewhere}/tag.js` }, document.head);
for (const name of PLAN.noise) NOISE[name]();

if (location.pathname === "/") {
  add("h1", { textContent: "Millbrook library" });
  add("a", { href: "/loans", textContent: "My loans" });
} else {
  add("h1", { textContent: "On loan" });
  add("p", { textContent: "Books are lent for three weeks." });
  add("p", { textContent: "Bring them back to any branch." });
  add("img", { src: "/cover.svg", alt: "Book of the month" });
  add("button", { textContent: "Renew all", onclick: renew });
  const list = add("div", { textContent: PLAN.variant % 3 ? "" : "Loading" });
  const shown = showLoans(list).catch(() => {});
  if (PLAN.kind === "page-crash") shown.then(() => setTimeout(crash));
  if (PLAN.kind === "new-error") shown.then(() => setTimeout(() => window.fines.total()));
}
