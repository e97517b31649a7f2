// Where the pointer has to be to show a control, and what it holds open by resting.
const LABEL_SLACK = 30; // characters that a hidden label may have besides the wanted ones
const MAX_OPENER_SHARE = 0.6; // of the window's height
const MENU_FILL_TIME = 3000; // milliseconds for a menu to fill
const MENUS = "[role=menu], [role=listbox]", ANNOUNCEMENTS = "[role=status], [role=alert]";
let pointedAt = { chain: [], shownBeside: [], at: 0 };

const isShown = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
  element.getBoundingClientRect().height > 1;
const shownBeside = (element) => [...(element.parentNode?.children ?? [])].filter((sibling) => sibling.checkVisibility({ visibilityProperty: true }));

function chainOf(element) {
  const chain = [];
  for (let node = element; node; node = parentOf(node)) chain.push(node);
  return chain;
}

function notePointedAt(element) {
  pointedAt = { chain: chainOf(element), shownBeside: shownBeside(element), at: performance.now() };
}

// The nearest shown element to a hidden one. A rule may hang on its parent or on the sibling before it.
function openerOf(element) {
  const chain = chainOf(element), at = chain.findIndex(isShown);
  if (at <= 0) return chain[at] ?? null;
  const parent = chain[at], sibling = chain[at - 1].previousElementSibling;
  if (parent === document.body || parent.getBoundingClientRect().height > innerHeight * MAX_OPENER_SHARE) return null;
  return sibling && isShown(sibling) ? sibling : parent;
}

function hiddenLabels(label, selector, root = document) {
  const wanted = squeeze(label).toLowerCase();
  const fits = (text) => text.length <= wanted.length + LABEL_SLACK && text.toLowerCase().includes(wanted);
  return [...root.querySelectorAll("*")].flatMap((element) => {
    const texts = [...element.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE).map((child) => child.data);
    const isLabelled = selector ? element.matches(selector) : [texts.join(""), attribute(element, "aria-label"), attribute(element, "title")].map(squeeze).some(fits);
    const isHidden = isLabelled && !UNSEEN.has(element.localName) && !isShown(element) && openerOf(element);
    return [...(isHidden ? [numberOf(element)] : []), ...(element.shadowRoot ? hiddenLabels(label, selector, element.shadowRoot) : [])];
  });
}

// The words may be a small part of their line.
function holderOf(label, element) {
  const inner = [...element.children].find((child) => isShown(child) && squeeze(child.textContent).toLowerCase().includes(label));
  return inner ? holderOf(label, inner) : element;
}

function hoverPoint(number, label = "") {
  const element = elementOf(number), opener = element && openerOf(label ? holderOf(squeeze(label).toLowerCase(), element) : element);
  if (!opener) return "gone";
  endLoad();
  if (!pointOn(opener)) opener.scrollIntoView({ block: "nearest", behavior: "instant" });
  const point = pointOn(opener);
  if (!point) return "covered";
  notePointedAt(opener);
  return { x: point.x, y: point.y };
}

// Whether the last click has just opened something that may close when the pointer leaves.
function holdsMenu() {
  const [element] = pointedAt.chain;
  if (!element?.isConnected || performance.now() - pointedAt.at > MENU_FILL_TIME) return false;
  const floats = (node) => /absolute|fixed/.test(getComputedStyle(node).position);
  return element.matches("[aria-haspopup][aria-expanded=true]") ||
    shownBeside(element).some((sibling) => floats(sibling) && !pointedAt.shownBeside.includes(sibling));
}

// Something has come up under the pointer: it was no part of what the pointer went there for.
function isToastAt(x, y) {
  const arrived = chainOf(elementAt(x, y)).filter((node) => !pointedAt.chain.includes(node));
  if (arrived.some((node) => node.matches(ANNOUNCEMENTS))) return true;
  return arrived.some(isFixed) && !arrived.some((node) => node.matches(MENUS)) && !holdsMenu();
}

const isFixed = (element) => getComputedStyle(element).position === "fixed";

// Away from the top edge, where a page may take the pointer to be leaving.
function idlePoint() {
  pointedAt = { chain: [], shownBeside: [], at: 0 };
  const right = document.documentElement.clientWidth - 2, bottom = innerHeight - 2;
  const points = [[right, bottom / 2], [right / 2, bottom], [1, bottom / 2]].map(([x, y]) => ({ x: Math.floor(x), y: Math.floor(y) }));
  return points.find(({ x, y }) => !chainOf(elementAt(x, y)).some(isFixed)) ?? points[0];
}
