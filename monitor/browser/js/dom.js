// Shared by the other page scripts. They run together in a sandbox that the page cannot reach.
const numbers = new WeakMap();
const elements = new Map();
let lastNumber = 0;

function numberOf(element) {
  if (!numbers.has(element)) {
    numbers.set(element, ++lastNumber);
    elements.set(lastNumber, new WeakRef(element));
  }
  return numbers.get(element);
}

function elementOf(number) {
  const element = elements.get(number)?.deref();
  return element?.isConnected ? element : null;
}

const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
const squeeze = (text) => (text ?? "").replace(/\s+/g, " ").trim();
// A form's fields shadow its properties, so attributes are the only safe way in.
const attribute = (element, name) => Element.prototype.getAttribute.call(element, name) ?? "";
// Half an emoji, as a page shows while it streams, is not valid Unicode.
const toJson = (value) => JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));
const boxOf = (rect) => [rect.left, rect.top, rect.right, rect.bottom].map(Math.round);
const isIconFont = (style) => /icon|symbols|awesome/i.test(style.fontFamily.split(",")[0]);

function childrenOf(element) {
  if (element.shadowRoot) return element.shadowRoot.childNodes;
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  return assigned.length ? assigned : element.childNodes;
}

function isWithin(node, ancestor) {
  while (node && node !== ancestor) node = parentOf(node);
  return Boolean(node);
}

function elementAt(x, y) {
  let found = document.elementFromPoint(x, y);
  for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found; ) found = inner;
  return found;
}

function focusedElement() {
  let found = document.activeElement;
  while (found?.shadowRoot?.activeElement) found = found.shadowRoot.activeElement;
  return found;
}

// What a click at this point would reach, if that is the control, its label or its own decoration.
function receiverAt(element, x, y) {
  const hit = elementAt(x, y);
  if (!hit) return null;
  if ([element, ...(element.labels ?? [])].some((part) => isWithin(hit, part))) return hit;
  if (hit.shadowRoot && isWithin(element, hit) && element.querySelector("slot")) return hit;
  if (!element.matches("input:not([type=submit], [type=date], [type=time], [type=range]), textarea, [contenteditable]")) return null;
  const own = element.getBoundingClientRect(), other = hit.getBoundingClientRect();
  const wrapper = parentOf(parentOf(element) ?? element) ?? element;
  const isDecoration = isWithin(hit, wrapper) && other.height <= Math.max(own.height * 2, 64);
  return isDecoration && !hit.matches("button, a, button *, a *") ? hit : null;
}

// A styled checkbox hides its input and shows its label.
function faceOf(element) {
  const rect = element.getBoundingClientRect();
  const hidden = rect.width < 3 || rect.height < 3 || rect.right < 0;
  return (hidden && [...(element.labels ?? [])].find((label) => label.getClientRects().length)) || element;
}

function pointOn(element) {
  const face = faceOf(element);
  const rect = [...face.getClientRects()].find((part) => part.width && part.height) ?? face.getBoundingClientRect();
  const left = Math.max(rect.left, 0), right = Math.min(rect.right, innerWidth);
  const top = Math.max(rect.top, 0), bottom = Math.min(rect.bottom, innerHeight);
  if (left >= right || top >= bottom) return null;
  for (const [across, down] of [[0.5, 0.5], [0.2, 0.5], [0.8, 0.5], [0.5, 0.2], [0.5, 0.8]]) {
    const x = Math.floor(left + (right - left) * across), y = Math.floor(top + (bottom - top) * down);
    const hit = receiverAt(element, x, y);
    if (hit) return { x, y, hit };
  }
  return null;
}
