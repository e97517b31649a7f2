// Runs before the page's own scripts, in a window that is only looked at: the page may read, and can send nothing.
() => {
  const reads = (method) => /^(GET|HEAD)$/i.test(method ?? "GET");
  const { fetch } = window, { open } = XMLHttpRequest.prototype;
  window.fetch = (asked, options) => (reads(options?.method ?? asked?.method) ? fetch(asked, options) : Promise.reject(new TypeError("Failed to fetch")));
  XMLHttpRequest.prototype.open = function (method, url, ...rest) {
    return open.call(this, method, reads(method) ? url : "about:invalid", ...rest);
  };
  WebSocket.prototype.send = HTMLFormElement.prototype.submit = () => {};
  Navigator.prototype.sendBeacon = () => true;
  addEventListener("submit", (event) => event.preventDefault(), true);
}
