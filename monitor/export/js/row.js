const [control] = arguments, HEADINGS = "h1, h2, h3, h4, h5, h6, legend, [role=heading]";
const says = (one) => text(one, (part, node) => (node.parentElement?.closest("a, button") ? "" : part)).trim();
let row = control.closest("tr, li") ?? control.parentElement;
while (row.parentElement && !row.matches("tr, li") && !says(row)) row = row.parentElement;
const above = all(HEADINGS).findLast((one) => one.compareDocumentPosition(control) & Node.DOCUMENT_POSITION_FOLLOWING);
const heads = above?.parentElement.contains(control) || above?.closest("section, article, fieldset")?.contains(control);
// A row that has lost its button must not borrow the next row's.
const isOneRow = [...row.children].filter((one) => one.children.length && says(one)).length < 3
  && row.querySelectorAll(HEADINGS).length < 2 && row !== document.body;
// Nor a toolbar's. Text on another line counts only in a card: one of several alike, or a drawn box with the text first.
const isAlike = (one) => one?.localName === row.localName && one.className === row.className && one.querySelector(control.localName);
const isRepeated = [row.previousElementSibling, row.nextElementSibling].some((one) => isAlike(one) && says(one));
const isDrawn = getComputedStyle(row).boxShadow !== "none" || getComputedStyle(row).borderLeftWidth !== "0px";
const own = control.getBoundingClientRect(), range = document.createRange();
function ifItsOwn(part, node) {
  range.selectNode(node);
  const { top, bottom } = range.getBoundingClientRect(), record = node.parentElement?.closest("tr, li, article, main, section");
  const isLevel = top < own.bottom && own.top < bottom;
  return (isLevel || isRepeated || (isDrawn && top < own.top)) && (!record || record.contains(control)) ? part : " ";
}
return [row.matches("tr, li") ? text(row) : isOneRow ? text(row, ifItsOwn) : "", heads ? text(above) : ""];
