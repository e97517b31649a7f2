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

// What moves or is painted once the monitor has begun to act is no part of the page's load.
const endLoad = () => dispatchEvent(new Event("synthmon:acts"));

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
  while (found?.shadowRoot) {
    const inner = found.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner === found) break;
    found = inner;
  }
  return found;
}

function focusedElement() {
  let found = document.activeElement;
  while (found?.shadowRoot?.activeElement) found = found.shadowRoot.activeElement;
  return found;
}

const isCheckable = (element) => element.matches(
  "input:is([type=checkbox], [type=radio]), [role=checkbox], [role=radio], [role=switch], [role=menuitemcheckbox], [role=menuitemradio]");

// A label may hold a link, a button or a box, which takes the click for itself. A button with no words draws the check mark.
function isInAnotherControl(hit, label, control) {
  for (let node = hit; node !== label && node !== control; node = parentOf(node)) {
    const words = squeeze(node.textContent);
    if (isCheckable(node) || (words && words === squeeze(control.textContent))) continue;
    if (node.matches("a[href], [role=link], input, select, textarea") || (words && node.matches("a, button, [role=button], [onclick]"))) return true;
  }
  return false;
}

// What a click at this point would reach, if that is the control, its label or its own decoration.
function receiverAt(element, x, y) {
  const hit = elementAt(x, y);
  if (!hit) return null;
  if (editorFaces.has(element)) return isWithin(hit, editorFaces.get(element)) ? hit : null;
  const part = [element, ...(element.labels ?? [])].find((candidate) => isWithin(hit, candidate));
  if (part) return (part !== element || isCheckable(element)) && isInAnotherControl(hit, part, element) ? null : hit;
  if (hit.shadowRoot && isWithin(element, hit) && element.querySelector("slot")) return hit;
  if (!element.matches("input:not([type=submit], [type=date], [type=time], [type=range]), textarea, [contenteditable]")) return null;
  const own = element.getBoundingClientRect(), other = hit.getBoundingClientRect();
  const wrapper = parentOf(parentOf(element) ?? element) ?? element;
  const isDecoration = isWithin(hit, wrapper) && other.height <= Math.max(own.height * 2, 64);
  return isDecoration && !hit.matches("button, a, button *, a *") ? hit : null;
}

// A styled checkbox hides its input and shows its label.
function faceOf(element) {
  if (editorFaces.has(element)) return editorFaces.get(element);
  const rect = element.getBoundingClientRect();
  const hidden = rect.width < 3 || rect.height < 3 || rect.right < 0;
  return (hidden && [...(element.labels ?? [])].find((label) => label.getClientRects().length)) || element;
}

function pointOn(element) {
  const face = faceOf(element), rectsOf = (node) => [...node.getClientRects()].filter((part) => part.width && part.height);
  if (!isCheckable(element)) return pointIn(element, rectsOf(face)[0] ?? face.getBoundingClientRect(), false);
  for (const part of new Set([face, ...(element.labels ?? [])])) {
    for (const rect of rectsOf(part)) {
      const point = pointIn(element, rect, part !== element);
      if (point) return point;
    }
  }
  return null;
}

// A checkbox is drawn at one end of its label, and what stands between the ends may be a link that only a script knows of.
function pointIn(element, rect, endsFirst) {
  const left = Math.max(rect.left, 0), right = Math.min(rect.right, innerWidth);
  const top = Math.max(rect.top, 0), bottom = Math.min(rect.bottom, innerHeight);
  if (left >= right || top >= bottom) return null;
  const inset = Math.min(8 / (right - left), 0.5), firstLine = Math.min(10 / (bottom - top), 0.5);
  const ends = endsFirst ? [[inset, firstLine], [inset, 0.5], [1 - inset, 0.5]] : [];
  for (const [across, down] of [...ends, [0.5, 0.5], [0.2, 0.5], [0.8, 0.5], [0.5, 0.2], [0.5, 0.8]]) {
    const x = Math.floor(left + (right - left) * across), y = Math.floor(top + (bottom - top) * down);
    const hit = receiverAt(element, x, y);
    if (hit) return { x, y, hit };
  }
  return null;
}
