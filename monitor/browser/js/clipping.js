// The area in which an element's content can be seen, now or by scrolling.
const EVERYWHERE = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
const NOWHERE = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
const ACROSS = { start: "left", end: "right", size: "width", breadth: "height", side: "bottom",
  overflow: "overflowX", content: "scrollWidth", room: "clientWidth" };
const DOWN = { start: "top", end: "bottom", size: "height", breadth: "width", side: "right",
  overflow: "overflowY", content: "scrollHeight", room: "clientHeight" };
const SCROLLS = /auto|scroll/;
const MAX_BAR_BREADTH = 20, MIN_BAR_LENGTH = 12;
const hoverScrollers = new WeakMap(); // selectors, by style sheet
const measure = new Range();

const overflows = (element, axis) => element[axis.content] > element[axis.room] + 1;
const isInside = (rect, area) => rect.left >= area.left && rect.right <= area.right && rect.top >= area.top && rect.bottom <= area.bottom;

function isOutside(rect, area) {
  // Layout rounds, so a sliver does not count; an empty wrapper may lie right on the edge.
  const margin = rect.width > 1 && rect.height > 1 ? 1 : -1;
  return rect.right <= area.left + margin || rect.left >= area.right - margin ||
    rect.bottom <= area.top + margin || rect.top >= area.bottom - margin;
}

function rectOfText(node) {
  measure.selectNodeContents(node);
  return measure.getBoundingClientRect();
}

// A page is locked against scrolling down whenever a dialog opens, so only its sides clip.
function areaOfPage() {
  const overflow = [document.documentElement, document.body].filter(Boolean)
    .map((root) => getComputedStyle(root).overflowX).find((value) => value !== "visible");
  return overflow && !SCROLLS.test(overflow) ? { ...EVERYWHERE, left: 0, right: innerWidth } : EVERYWHERE;
}

// A positioned element escapes the clipping of everything below its containing block.
function areaAround(element, position, outer) {
  if (position === "fixed") return EVERYWHERE;
  if (position !== "absolute") return outer.area;
  return element.matches(":popover-open, :modal") ? EVERYWHERE : outer.areaIfAbsolute;
}

const isContainingBlock = (style) => style.position !== "static" || style.transform !== "none" || style.translate !== "none";

// For an element whose overflow is not `visible`.
function areaWithin(element, style, rect, around) {
  if (isOutside(rect, around)) return NOWHERE;
  const area = { ...around };
  for (const axis of [ACROSS, DOWN]) {
    const overflow = style[axis.overflow], { start, end } = axis;
    if (overflow === "visible") continue;
    if (rect[axis.size] <= 1) return NOWHERE;
    if (overflows(element, axis) && (SCROLLS.test(overflow) || offersTheRest(element, style, rect, axis))) {
      [area[start], area[end]] = [-Infinity, Infinity];
      continue;
    }
    const hasScrolledBy = axis === DOWN && element.scrollTop !== 0; // as a log does, line by line
    area[start] = hasScrolledBy ? -Infinity : Math.max(area[start], rect[start]);
    area[end] = Math.min(area[end], rect[end]);
  }
  return area;
}

// Whether a box that hides its overflow still lets a person get at it.
function offersTheRest(element, style, rect, axis) {
  if (axis === ACROSS) return style.textOverflow === "ellipsis" || hasOwnScrollbar(element, rect, axis);
  return style.webkitLineClamp !== "none" || attribute(element, "role") === "log" ||
    hasOwnScrollbar(element, rect, axis) || standsInForPage(element, style, rect) || scrollsOnHover(element);
}

// A thin, empty strip along the far side, laid over the box or beside it.
function hasOwnScrollbar(element, rect, axis) {
  const lastChildren = (node) => [...(node?.children ?? [])].slice(-3);
  const parts = [...lastChildren(element), ...lastChildren(element.parentNode)].filter((part) => part !== element);
  return [...parts, ...parts.flatMap(lastChildren)].some((part) => {
    const bar = part.getBoundingClientRect(), breadth = bar[axis.breadth];
    const isStrip = breadth > 2 && breadth <= MAX_BAR_BREADTH && bar[axis.size] >= Math.max(breadth * 2, MIN_BAR_LENGTH);
    const isAlongside = Math.abs(bar[axis.side] - rect[axis.side]) <= MAX_BAR_BREADTH &&
      bar[axis.start] >= rect[axis.start] - 1 && bar[axis.end] <= rect[axis.end] + 1;
    if (!isStrip || !isAlongside || part.textContent.trim()) return false;
    // Under a carousel, such a strip shows the progress.
    const isNamed = attribute(part, "role") === "scrollbar" || /scroll|rail|thumb/i.test(attribute(part, "class"));
    return isNamed || (axis === DOWN && getComputedStyle(part).position === "absolute" && part.children.length <= 1);
  });
}

// A wrapper as large as the window, which follows the page's own scrolling or is locked under an overlay.
function standsInForPage(element, style, rect) {
  if (rect.height < innerHeight * 0.8 || rect.width < innerWidth * 0.6) return false;
  if (style.position === "fixed" && document.documentElement.scrollHeight > innerHeight + 1) return true;
  const inFront = elementAt(innerWidth / 2, innerHeight / 2);
  return Boolean(inFront) && !isWithin(inFront, element) && !isWithin(element, inFront);
}

function scrollsOnHover(element) {
  return [...element.getRootNode().styleSheets].some((sheet) => {
    if (!hoverScrollers.has(sheet)) hoverScrollers.set(sheet, scrollersIn(sheet, ""));
    return hoverScrollers.get(sheet).some((selector) => CSS.supports(`selector(${selector})`) && element.matches(selector));
  });
}

function scrollersIn(group, outerSelector) {
  let rules;
  try {
    rules = [...(group.cssRules ?? [])];
  } catch {
    return []; // a sheet from another origin
  }
  return rules.flatMap((rule) => {
    const selector = rule.selectorText?.replaceAll("&", `:is(${outerSelector})`) ?? outerSelector;
    const isScroller = selector.includes(":hover") && SCROLLS.test(rule.style?.overflowY ?? "");
    return isScroller ? [selector.replace(/(?<!\\):hover/g, ":is(*)")] : scrollersIn(rule, selector);
  });
}
