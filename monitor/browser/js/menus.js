// Which controls open a menu, a tab or a folded part, and whether a missing control is inside.
const OPENS = "summary, [aria-expanded], [role=tab], [popovertarget], [aria-haspopup]:not([aria-haspopup=false])";
const IS_OPEN = "[open] > summary, [aria-expanded=true], [aria-selected=true]";
const CONTENTS = "a, button, input, select, textarea, label, [role^=menuitem], [role=button], [role=link], [onclick]";
const NOT_REFERENCES = /^(id|class|style|for|form|name|type|role|title|aria-(describedby|labelledby|label))$/;

// The hidden elements that it names in an attribute, as `aria-controls` and `data-target` do, or else the one after it.
function panelsOf(element) {
  if (element.localName === "summary") return [...element.parentElement.children].filter((part) => part !== element);
  const words = [...element.attributes].filter(({ name }) => !NOT_REFERENCES.test(name)).flatMap(({ value }) => value.match(/[\w:-]+/g) ?? []);
  const named = words.map((id) => element.getRootNode().getElementById(id)).filter((node) => node && !node.contains(element));
  if (element.hasAttribute("aria-controls")) return named;
  const next = element.nextElementSibling ?? (element.previousElementSibling ? null : element.parentElement?.nextElementSibling);
  return [named, next ? [next] : []].map((found) => found.filter((node) => !isShown(node))).find((found) => found.length) ?? [];
}

function isCalled(element, names, path) {
  const texts = [element.textContent, ...["aria-label", "title", "placeholder", "value"].map((name) => attribute(element, name))];
  const fits = (text) => names.some((name) => text.length <= name.length + LABEL_SLACK && text.includes(name));
  return texts.map((text) => squeeze(text).toLowerCase()).some(fits) || (path.length > 1 && element.pathname === path);
}

// On a narrow screen, a navigation bar folds its links away behind a button whose markup need not say so.
function barHides(button, names, path) {
  const bar = button.closest("nav, [role=navigation], header, [role=banner]");
  if (!bar || button.matches(OPENS) || !(button.matches("button, [role=button]") || !squeeze(button.textContent))) return false;
  return [...bar.querySelectorAll(CONTENTS)].some((content) => !isShown(content) && isCalled(content, names, path));
}

// `holds` is null where the contents are drawn only once it is open.
function describeMenus(numbers, names, path, triesTheBar) {
  return numbers.map((number) => {
    const element = elementOf(number);
    if (!element || element.matches(IS_OPEN)) return { declared: false, holds: false };
    const contents = panelsOf(element).flatMap((panel) => [...(panel.matches(CONTENTS) ? [panel] : []), ...panel.querySelectorAll(CONTENTS)]);
    if (triesTheBar && barHides(element, names, path)) return { declared: false, holds: true };
    const isComplete = contents.length && !contents.some((content) => content.matches(OPENS));
    return { declared: element.matches(OPENS), holds: contents.some((content) => isCalled(content, names, path)) || (isComplete ? false : null) };
  });
}
