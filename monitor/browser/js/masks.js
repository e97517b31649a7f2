// Masks for screenshots. Each is an animation, which changes no attribute, so the page neither notices nor undoes it.
// The values are written as they compute, so that they can be read back: an `!important` rule beats an animation.
const GREY = { filter: "contrast(0)", backgroundColor: "rgb(136, 136, 136)", backgroundClip: "border-box",
  borderRadius: "0px", clipPath: "inset(0px)", maskImage: "none", visibility: "visible" };
const UNPAINTED = { opacity: "0" };
let masks = [];

// The element whose mask covers all that this one paints.
function painterOf(element) {
  let painter = element;
  while (getComputedStyle(painter).display === "contents") painter = parentOf(painter);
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
  // Grey letters vanish only on a grey background, and that fills only a plain box.
  const isPlainBox = element instanceof HTMLElement && element.getClientRects().length === 1 &&
    !/^table|^ruby/.test(getComputedStyle(element).display.replace("table-cell", "")) && element.localName !== "fieldset";
  return (isPlainBox && holds(element, GREY)) || holds(element, UNPAINTED);
}

// Whether each of them is now masked. Earlier masks are taken off.
function mask(numbersToMask) {
  for (const animation of masks) animation.cancel();
  masks = [];
  return [...new Set(numbersToMask.map(elementOf).filter(Boolean).map(painterOf))].every(cover);
}
