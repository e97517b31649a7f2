const [control] = arguments, HEADINGS = "h1, h2, h3, h4, h5, h6, legend, [role=heading]";
const says = (one) => text(one, (part, node) => (node.parentElement?.closest("a, button") ? "" : part)).trim();
let row = control.closest("tr, li") ?? control.parentElement;
while (row.parentElement && !row.matches("tr, li") && !says(row)) row = row.parentElement;
const above = all(HEADINGS).findLast((one) => one.compareDocumentPosition(control) & Node.DOCUMENT_POSITION_FOLLOWING);
const heads = above?.parentElement.contains(control) || above?.closest("section, article, fieldset")?.contains(control);
// A row that has lost its button must not borrow the next row's.
const isOneRow = row.matches("tr, li") || [...row.children].filter((one) => one.children.length && says(one)).length < 3
  && row.querySelectorAll(HEADINGS).length < 2 && row !== document.body;
return [isOneRow ? text(row) : "", heads ? text(above) : ""];
