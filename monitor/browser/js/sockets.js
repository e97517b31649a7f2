// Runs before the page's own scripts. DevTools says that a socket has closed, but not whether it broke.
// Nor can it stop a socket's message, a pop-up's first request or a download, so a hold stops those here.
(tellDropped, tellHeld) => {
  const KEEP_ALIVE = /^[^a-z]*$|^.{0,80}\b(ping|pong|heartbeat)\b/i;
  let heldUntil = 0, allowed = "", guardsWindows = false;

  addEventListener("synthmon:hold", ({ detail }) => {
    [heldUntil, allowed] = [performance.now() + detail.milliseconds, detail.address];
    if (!guardsWindows) guardWindows();
    guardsWindows = true;
  });

  // A worker's requests may pass unseen, so the monitor asks whether the page has started one.
  let hasWorker = false;
  addEventListener("synthmon:workers", (event) => hasWorker && event.preventDefault());
  for (const name of ["Worker", "SharedWorker"].filter((kind) => kind in window)) {
    window[name] = new Proxy(window[name], {
      construct(...call) {
        hasWorker = true;
        return Reflect.construct(...call);
      },
    });
  }

  function holds(method, url) {
    const isHeld = performance.now() < heldUntil && url !== allowed;
    if (isHeld) tellHeld(`${method} ${url}`);
    return isHeld;
  }

  function guard(owner, name, isHeld) {
    owner[name] = new Proxy(owner[name], { apply: (call, self, args) => (isHeld(self, ...args) ? null : call.apply(self, args)) });
  }

  function guardWindows() {
    const opensWindow = (target) => !/^(_self|_top|_parent|)$/.test(target || (document.querySelector("base[target]")?.target ?? ""));
    const holdsLink = (link) => /^http/.test(link.href) && (link.hasAttribute("download") || opensWindow(link.target)) && holds("GET", link.href);
    const holdsForm = (form, button) => opensWindow(button?.formTarget || form.getAttribute("target")) &&
      holds((form.getAttribute("method") ?? "GET").toUpperCase(), new URL(form.getAttribute("action") ?? "", document.baseURI).href);
    guard(window, "open", (_, url, target) => opensWindow(target || "_blank") && holds("GET", new URL(url ?? "", document.baseURI).href));
    guard(HTMLAnchorElement.prototype, "click", holdsLink);
    guard(HTMLAnchorElement.prototype, "dispatchEvent", (link, event) => event.type === "click" && holdsLink(link));
    guard(HTMLFormElement.prototype, "submit", holdsForm);
    addEventListener("click", (event) => event.composedPath().some((node) => node.localName === "a" && holdsLink(node)) && event.preventDefault(), true);
    addEventListener("submit", (event) => holdsForm(event.target, event.submitter) && event.preventDefault(), true);
  }

  guard(WebSocket.prototype, "send", (socket, message) => !(typeof message === "string" && KEEP_ALIVE.test(message)) && holds("SOCKET", socket.url));
  window.WebSocket = new Proxy(WebSocket, {
    construct(...call) {
      // No browser connects to port 1. An exception, thrown while a navigation is stopped, would hang the browser.
      if (holds("SOCKET", String(call[1][0]))) return new call[0]("wss://held.invalid:1");
      const socket = Reflect.construct(...call);
      socket.addEventListener("close", ({ code }) => [1000, 1005].includes(code) || tellDropped(socket.url));
      return socket;
    },
  });
}
