// The portal's pages, apart from its sign-in form. PLAN.view says which one this is.
const words = PLAN.labels;
const menu = words.menu.split(",").map((name, n) => `<a href="/section/${n}">${name}</a>`).join("");
const account = `<a href="/account">${words.account}</a>`;
const signOut = `<a href="/signout">${words.signout}</a>`;
const views = {
  member: `<nav>${menu}${account}${signOut}</nav><h1>Greenrow</h1><p>${words.member}</p><a href="/plot">${words.crop}</a>`,
  guest: `<nav>${menu}${account}</nav><h1>Greenrow</h1><p>${words.guest}</p>`,
  crash: `<nav>${signOut}</nav><h1>${PLAN.crash}</h1>`,
  plot: `<nav>${menu}</nav><h1>Greenrow</h1><label>${words.crop} <input></label> <button>${words.save}</button>
    <p role="status"></p><a href="/invoice" download>${words.invoice}</a>`,
};
document.documentElement.lang = PLAN.lang;
document.body.innerHTML = `<style>body { font: 15px sans-serif } nav { display: flex; gap: 12px }
  [role=alert] { background: #c62828; color: white; padding: 10px }</style>${views[PLAN.view]}`;

function warn() {
  document.querySelector("h1").insertAdjacentHTML("afterend", `<div role="alert">${PLAN.banner}</div>`);
}

function track() {
  const body = JSON.stringify({ event: "click", at: Date.now() });
  if (PLAN.beacon) navigator.sendBeacon(PLAN.analytics, body);
  else fetch(PLAN.analytics, { method: "POST", body }).catch(() => {});
}

async function save() {
  const confirm = () => (document.querySelector("[role=status]").textContent = words.saved);
  const post = (headers) => fetch("/save", { method: "POST", body: document.querySelector("input").value, headers });
  if (PLAN.optimistic) confirm(); // and it is never taken back
  let response = await post();
  await response.text();
  if (!response.ok && PLAN.kind === "save-retried") {
    await new Promise((resume) => setTimeout(resume, PLAN.backoff * 1000));
    response = await post({ "X-Retry": "1" });
    await response.text();
  }
  if (response.ok) confirm();
}

if (PLAN.view === "plot") {
  const warnsLate = PLAN.variant % 2;
  if (PLAN.kind === "red-banner" && !warnsLate) warn();
  document.querySelector("button").onclick = async () => {
    track();
    if (PLAN.kind !== "dead-button") await save();
    if (PLAN.kind === "red-banner" && warnsLate) warn();
  };
}
