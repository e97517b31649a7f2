// What a page holds besides its visible text, which only the model is told of: pictures, and text that is hidden.
const MAX_HIDDEN_TEXTS = 5000;

// In a table's cell an icon may be the whole answer, so it counts even with no name.
function isPicture(element, style, inCell) {
  if (element.matches("img, svg, [role=img]")) return inCell || Boolean(pictureName(element));
  if (!inCell || element.firstElementChild) return false;
  return element.textContent.trim() ? isIconFont(style) : element.matches(":is(i, [class*=icon], [title], [aria-label]):not(td, th)");
}

function pictureName(element) {
  const parent = parentOf(element), isAllOfParent = parent?.childElementCount === 1 && !parent.textContent.trim();
  const labelsOf = (labelled) => [attribute(labelled, "aria-label"), attribute(labelled, "alt"), attribute(labelled, "title")];
  const ownWords = element.localName === "svg" ? element.querySelector("title")?.textContent : element.textContent;
  return [...labelsOf(element), ownWords, ...(isAllOfParent ? labelsOf(parent) : [])].map(squeeze).find(Boolean) ?? "";
}

function describePicture({ element }) {
  const source = attribute(element, "src") || attribute(element.querySelector("use") ?? element, "href");
  const file = source.startsWith("data:") ? "" : source.split("?")[0].split("/").at(-1);
  return {
    name: pictureName(element),
    hints: squeeze(`${file} ${attribute(element, "data-icon")} ${attribute(element, "class")}`),
    broken: element.localName === "img" && element.complete && !element.naturalWidth,
  };
}

// The shown control that says that it opens the part around this hidden element.
function toggleOf(element, shown) {
  for (const part of chainOf(element)) {
    const id = attribute(part, "id"), before = part.previousElementSibling;
    const toggles = [
      part.localName === "details" && !part.open ? part.querySelector("summary") : null,
      id && !shown.has(part) ? part.getRootNode().querySelector(`[aria-controls~="${CSS.escape(id)}"]`) : null,
      ...(shown.has(part) ? [] : [before, before?.firstElementChild].filter((sibling) => sibling?.ariaExpanded === "false")),
    ];
    const toggle = toggles.find((candidate) => shown.has(candidate));
    if (toggle) return numberOf(toggle);
  }
  return 0;
}

// All of it, and whole: it is searched only once it has been scrubbed.
function hiddenTexts() {
  const { shown } = walkPage(), runs = [];
  function collect(element, owner) {
    if (UNSEEN.has(element.localName) || element.matches("textarea, select, svg, iframe")) return;
    const style = getComputedStyle(element), isFolded = element.localName === "details" && !element.open;
    if (style.display !== "inline" || element.matches("a, button")) owner = element;
    for (const child of childrenOf(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) collect(child, owner);
      if (child.nodeType !== Node.TEXT_NODE || (shown.has(element) && !isFolded) || isIconFont(style)) continue;
      if (runs.at(-1)?.owner === owner) runs.at(-1).text += child.data;
      else if (child.data.trim()) runs.push({ owner, element, text: child.data });
    }
  }
  if (document.body) collect(document.body, document.body);
  return runs.slice(0, MAX_HIDDEN_TEXTS).map(({ element, text }) => ({
    text: squeeze(text),
    kind: element.closest("a[href]") ? "link" : element.closest("button, [role=button], [role=menuitem], [role=tab]") ? "button" : "text",
    toggle: toggleOf(element, shown),
  }));
}
