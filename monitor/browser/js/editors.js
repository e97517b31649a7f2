// A code editor draws its text itself, and takes the keys through a box that cannot be seen.
const editorFaces = new WeakMap();

// Finds where it draws: a large part beside the box, over which the pointer is a caret. A trap for bots has none.
function findEditorFace(box) {
  editorFaces.delete(box);
  if (!(box.localName === "textarea" || box.editContext) || box.readOnly || !box.checkVisibility({ visibilityProperty: true })) return null;
  for (const around of [box.parentElement, box.parentElement?.parentElement]) {
    if (!around || around === document.body || around.matches("form")) return null;
    const face = [...around.querySelectorAll("div")].slice(0, 500).find((part) => {
      const { width, height } = part.getBoundingClientRect();
      return width >= 100 && height >= 16 && getComputedStyle(part).cursor === "text" && part !== box && !part.querySelector("input, textarea") && isDrawn(part);
    });
    if (face) return editorFaces.set(box, face).get(box);
  }
  return null;
}

// The lines that it has drawn, which need not be in order in the document. Their numbers cannot be selected, or are hidden from readers.
function drawnText(face) {
  const pieces = [], walker = document.createTreeWalker(face, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, rect = rectOfText(node), hidden = node.parentElement.closest("[aria-hidden=true]");
    const isMargin = hidden && hidden !== face && face.contains(hidden) && /^\s*\d+\s*$/.test(hidden.textContent);
    if (rect.height && !isMargin && node.parentElement.checkVisibility({ visibilityProperty: true })) pieces.push({ text: node.data, rect });
  }
  const isBelow = (one, other) => one.rect.top - other.rect.top > other.rect.height / 2;
  pieces.sort((a, b) => isBelow(a, b) - isBelow(b, a));
  return pieces.map((piece, index) => (index && isBelow(piece, pieces[index - 1]) ? "\n" : "") + piece.text).join("").replace(/\u00a0/g, " ").replace(/\u200b/g, "").trim();
}
