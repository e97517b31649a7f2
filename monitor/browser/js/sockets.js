// Runs before the page's own scripts: DevTools says that a socket has closed, but not whether it broke.
(tell) => {
  window.WebSocket = new Proxy(WebSocket, {
    construct(...call) {
      const socket = Reflect.construct(...call);
      socket.addEventListener("close", ({ code }) => [1000, 1005].includes(code) || tell(socket.url));
      return socket;
    },
  });
}
