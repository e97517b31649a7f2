// Tells the monitor when the page changes, and keeps clocks and tickers from counting as change.
const streaks = new WeakMap();
const watched = new WeakSet();
let lastChange = performance.now(), changeCount = 0, isWakePending = false;

function noteChange() {
  lastChange = performance.now();
  changeCount++;
}

const observer = new MutationObserver((records) => {
  const now = performance.now();
  for (const target of new Set(records.map((record) => record.target))) {
    const streak = streaks.get(target);
    const length = streak && now - streak.at < 1500 ? streak.length + 1 : 1;
    streaks.set(target, { at: now, length });
    if (length <= 3 || target.firstElementChild?.firstElementChild) noteChange();
  }
  if (!isWakePending) setTimeout(() => { isWakePending = false; wake("changed"); }, 10);
  isWakePending = true;
});

function watch(root) {
  if (watched.has(root)) return;
  watched.add(root);
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
}

watch(document);
for (const type of ["toggle", "copy", "invalid"]) addEventListener(type, noteChange, true);
// A text box fires `change` as a click takes the focus from it, which is no reaction to that click.
addEventListener("change", ({ target }) => target.matches("select, [type=checkbox], [type=radio], [type=file]") && noteChange(), true);
