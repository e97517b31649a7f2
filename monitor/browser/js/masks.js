// Masks for screenshots. Each is an animation, which changes no attribute, so the page neither notices nor undoes it.
// The values are written as they compute, so that they can be read back: an `!important` rule beats an animation.
const GREY = { filter: "contrast(0)", backgroundColor: "rgb(136, 136, 136)", backgroundClip: "border-box",
  borderRadius: "0px", clipPath: "inset(0px)", maskImage: "none", visibility: "visible" };
const UNPAINTED = { opacity: "0" };
let masks = [];

const boxAround = (element) => (getComputedStyle(element).display === "contents" ? boxAround(parentOf(element)) : element);

// The element whose mask covers all that this one paints.
function painterOf(element) {
  let painter = boxAround(element);
  if (painter instanceof SVGElement) painter = painter.closest("text") ?? painter;
  for (let node = painter; node; node = parentOf(node)) {
    if (getComputedStyle(node).backgroundClip.includes("text")) painter = node;
  }
  return painter;
}

function holds(element, look) {
  masks.push(element.animate([look, look], { duration: 0, fill: "forwards" }));
  masks.at(-1).persist();
  const style = getComputedStyle(element);
  return Object.entries(look).every(([name, value]) => style[name] === value);
}

function cover(element) {
  if (element === document.body || element === document.documentElement) return false; // nothing would be left
  element.dispatchEvent(new Event("synthmon:masks", { composed: true }));
  // Grey letters vanish only on a grey background, and that fills only a plain box.
  const isPlainBox = element instanceof HTMLElement && element.getClientRects().length === 1 &&
    !/^table|^ruby/.test(getComputedStyle(element).display.replace("table-cell", "")) && element.localName !== "fieldset";
  return (isPlainBox && holds(element, GREY)) || holds(element, UNPAINTED);
}

// A word is masked by a highlight, which paints grey letters on grey, and follows the text wherever it is laid out.
const HIGHLIGHT = "synthmon-mask", WORD_GREY = "rgb(128, 128, 128)";
const wordStyle = new CSSStyleSheet();
wordStyle.replaceSync(`::highlight(${HIGHLIGHT}) { color: ${WORD_GREY}; background-color: ${WORD_GREY} }`);
let maskedTexts = new Map(), styledRoots = new Set();

// Whether its letters are painted only in the colour that a highlight replaces, with nothing over them.
function isPlainText(text, element) {
  if (!(element instanceof HTMLElement) || element.isContentEditable || painterOf(element) !== boxAround(element)) return false;
  const style = getComputedStyle(element), selection = text.getRootNode().getSelection?.() ?? getSelection();
  return style.textShadow === "none" && style.webkitTextStrokeWidth === "0px" && style.webkitTextFillColor === style.color &&
    !style.backgroundClip.includes("text") && (selection.isCollapsed || !selection.containsNode(text, true));
}

function coverWords(text, pattern, highlight) {
  const element = parentOf(text), root = element.getRootNode();
  if (!pattern || !isPlainText(text, element)) return cover(painterOf(element));
  if (!styledRoots.has(root)) root.adoptedStyleSheets = [...root.adoptedStyleSheets, wordStyle];
  styledRoots.add(root);
  const ranges = [...text.data.matchAll(new RegExp(pattern, "gi"))].map(({ 0: word, index }) => {
    const range = new Range();
    range.setStart(text, index);
    range.setEnd(text, index + word.length);
    highlight.add(range);
    return range;
  });
  maskedTexts.set(text, { data: text.data, ranges });
  const { color, backgroundColor } = getComputedStyle(element, `::highlight(${HIGHLIGHT})`);
  return (color === WORD_GREY && backgroundColor === WORD_GREY) || cover(painterOf(element));
}

// The page can undo a highlight, by writing its text again or by replacing its highlights or style sheets.
function hasLostItsMask(text) {
  const held = maskedTexts.get(text);
  if (!held) return false;
  const isStyled = CSS.highlights.has(HIGHLIGHT) && parentOf(text).getRootNode().adoptedStyleSheets.includes(wordStyle);
  return !isStyled || held.data !== text.data || held.ranges.some((range) => range.collapsed);
}

function unmask() {
  for (const animation of masks) animation.cancel();
  for (const root of styledRoots) root.adoptedStyleSheets = root.adoptedStyleSheets.filter((sheet) => sheet !== wordStyle);
  CSS.highlights.delete(HIGHLIGHT);
  [masks, maskedTexts, styledRoots] = [[], new Map(), new Set()];
}

// Whether each of them is now masked: an element whole, and a text where it matches the pattern. Earlier masks are taken off.
function mask(numbersToMask, pattern) {
  unmask();
  const nodes = numbersToMask.map(elementOf).filter(Boolean), texts = nodes.filter((node) => node instanceof Text);
  const highlight = Object.assign(new Highlight(), { priority: 2 ** 31 - 1 });
  if (texts.length) CSS.highlights.set(HIGHLIGHT, highlight);
  const painters = new Set(nodes.filter((node) => node instanceof Element).map(painterOf));
  return [...painters].every(cover) && texts.every((text) => coverWords(text, pattern, highlight));
}
