// Scrolls the open list of a drop-down, which may draw only the options in view.
const MAX_ROWS_OF_PADDING = 2;

// The box that scrolls the options, and their rectangles from the top down. What also holds the picker is the page.
function listOf(optionNumbers, pickerNumber) {
  const options = optionNumbers.map(elementOf).filter(Boolean), picker = elementOf(pickerNumber);
  const box = chainOf(options[Math.floor(options.length / 2)]).slice(1)
    .find((node) => getComputedStyle(node).overflowY !== "visible" && overflows(node, DOWN));
  const isThePage = box === document.body || box === document.documentElement;
  if (!box || isThePage || (box !== picker && isWithin(picker, box))) return null;
  const rects = options.filter((option) => isWithin(option, box)).map((option) => option.getBoundingClientRect());
  return { box, rects: rects.sort((a, b) => a.top - b.top), top: box.getBoundingClientRect().top };
}

function listKind(optionNumbers, pickerNumber) {
  const list = listOf(optionNumbers, pickerNumber);
  if (!list) return "short";
  const { box, rects, top } = list, start = top - box.scrollTop;
  const undrawn = Math.max(rects[0].top - start, start + box.scrollHeight - rects.at(-1).bottom);
  return undrawn > rects[0].height * MAX_ROWS_OF_PADDING ? "partly drawn" : "long";
}

// Goes to the start, or brings the last of these options to the top. A list with scrolling of its own
// needs a real wheel, so then this says where to turn it and how far.
function scrollList(optionNumbers, pickerNumber, toStart) {
  const list = listOf(optionNumbers, pickerNumber);
  if (!list) return false;
  const { box, rects, top } = list, before = box.scrollTop;
  const distance = Math.round(toStart ? -box.scrollHeight : rects.at(-1).top - top);
  if (SCROLLS.test(getComputedStyle(box).overflowY)) {
    box.scrollBy({ top: distance, behavior: "instant" });
    return box.scrollTop !== before;
  }
  const point = pointOn(box), isAtStart = !before && Math.abs(rects[0].top - top) < rects[0].height;
  return point && !(toStart && isAtStart) ? { x: point.x, y: point.y, distance } : false;
}
