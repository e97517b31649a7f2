// Every text that this frame paints in or near the window, and the element that paints it. A snapshot has only what
// is meant to be read, and is capped.
const EMBEDS = new Set(["iframe", "frame", "fencedframe", "object", "embed"]);
const PICTURES = new Set(["img", "canvas", "svg"]);
const UNWORDED_INPUTS = new Set(["checkbox", "radio", "range", "color", "hidden"]);
const MAY_HOST = /^(article|aside|blockquote|body|div|footer|h[1-6]|header|main|nav|p|section|span)$/;
const NEAR = 300; // pixels: the edge of the window may cut a secret in two
const LINE_HEIGHT = 12, LEAST_LEGIBLE = 3, LEAST_QR_CODE = 60;

const isNear = (rect) => rect.bottom > -NEAR && rect.top < innerHeight + NEAR && rect.right > -innerWidth && rect.left < innerWidth * 2;
const isSquare = ({ width, height }) => width >= LEAST_QR_CODE && Math.abs(width - height) < width / 5;

// The words in a computed value such as `content`.
function stringsIn(value) {
  const unescaped = (_, code, character) => character ?? String.fromCodePoint(parseInt(code, 16));
  return [...value.matchAll(/"((?:[^"\\]|\\.)*)"/g)].map(([, text]) => text.replace(/\\(?:([0-9a-f]{1,6}) ?|(.))/g, unescaped)).join("");
}

function generatedText(element, pseudo) {
  const { content } = getComputedStyle(element, pseudo);
  return content === "none" || content === "normal" || content.startsWith("url(") ? "" : stringsIn(content);
}

// What the browser draws for an element that has no text nodes of its own.
function wordsOf(element) {
  switch (element.localName) {
    case "input":
      if (element.type === "image") return [element.alt];
      if (element.type === "file") return [...element.files].map((file) => file.name);
      return UNWORDED_INPUTS.has(element.type) ? [] : [element.value || element.placeholder];
    case "textarea":
      return [element.value || element.placeholder];
    case "select": {
      const isList = element.multiple || element.size > 1;
      return [...(isList ? element.querySelectorAll("option, optgroup") : element.selectedOptions)].map((option) => option.label);
    }
    case "img": {
      // A picture that is made from its address shows what is in it.
      const madeFrom = element.currentSrc.match(/^data:image\/svg.*|\?.*/s)?.[0];
      return [element.naturalWidth ? "" : element.alt || element.title, madeFrom];
    }
    default:
      return [];
  }
}

// A drawing can paint its text again elsewhere, where a mask does not follow.
function isReused(element) {
  if (element.closest("defs, symbol, pattern, mask, clipPath, marker")) return true;
  const used = new Set([...element.getRootNode().querySelectorAll("use")].map((use) => use.href.baseVal));
  for (let node = element; node instanceof SVGElement; node = node.parentNode) if (used.has(`#${node.id}`)) return true;
  return false;
}

// Only markup can still make a closed shadow root. Its host is a custom element, or has a size and nothing in it.
function mayHideShadow(element) {
  if (element.shadowRoot) return false;
  return element.localName.includes("-") || (MAY_HOST.test(element.localName) && !element.firstElementChild && !element.textContent.trim());
}

function painted(thorough) {
  const texts = [], unreadable = [], squares = [], suspects = [];
  const add = (element, text, rect, textNode) => {
    const line = Math.round((rect.top + rect.bottom) / 2 / LINE_HEIGHT);
    if (text?.trim()) texts.push([element ? numberOf(element) : 0, text, line, Math.round(rect.left), textNode ? numberOf(textNode) : 0]);
  };

  function visitBox(element, rect) {
    const tag = element.localName;
    for (const text of wordsOf(element)) add(element, text, rect);
    // Dots tell a password's length, and one digit of a code cannot be told from any other.
    const isTelling = tag === "input" && element.value && (element.type === "password" || element.maxLength === 1);
    if (isTelling || EMBEDS.has(tag)) unreadable.push(numberOf(element));
    if (PICTURES.has(tag) && isSquare(rect)) squares.push(numberOf(element));
    if (thorough && mayHideShadow(element)) suspects.push(element);
  }

  function visit(element) {
    const tag = element.localName, rect = element.getBoundingClientRect(), near = isNear(rect);
    const style = near ? getComputedStyle(element) : null;
    if (element instanceof SVGElement && tag === "text" && isReused(element)) return add(null, element.textContent, rect);
    if (style?.display === "none" && !(element instanceof SVGElement)) return;
    if (style?.visibility === "visible" && rect.width > LEAST_LEGIBLE && rect.height > LEAST_LEGIBLE) visitBox(element, rect);
    if (tag === "textarea") return;
    // A far element's generated text can be placed in the window. That is slow to find, so only a thorough look tries.
    const generates = (near || thorough) && element instanceof HTMLElement;
    if (generates && style?.display.includes("list-item")) add(element, generatedText(element, "::marker") || stringsIn(style.listStyleType), rect);
    if (generates) add(element, generatedText(element, "::before"), rect);
    for (const child of childrenOf(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) visit(child);
      else if (child.nodeType === Node.TEXT_NODE && child.data.trim()) {
        const own = rectOfText(child); // which may be far outside its element's box
        if ((own.width || own.height) && isNear(own) && style?.visibility !== "hidden") add(element, child.data, own, hasLostItsMask(child) ? null : child);
      }
    }
    if (generates) add(element, generatedText(element, "::after"), rect);
  }

  if (document.documentElement) visit(document.documentElement);
  // The browser's own bubble quotes what was typed, and lies over the page.
  const focused = focusedElement();
  if (typeof focused?.validationMessage === "string") add(null, focused.validationMessage, focused.getBoundingClientRect());
  return [toJson({ texts, unreadable, squares, suspects: suspects.map(numberOf) }), ...suspects];
}
