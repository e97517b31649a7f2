// Runs before the page's own scripts, and reports a load's figures each time that they change.
// The load is over once the monitor scrolls, points or types, since what moves after that is the monitor's doing.
(tell) => {
  if (top !== self || !location.protocol.startsWith("http")) return;
  const LONGEST_GAP = 1000, LONGEST_WINDOW = 5000; // of the layout shifts that are added up
  const masked = new WeakSet();
  let endedAt = Infinity, hasPainted = false, lcp, cls = 0, shifts = { sum: 0, first: -Infinity, last: -Infinity }, told;

  function report() {
    const ttfb = performance.getEntriesByType("navigation")[0]?.responseStart || undefined;
    const figures = JSON.stringify({ ttfb, lcp, cls: hasPainted ? cls : undefined, over: endedAt < Infinity });
    if (figures !== told) tell(figures);
    told = figures;
  }

  function observe(type, note) {
    new PerformanceObserver((list) => {
      list.getEntries().filter((entry) => entry.startTime < endedAt).forEach(note);
      report();
    }).observe({ type, buffered: true });
  }

  // A mask moves nothing but what is positioned inside it.
  function isInAMask(node) {
    const parent = node?.parentElement;
    return Boolean(parent) && (masked.has(parent) || isInAMask(parent));
  }

  observe("paint", (entry) => (hasPainted ||= entry.name === "first-contentful-paint"));
  observe("largest-contentful-paint", (entry) => (lcp = entry.startTime));
  observe("layout-shift", ({ startTime, value, sources }) => {
    if (sources.length && sources.every(({ node }) => isInAMask(node))) return;
    if (startTime - shifts.last >= LONGEST_GAP || startTime - shifts.first >= LONGEST_WINDOW) shifts = { sum: 0, first: startTime };
    shifts.sum += value;
    shifts.last = startTime;
    cls = Math.max(cls, shifts.sum);
  });

  function end() {
    if (endedAt < Infinity) return;
    endedAt = performance.now();
    report();
  }

  for (const type of ["pointerdown", "keydown"]) addEventListener(type, (event) => event.isTrusted && end(), true);
  addEventListener("synthmon:acts", end);
  addEventListener("synthmon:masks", (event) => masked.add(event.composedPath()[0]), true);
  report();
}
