// What counts as a control, and what a person would call it.
const CONTROL_ROLES = new Set(("button link textbox searchbox combobox listbox option checkbox radio switch tab " +
  "menuitem menuitemcheckbox menuitemradio treeitem slider spinbutton").split(" "));
const INPUT_ROLES = { button: "button", submit: "button", reset: "button", image: "button", checkbox: "checkbox",
  radio: "radio", file: "file", range: "slider", search: "searchbox", hidden: "" };
const TAG_ROLES = { button: "button", summary: "button", select: "combobox", textarea: "textbox" };

function roleOf(element, style, inherited) {
  const tag = element.localName, stated = attribute(element, "role");
  if (attribute(element, "aria-haspopup") === "listbox" && tag !== "textarea" && !element.isContentEditable) return "combobox";
  if (CONTROL_ROLES.has(stated)) return stated;
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (TAG_ROLES[tag]) return TAG_ROLES[tag];
  if (tag === "a" && element.hasAttribute("href")) return "link";
  if (element.isContentEditable && !inherited.editing) return "textbox";
  if (inherited.control || tag === "body" || tag === "html" || (tag === "label" && element.control)) return "";
  const isButtonByClass = tag === "a" && /(^|[\s_-])(btn|button)/i.test(attribute(element, "class"));
  return isButtonByClass || element.hasAttribute("onclick") || (style.cursor === "pointer" && !inherited.pointer) ? "clickable" : "";
}

// The words shown in an element, without icon ligatures and the contents of fields.
function textOf(node, { icons = false } = {}) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || node.matches("script, style, select, textarea, input")) return "";
  const style = getComputedStyle(node);
  if (style.display === "none" || (!icons && isIconFont(style))) return "";
  if (node.matches("img, svg")) return icons ? ` ${node.alt ?? node.ariaLabel ?? node.textContent} ` : " ";
  const text = [...childrenOf(node)].map((child) => textOf(child, { icons })).join("");
  return style.display === "inline" ? text : ` ${text} `;
}

function namesOf(element, isField) {
  const root = element.getRootNode(), host = root.host;
  const labelledBy = attribute(element, "aria-labelledby").split(/\s+/).map((id) => id && root.getElementById(id));
  const isInputButton = element.localName === "input" && INPUT_ROLES[element.type] === "button";
  const names = [
    labelledBy.filter(Boolean).map((label) => textOf(label)).join(" "),
    attribute(element, "aria-label"),
    [...(element.labels ?? [])].map((label) => textOf(label)).join(" "),
    isInputButton ? element.value || element.alt || element.type : isField ? "" : textOf(element),
    attribute(element, "placeholder") || attribute(element, "aria-placeholder") || attribute(element, "data-placeholder"),
    isField ? element.querySelector("[data-placeholder]")?.dataset.placeholder : "",
    attribute(element, "title"),
    host && isField ? attribute(host, "label") || attribute(host, "aria-label") : "",
    isField && element.localName === "button" ? textOf(element) : "",
  ].map(squeeze).filter(Boolean);
  if (!names.length && !isField) names.push(squeeze(textOf(element, { icons: true })));
  return [...new Set(names)].filter((name) => name.length <= 2000);
}

function digest(text) {
  let hash = 7;
  for (const character of text) hash = (hash * 31 + character.charCodeAt(0)) >>> 0;
  return text && hash.toString(36);
}

function currentValue(element, role) {
  if (element.localName === "select") return [...element.selectedOptions].map((option) => option.label).join(", ");
  if (role === "editor") return drawnText(faceOf(element));
  if (role === "file") return [...element.files].map((file) => file.name).join(", ");
  if (element.matches("input, textarea")) return ["button", "checkbox", "radio"].includes(INPUT_ROLES[element.type]) ? "" : element.value;
  return element.isContentEditable || role === "combobox" ? element.innerText.trim() : "";
}

function describeControl({ element, role, inherited, inView, located = [] }) {
  const editable = element.isContentEditable || role === "editor" ||
    (element.matches("input, textarea") && ["textbox", "searchbox", "combobox", "spinbutton"].includes(role));
  const isField = editable || ["combobox", "listbox", "file", "slider"].includes(role);
  const [name = "", ...aliases] = namesOf(element, isField);
  const icon = isField ? null : element.querySelector("svg, img, i, [class*=icon]");
  const testId = ["data-testid", "data-test", "data-qa", "data-test-id", "data-cy"].map((key) => attribute(element, key)).find(Boolean) ?? "";
  const drawn = isField ? null : element.querySelector("svg, img, i") ?? icon ?? element; // an icon may be a control by itself
  const plainClasses = (node) => attribute(node, "class").split(/\s+/).filter((word) => !/[:[]/.test(word)).join(" ");
  const iconWords = icon ? [plainClasses(icon), attribute(icon, "data-icon"), attribute(icon, "data-testid"),
    attribute(icon.querySelector("use") ?? icon, "href"), textOf(icon, { icons: true })] : [];
  const drawing = [...element.querySelectorAll("path, polygon, line")].slice(0, 4)
    .map((part) => attribute(part, "d") + attribute(part, "points") + attribute(part, "x1")).join("");
  const states = ["aria-checked", "aria-selected", "aria-pressed", "aria-current"].map((key) => attribute(element, key));
  const mixed = (element.type === "checkbox" && element.indeterminate) || states.includes("mixed");
  return {
    role, name, aliases, editable, located,
    tooltip: tooltipOf(element),
    badge: isField ? "" : badgeOf(element),
    icon_names: drawn ? iconNamesOf(drawn, drawn === element) : [],
    only_icon: !isField && !element.matches("input") && !/\p{L}/u.test(textOf(element)),
    sprite: drawn ? spriteOf(drawn) : "",
    drops_down: dropsDown(element, role),
    tag: element.localName,
    type: element.localName === "input" ? element.type : "",
    id: attribute(element, "id"),
    field_name: attribute(element, "name"),
    test_id: testId,
    autocomplete: attribute(element, "autocomplete"),
    hints: squeeze([attribute(element, "id"), attribute(element, "name"), testId, plainClasses(element), ...iconWords].join(" ")),
    icon: isField ? "" : digest(drawing || (icon ? attribute(icon, "src") + plainClasses(icon) : "")),
    href: element.localName === "a" && typeof element.href === "string" && !/^(#?$|javascript:)/.test(attribute(element, "href")) ? element.href : "",
    form: element.form ? numberOf(element.form) : inherited.form,
    value: currentValue(element, role),
    options: element.localName === "select" ? [...element.options].filter((option) => !option.disabled).map((option) => option.label) : [],
    max_length: Math.max(element.maxLength ?? 0, 0),
    multiline: element.localName === "textarea" || element.isContentEditable === true || role === "editor",
    submits: Boolean(element.form) && ["submit", "image"].includes(element.type),
    checked: !mixed && (element.checked === true || states.some((state) => state && state !== "false")),
    mixed,
    expanded: element.localName === "summary" ? element.parentElement?.open ?? null : { true: true, false: false }[attribute(element, "aria-expanded")] ?? null,
    required: element.required === true || attribute(element, "aria-required") === "true",
    invalid: element.matches(":user-invalid, [aria-invalid=true]"),
    disabled: isDisabled(element),
    read_only: editable && element.readOnly === true,
    covered: inView && role !== "file" && !pointOn(element),
  };
}

const isDisabled = (element) => element.matches(":disabled") || Boolean(element.closest("[aria-disabled=true]"));
