// Runs before the page's own scripts: a closed shadow root would hide controls and secrets from the snapshot.
() => {
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attachShadow.call(this, { ...options, mode: "open" });
  };
}
