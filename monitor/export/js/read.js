const [css] = arguments, SMALL_PRINT = 0.8, size = (one) => parseFloat(getComputedStyle(one).fontSize);
function mark(part, { parentElement: parent }) {
  const holder = parent?.closest(css);
  if (!holder) return parent?.closest("a, nav") ? "" : part;
  const isLabel = parent.closest("button, time, small") || size(parent) < SMALL_PRINT * size(holder);
  return isLabel ? `\n${part}\n` : `\0${part}`;
}
const lines = text(document.body ?? document.documentElement, css ? mark : undefined).split("\n");
return lines.map((line) => [line.includes("\0") ? ">" : " ", line.replaceAll("\0", "").trim().toWellFormed()])
  .filter(([, line]) => line).map(([sign, line]) => (css ? sign + line : line));
