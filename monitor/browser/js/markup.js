// What names a control besides its words: its tooltip and icon, and the flow's selectors.
const TOOLTIP_ATTRIBUTE = /(tooltip|-tip|tippy)(-(content|text))?$|-title$/;
const COUNT = /^\d[\d.,]*k?\+?$/i, COUNT_CLASS = /(^|[\s_-])(badge|count|counter)($|[\s_-])/i;
const DROP_DOWN_CLASS = /drop-?down|(^|[\s_-])select($|[\s_-])/i;
const hoverTooltips = new WeakMap();
let tooltipsBefore = new Map();

const attributeNames = (element) => Element.prototype.getAttributeNames.call(element);
const describers = (element) => attribute(element, "aria-describedby").split(/\s+/)
  .map((id) => id && element.getRootNode().getElementById(id)).filter(Boolean);

const withoutKeys = (node) => (node.nodeType === Node.TEXT_NODE ? node.data : node.localName === "kbd" ? " " : [...node.childNodes].map(withoutKeys).join(""));

// A tooltip may hang on a wrapper that holds nothing but the control.
function tooltipOf(element) {
  const learned = hoverTooltips.get(element), wrapper = element.parentElement;
  if (learned && learned.contents === element.innerHTML) return learned.text;
  const isWrapped = wrapper?.childElementCount === 1 && wrapper.textContent.trim() === element.textContent.trim();
  const holders = [element, ...(isWrapped ? [wrapper] : []), ...(element.childElementCount === 1 ? element.children : [])];
  const written = holders.flatMap((holder) => attributeNames(holder)
    .filter((name) => TOOLTIP_ATTRIBUTE.test(name) || (holder !== element && /^(title|aria-label)$/.test(name))).map((name) => attribute(holder, name)));
  const drawn = describers(element).filter((part) => part.matches("[role=tooltip]")).map(withoutKeys);
  return [...written, ...drawn].map(squeeze).find((text) => text && text !== "true" && text.length <= 200) ?? "";
}

const openTooltips = () => [...document.querySelectorAll("[role=tooltip]")].filter((tip) => tip.checkVisibility({ visibilityProperty: true }));

function expectTooltip() {
  tooltipsBefore = new Map(openTooltips().map((tip) => [tip, tip.textContent]));
}

// Keeps the tooltip that has come since the pointer went to the control, and says whether one has.
function learnTooltip(number) {
  const element = elementOf(number), fresh = openTooltips().filter((tip) => tooltipsBefore.get(tip) !== tip.textContent);
  const text = element && fresh.length === 1 && squeeze(withoutKeys(fresh[0]));
  if (text) hoverTooltips.set(element, { text, contents: element.innerHTML });
  return Boolean(text);
}

const spriteOf = (icon) => {
  const use = icon.querySelector("use");
  return use ? (attribute(use, "href") || attribute(use, "xlink:href")).split("#")[1] ?? "" : "";
};

// An icon set starts its classes with its own name, as in `icon-trash` or `set set-trash`.
function iconNamesOf(icon, isTheControl) {
  const classes = attribute(icon, "class").split(/\s+/).filter((word) => /^[a-z][\w-]*$/i.test(word));
  const namesASet = (prefix, word) => /icon/i.test(prefix) ||
    classes.some((other) => other !== word && other.startsWith(prefix) && (icon.localName === "i" || other === prefix));
  const fromClasses = classes.flatMap((word) => {
    const [, prefix, name] = word.match(/^([a-z]+)[-_]+(.{2,}|x)$/i) ?? [];
    return prefix && namesASet(prefix, word) ? [name] : /.[-_]icon$/i.test(word) ? [word] : [];
  });
  const source = attribute(icon, "src"), file = source.startsWith("data:") ? "" : source.split(/[?#]/)[0].split("/").at(-1).replace(/\.(svg|png|gif|webp)$/, "");
  const stated = ["data-icon", "icon", ...(isTheControl ? [] : ["data-testid", "name"])].map((name) => attribute(icon, name).replace(/^[a-z-]+:(?=[a-z-]+$)/, ""));
  const ligature = squeeze(textOf(icon)) ? "" : squeeze(textOf(icon, { icons: true }));
  return [...stated, spriteOf(icon), ligature, file, ...fromClasses.reverse()].filter(Boolean);
}

// The number that is drawn as a badge in the control, if one is.
function badgeOf(element) {
  const isBadge = (part) => COUNT.test(squeeze(part.textContent)) &&
    (COUNT_CLASS.test(attribute(part, "class")) || getComputedStyle(part).backgroundColor !== "rgba(0, 0, 0, 0)");
  return /\d/.test(element.textContent) ? squeeze([...element.querySelectorAll("*")].findLast(isBadge)?.textContent) : "";
}

function dropsDown(element, role) {
  if (role !== "button" && role !== "clickable") return false;
  return element.matches("[aria-haspopup]:not([aria-haspopup=false]), [aria-expanded]") || DROP_DOWN_CLASS.test(attribute(element, "class"));
}

// Notes on each control the selectors that reach it. Returns the elements that each matches, or null for a bad one.
function locate(found, selectors) {
  const controls = new Map(found.controls.map((item) => [item.element, item]));
  const matches = selectors.map((selector) => {
    try {
      return found.roots.flatMap((root) => [...root.querySelectorAll(selector)]);
    } catch {
      return null;
    }
  });
  matches.forEach((matched, index) => {
    for (const element of matched ?? []) {
      const item = controlFor(element, controls, found);
      if (item) item.located = [...(item.located ?? []), index];
    }
  });
  return matches;
}

// A selector may match a control, its label, a part of it or its wrapper. Anything else becomes a control of its own.
function controlFor(element, controls, found) {
  const own = controls.get(element) ?? (element.localName === "label" && controls.get(element.control));
  if (own || !element.checkVisibility()) return own;
  const around = chainOf(element).map((node) => controls.get(node)).find(Boolean);
  if (around && !["clickable", "listbox", "element"].includes(around.role)) return around;
  const inner = found.controls.filter((item) => item.role !== "element" && isWithin(item.element, element));
  if (inner.length) return wrappedControl(element, inner);
  const item = found.shown.get(element);
  if (!item?.rect.width || !item.rect.height) return null;
  controls.set(element, { ...item, role: "element" });
  found.controls.push(controls.get(element));
  return controls.get(element);
}

function wrappedControl(wrapper, inner) {
  const editors = inner.filter(({ role }) => role === "editor");
  if (editors.length === 1) return editors[0];
  const boxes = inner.filter(({ role }) => /^(textbox|searchbox|combobox|spinbutton|slider|file)$/.test(role));
  if (boxes.length === 1) return boxes[0];
  const [{ element }] = inner, words = squeeze(textOf(wrapper));
  const saysNoMore = [element, ...(element.labels ?? [])].some((part) => squeeze(textOf(part)) === words);
  return inner.length === 1 && saysNoMore ? inner[0] : null;
}

// A short selector that reaches only this element, going by its place where nothing else tells it apart.
function selectorFor(element) {
  const tag = CSS.escape(element.localName), root = element.getRootNode();
  const isPlain = (word) => /^[a-z][a-z_-]*$/i.test(word), isShort = (name) => /^[\w/.[\]-]{1,40}$/.test(attribute(element, name));
  const withValue = (name) => (isShort(name) ? `[${name}='${attribute(element, name)}']` : "");
  const isFlag = (name) => !attribute(element, name) && isPlain(name) && !/^(hidden|disabled|checked)$/.test(name);
  if (tag === "a" && isShort("href")) return tag + withValue("href"); // links to one address count once
  const kind = tag === "input" ? tag + withValue("type") : tag;
  const candidates = [
    ...[attribute(element, "id")].filter(isPlain).map((id) => `#${id}`),
    kind + withValue("name"),
    ...attribute(element, "class").split(/\s+/).filter(isPlain).map((word) => `${kind}.${word}`),
    ...attributeNames(element).filter(isFlag).map((name) => `${kind}[${name}]`),
  ];
  const unique = candidates.find((selector) => root.querySelectorAll(selector).length === 1), parent = element.parentElement;
  if (unique || !parent) return unique ?? tag;
  const place = [...parent.querySelectorAll(`:scope > ${tag}`)].indexOf(element) + 1;
  return `${selectorFor(parent)} > ${tag}:nth-of-type(${place})`;
}

const selectorOf = (number) => (elementOf(number) ? selectorFor(elementOf(number)) : "");
