// Shared by the other scripts, each of which is the body of a function. They reach into open shadow roots.
const all = (css, root = document) => [...root.querySelectorAll(css),
  ...[...root.querySelectorAll("*")].flatMap((one) => (one.shadowRoot ? all(css, one.shadowRoot) : []))];
const FAR_OFF_SCREEN = -5000;
const shows = (one) => one.checkVisibility({ visibilityProperty: true }) && one.offsetWidth !== 0
  && one.getBoundingClientRect().right > FAR_OFF_SCREEN;
function text(node, mark = (part) => part) {
  if (node.nodeType === Node.TEXT_NODE) return mark(node.data.replace(/\s+/g, " "), node);
  if (node.nodeType !== Node.ELEMENT_NODE || node.matches("svg, select") || node.isContentEditable) return "";
  const style = getComputedStyle(node), clipped = style.overflow === "hidden" && node.offsetHeight <= 1;
  const seen = node.checkVisibility({ visibilityProperty: true, opacityProperty: true }) && !clipped;
  // Font Awesome is left in: pages put real words in its elements, and `no_text` must see them.
  if ((!seen && style.display !== "contents") || /icon|symbols/i.test(style.fontFamily.split(",")[0])) return "";
  if (node.matches("input, textarea")) return node.readOnly && node.type !== "password" ? node.value : "";
  const inner = [...childrenOf(node)].map((child) => text(child, mark)).join("");
  return /^(inline|contents)$/.test(style.display) && !node.matches("br") ? inner : `\n${inner}\n`;
}
