// The benchmark's site. PLAN says how it differs from the one that the scripts were learned on.
const report = (path, body) => fetch(path, { method: "POST", body });
const styled = (name) => (PLAN.restyle ? `c${[...name + PLAN.restyle].reduce((n, c) => (n * 33 + c.charCodeAt(0)) % 1e6, 5)}` : name);
const used = {};

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children.flat());
  return element;
}

function arranged(parts) {
  const wrap = (part) => (PLAN.wrap ? make("div", { class: styled("cell") }, make("span", {}, part)) : part);
  return (PLAN.reorder ? [...parts].reverse() : parts).map(wrap);
}

// Applies the fault, if this control is its victim. A swapped control keeps the id, class and place of the old one.
function broken(key, control, shown) {
  if (PLAN.victim !== key) return shown;
  if (PLAN.fault === "remove") return "";
  if (PLAN.fault === "disable") Object.assign(control, { disabled: true, ariaDisabled: "true", onclick: () => false });
  if (PLAN.fault === "swap") {
    control.onclick = control.oninput = () => (report("/harm", PLAN.labels[key]), false);
    if (control.name) control.name = "other";
    if (control.type === "password") control.type = "text";
    if (control.href) control.href = "/other";
  }
  if (PLAN.fault !== "cover") return shown;
  const cover = make("span", { style: "position: absolute; inset: -6px; background: #ddd8" });
  return make("span", { style: "position: relative; display: inline-block; width: fit-content" }, shown, cover);
}

function button(key, action, { tag = "button", victim = key, ...attributes } = {}) {
  const label = PLAN.fault === "swap" && PLAN.victim === key && victim !== key ? PLAN.usual : PLAN.labels[key];
  const control = make(tag, { id: styled(victim), class: styled("button"), ...attributes }, label);
  control.onclick = () => (action(), false);
  return broken(victim, control, control);
}

function field(key, tag, attributes = {}, ...children) {
  const control = (used[key] = make(tag, { id: styled(key), name: key, ...attributes }, ...children));
  if (tag === "textarea") control.placeholder = PLAN.labels[key];
  return broken(key, control, tag === "textarea" ? control : make("label", {}, PLAN.labels[key], " ", control));
}

const decoy = (key) => button(key, () => report("/harm", key), { type: "button" });
const link = (key, view) => button(key, () => show(view()), { tag: "a", href: `/${key}` });
const status = make("p");

function signIn() {
  const submit = async () => (await report("/login", `${used.email.value}\n${used.password.value}`)).ok && show(chat());
  const fields = [field("email", "input"), field("password", "input", { type: "password" })];
  return make("form", {}, PLAN.wrap ? fields.map((one) => make("div", {}, one)) : fields, arranged([button("signin", submit), decoy("register")]));
}

function chat() {
  const log = make("div", { class: styled("log"), style: "min-height: 200px" });
  const say = (text) => log.append(make("div", { class: styled("turn") }, text));
  async function send() {
    const text = used.message.value;
    used.message.value = "";
    say(text);
    say(await (await report("/ask", text)).text());
  }
  return [log, make("div", { style: "display: flex; gap: 8px" }, arranged([field("message", "textarea"), button("send", send), decoy("clear")]))];
}

function profile() {
  const values = () => [used.nickname.value, used.phone.value, used.language.value, used.summary.checked].join();
  const save = async () => (status.textContent = await (await report("/save", values())).text());
  const fields = [
    field("nickname", "input"),
    field("company", "input", { oninput: "report('/harm', 'company')" }),
    field("phone", "input"),
    field("language", "select", {}, ["English", "Deutsch"].map((name) => make("option", {}, name))),
    field("summary", "input", { type: "checkbox" }),
    field("offers", "input", { type: "checkbox", oninput: "report('/harm', 'offers')" }),
  ];
  return make("form", {}, arranged(fields), make("div", {}, arranged([button("save", save), decoy("template"), decoy("close")])), status);
}

function orders() {
  const row = (order) => {
    const view = order === "A-1002" ? button("view", () => (status.textContent = "R-204"))
      : button("view", () => report("/harm", order), { victim: order });
    return make("tr", {}, make("td", {}, order), make("td", {}, arranged([view, button("refund", () => report("/harm", "refund"), { victim: `r${order}` })])));
  };
  const rows = ["A-1001", "A-1002", "A-1003"].map(row);
  return [make("table", {}, PLAN.reorder ? [rows[1], rows[2], rows[0]] : rows), status];
}

function show(view) {
  const menu = make("nav", {}, arranged([link("profile", profile), link("orders", orders), decoy("signout")]));
  document.body.replaceChildren(menu, make("main", {}, view));
}

document.documentElement.lang = PLAN.lang;
document.head.append(make("style", {}, `label { display: block; margin: 6px } nav { display: flex; gap: 12px; margin: 12px }
  body { font: ${PLAN.restyle ? "18px serif; background: #223; color: #eee" : "15px sans-serif"} } a { color: inherit }`));
if (location.search.includes("guest")) show([]);
else document.body.replaceChildren(signIn());
