const [css] = arguments, FIELDS = "input, textarea, select, [role=combobox], [role=listbox], [aria-haspopup=listbox]";
const isFaint = (one) => one.offsetWidth < 3 || getComputedStyle(one).opacity === "0";
const targetOf = (one) => (/checkbox|radio/.test(one.type) && isFaint(one) && one.labels?.[0]) || one;
const captionOf = (node, steps = 9) => (!node || !steps ? ""
  : (node.previousSibling && text(node.previousSibling).trim().split("\n").at(-1))
  || captionOf(node.previousSibling ?? node.parentNode, steps - 1));
const floats = (one) => Boolean(one) && (getComputedStyle(one).position === "fixed" || floats(one.parentElement));
const wraps = (one) => one.children.length === 1 && one.children[0].matches(css) && one.textContent
  && one.textContent === one.children[0].textContent;
return all(css).filter((one) => (one.type === "file" || shows(targetOf(one))) && !wraps(one)).map((one) => {
  const get = (name) => attribute(one, name), box = one.getBoundingClientRect();
  const isField = one.matches(FIELDS) || one.isContentEditable;
  const spoken = namesOf(one, isField).filter(Boolean);
  // Such as "Sign in", on a link that a narrow layout shows as an icon.
  const unseen = [one.querySelector("img")?.alt, one.querySelector("svg")?.ariaLabel, isField ? "" : one.textContent];
  const icon = digest([...one.querySelectorAll("path, polygon, line")].slice(0, 4)
    .flatMap((part) => ["d", "points", "x1"].map((name) => attribute(part, name))).join(""));
  const names = spoken.length ? spoken : [isField ? captionOf(one) : icon && `icon ${icon}`, ""];
  const marks = ["type", "data-testid", "name", "id"].filter(get).map((key) => `[${key}=${JSON.stringify(get(key))}]`);
  return {
    element: one, target: targetOf(one), css: one.localName + marks.join(""), floats: floats(one),
    names: [...names, ...unseen.map(squeeze).filter(Boolean)].map((name) => name.toWellFormed()),
    href: /^(#?$|javascript:)/.test(get("href")) ? "" : String(one.href),
    value: String(one.isContentEditable ? one.innerText : one.value ?? ""),
    ticked: one.checked === true || one.ariaChecked === "true",
    disabled: isDisabled(one),
    on_top: one.contains(one.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)),
  };
});
