// One walk over what a person can see in this frame, through shadow roots. Nothing is cut short here,
// since half a secret could not be scrubbed: past the caps, whole items are left out.
const MAX_CONTROLS = 300, MAX_BLOCKS = 700, MAX_PICTURES = 200, MAX_PROSE = 5000, MAX_OMITTED_TEXT = 2_000_000;
const UNSEEN = new Set(["script", "style", "noscript", "template", "head", "link", "meta", "option", "datalist"]);
const NEVER_CLIPS = new Set(["contents", "inline", "table-row", "table-row-group"]);
const CELL_ROLES = new Set(["cell", "gridcell", "columnheader", "rowheader"]);
const REGIONS = { nav: "nav", navigation: "nav", aside: "aside", complementary: "aside", header: "header",
  banner: "header", footer: "footer", contentinfo: "footer", log: "log" };
const ERROR_CLASS = /(^|[\s_-]|[a-z](?=[A-Z]))([eE]rror|[dD]anger|[eE]xception|[dD]estructive|[fF]ailed|[fF]ailure)(?![_-]?[bB]oundary|[a-z])/;
const swatch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const reds = new Map();
const LINE_END = { text: "\n" };

function isRed(colour) {
  if (!reds.has(colour)) {
    swatch.clearRect(0, 0, 1, 1);
    swatch.fillStyle = colour;
    swatch.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = swatch.getImageData(0, 0, 1, 1).data;
    const lead = red - Math.max(green, blue);
    reds.set(colour, alpha > 10 && red > 100 && lead >= 10 && Math.abs(green - blue) <= lead / 2.5);
  }
  return reds.get(colour);
}

// Tours and older dialogs are not fixed: they are put at the end of the page, and raised above it.
function isLaidOver(element, style) {
  return style.position === "absolute" && Number(style.zIndex) >= 100 && isOutermost(element);
}

function isOutermost(element) {
  const host = element.getRootNode().host;
  const isAtTheTop = [element, element.parentElement].some((node) => node?.parentNode === (host?.shadowRoot ?? document.body));
  return isAtTheTop && (!host || isOutermost(host));
}

// A part that a button beside it has opened, as <details> does by itself.
function isUnfolded(element) {
  const before = element.previousElementSibling;
  return [before, before?.firstElementChild].some((toggle) => toggle?.ariaExpanded === "true" && attribute(toggle, "aria-controls") === element.id);
}

const isFramed = (style) => style.boxShadow !== "none" || !style.borderWidth.split(" ").includes("0px");

function walkPage() {
  const found = { controls: [], blocks: [], pictures: [], signs: [], frames: [], roots: [document], shown: new Map(), mixed: new Set(), texts: [] };
  let order = 0, run = null;

  const endRun = () => {
    if (run) run.text = squeeze(run.text);
    if (run?.text) found.blocks.push(run);
    found.texts.push(LINE_END);
    run = null;
  };

  function addText(text, element, inherited, node) {
    const lines = inherited.keepsLines ? text.split("\n") : [text];
    lines.forEach((line, index) => {
      if (index) endRun();
      found.texts.push({ element, text: line });
      if (!line.trim()) {
        if (run) run.text += " ";
        return;
      }
      run ??= { text: "", element: inherited.owner, rect: inherited.ownerRect, order: order++, longest: 0, inControl: true };
      run.text += line;
      run.inControl &&= inherited.control;
      if (line.length > run.longest) Object.assign(run, { longest: line.length, lead: element, inherited, leadText: node });
    });
  }

  function visit(element, outer) {
    const tag = element.localName;
    if (UNSEEN.has(tag)) return;
    if (tag === "br") {
      found.mixed.add(outer.owner);
      return endRun();
    }
    const style = getComputedStyle(element), { display, position } = style;
    const standsIn = tag === "input" && (element.type === "file" || (/checkbox|radio/.test(element.type) && faceOf(element) !== element));
    if (display === "none" && !standsIn) return;
    const rect = element.getBoundingClientRect(), stated = attribute(element, "role");
    const inherited = { ...outer, pointer: style.cursor === "pointer", keepsLines: /^pre|break-spaces/.test(style.whiteSpace) };
    const isDialog = tag === "dialog" || stated === "dialog" || stated === "alertdialog";
    const isPinned = isDialog || (position === "fixed" && !outer.inDialog);
    if (isPinned || (!outer.layer && isLaidOver(element, style))) inherited.layer = numberOf(element);
    if (isPinned) inherited.pinned = true;
    if (isDialog) inherited.inDialog = true;
    if (position === "fixed") inherited.scrolls = false;
    if (style.opacity === "0") inherited.faint = true;
    const around = areaAround(element, position, outer), isRoot = element === document.body || element === document.documentElement;
    const clips = !NEVER_CLIPS.has(display) && style.overflow !== "visible" && !isRoot;
    const spills = clips && (overflows(element, DOWN) || overflows(element, ACROSS));
    const area = clips ? areaWithin(element, style, rect, around) : around;
    inherited.area = area;
    if (area !== outer.areaIfAbsolute && isContainingBlock(style)) inherited.areaIfAbsolute = area;
    inherited.scrolls ||= spills;
    if (tag === "details" || (element.id && isUnfolded(element))) inherited.fold = numberOf(element);
    if (tag === "form") inherited.form = numberOf(element);
    if (outer.cells && (tag === "td" || tag === "th" || CELL_ROLES.has(stated))) inherited.cell = ++outer.cells.count;
    if (tag === "tr" || stated === "row") Object.assign(inherited, { row: numberOf(element), cell: 0, cells: { count: 0 } });
    inherited.region = REGIONS[stated] ?? REGIONS[tag] ?? outer.region;
    inherited.announced ||= stated === "alert" || stated === "status" || stated === "alertdialog";
    inherited.heading ||= /^h[1-6]$|^legend$/.test(tag) || stated === "heading";

    const offPage = display !== "contents" && (rect.right + scrollX < (outer.scrolls ? -5000 : 1) ||
      (!outer.scrolls && (rect.bottom + scrollY < 0 || (inherited.pinned && (rect.left >= innerWidth || rect.top >= innerHeight)))));
    const painted = area !== NOWHERE && !offPage && style.visibility === "visible";
    const drawn = painted && (display === "contents" || !isOutside(rect, around));
    const seen = drawn && !inherited.faint;
    inherited.seen = seen;
    const item = { element, rect, inherited, order: order++, firstText: found.texts.length };
    if (seen) found.shown.set(element, item);

    const role = roleOf(element, style, outer);
    if (role) {
      const sized = rect.width > 1 && rect.height > 1;
      // Row actions appear on hover, and native inputs lie unseen over their styled faces; a hidden text box is a trap.
      const mayBeFaint = style.pointerEvents !== "none" && (!/box$/.test(role) || /check|combo/.test(role) || element.autocomplete === "one-time-code");
      const isShown = (standsIn && outer.seen) || (drawn && sized && (seen || mayBeFaint));
      const face = role === "textbox" && (!isShown || element.editContext || style.color === "rgba(0, 0, 0, 0)") && findEditorFace(element);
      if (face) found.controls.push({ ...item, rect: face.getBoundingClientRect(), role: "editor" });
      else if (isShown) found.controls.push({ ...item, role });
      if (role !== "link") found.mixed.add(outer.owner); // its box no longer says where its text is
      inherited.control ||= role !== "listbox" && role !== "clickable";
      inherited.clickable ||= role === "clickable";
    }
    const mayBePicture = seen && !inherited.control && !outer.picture && rect.width > 1 && rect.height > 1;
    if (mayBePicture) inherited.picture = isPicture(element, style, Boolean(inherited.cell));
    if (mayBePicture && inherited.picture) found.pictures.push(item);
    if (seen && (attribute(element, "aria-busy") === "true" || ((stated === "progressbar" || tag === "progress") &&
      !element.hasAttribute("aria-valuenow") && !element.hasAttribute("value")))) found.signs.push({ ...item, kind: "busy" });
    if (tag === "iframe" || tag === "frame") return seen && rect.width > 20 && rect.height > 20 && found.frames.push(item);
    // A formula that is drawn with no text has its MathML beside it, for screen readers.
    const math = seen && element.ariaHidden === "true" && !element.textContent.trim() && element.parentElement?.querySelector(":scope > * > math");
    if (math) return addText(` ${[...math.querySelectorAll("mi, mn, mo, mtext")].map((part) => part.textContent).join(" ")} `, element, inherited);
    if (tag === "svg") {
      if (seen && element.querySelector("[repeatCount=indefinite]")) found.signs.push({ ...item, kind: "animation" });
      if (!element.querySelector("text, foreignObject")) return;
    }

    const ownsText = (display !== "inline" && display !== "contents") || (role && role !== "link" && role !== "clickable");
    if (ownsText) {
      endRun();
      found.mixed.add(outer.owner);
      Object.assign(inherited, { owner: element, ownerRect: rect });
    }
    inherited.editing ||= element.isContentEditable;
    if (tag === "textarea" || tag === "input") {
      const isOutput = (element.readOnly || element.disabled) && /^(text|textarea)$/.test(element.type);
      if (seen && isOutput) addText(element.value, element, { ...inherited, control: false });
    } else if (tag !== "select" && style.contentVisibility !== "hidden") {
      if (element.shadowRoot) found.roots.push(element.shadowRoot);
      const folded = tag === "details" && !element.open;
      const showsText = painted && !inherited.faint && !inherited.editing;
      const mayClipText = area !== EVERYWHERE && (spills || display === "contents" || !isInside(rect, area));
      const isClipped = (text) => mayClipText && text.data.trim() && isOutside(rectOfText(text), area);
      for (const child of childrenOf(element)) {
        if (folded && child.localName !== "summary") continue;
        if (child.nodeType === Node.ELEMENT_NODE) visit(child, inherited);
        else if (child.nodeType === Node.TEXT_NODE && showsText && !isIconFont(style) && !isClipped(child)) addText(child.data, element, inherited, child);
        else if (child.nodeType === Node.TEXT_NODE && seen && inherited.editing) found.texts.push({ element, text: child.data });
      }
    }
    if (ownsText) endRun();
  }

  const area = areaOfPage();
  if (document.documentElement) visit(document.documentElement, { layer: 0, form: 0, region: "", control: false, area, areaIfAbsolute: area });
  return found;
}

function animations({ roots, shown }) {
  const endless = roots.flatMap((root) => root.getAnimations())
    .filter((animation) => animation.playState === "running" && animation.effect?.getTiming().iterations === Infinity);
  return [...new Set(endless.map(({ effect }) => effect.target.closest("svg") ?? effect.target))].flatMap((target) => {
    // A blinking element is invisible half the time.
    const item = shown.get(target) ?? (target.checkVisibility() && shown.get(parentOf(target)));
    return item ? [{ ...item, element: target, kind: "animation" }] : [];
  });
}

function describeBlock({ text, element, lead, leadText, inherited, inControl }, mixed) {
  const style = getComputedStyle(lead);
  let background = "", markedAsError = false, red = !lead.closest("pre, code") && !inControl && isRed(style.color);
  for (let node = lead, depth = 0; node && node !== document.body && depth < 6; node = parentOf(node), depth++) {
    const colour = getComputedStyle(node).backgroundColor, isCompact = node.getBoundingClientRect().height < innerHeight * 0.6;
    if (!red && !background && isCompact && colour !== "rgba(0, 0, 0, 0)") {
      background = colour;
      red = isRed(colour);
    }
    const classes = attribute(node, "class").split(/\s+/).filter((word) => !/[:[]/.test(word)).join(" ");
    markedAsError ||= isCompact && ERROR_CLASS.test(classes);
  }
  return {
    text, red,
    alarming: red || markedAsError,
    extent: leadText && mixed.has(element) ? boxOf(rectOfText(leadText)) : null,
    size: parseFloat(style.fontSize),
    bold: Number(style.fontWeight) >= 500,
    look: squeeze(`${style.color} ${background} ${style.fontStyle} ${style.fontSize}`),
    heading: Boolean(inherited.heading),
    in_control: Boolean(inControl || inherited.clickable),
    announced: Boolean(inherited.announced),
    fold: inherited.fold ?? 0,
  };
}

// The nearest to the viewport come first, and before them anything that holds a wanted text.
function best(items, limit, wanted, textFor, penalty = () => 0) {
  if (items.length <= limit) return [items, []];
  let partialsLeft = limit / 3;
  for (const item of items) {
    const text = wanted.length ? textFor(item).toLowerCase() : "";
    const match = wanted.some((phrase) => text === phrase) ? 2 : wanted.some((phrase) => text.includes(phrase)) && partialsLeft-- > 0 ? 1 : 0;
    item.rank = Math.max(-item.rect.bottom, item.rect.top - innerHeight, 0) + penalty(item) - match * 1e9;
  }
  const ranked = [...items].sort((a, b) => a.rank - b.rank);
  return [ranked.slice(0, limit), ranked.slice(limit)].map((part) => part.sort((a, b) => a.order - b.order));
}

function isDrawn(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
}

// The text of each of these elements that the walk saw. It does not go into a drawing that has no text.
function shownTexts(elements, { shown, texts, controls }) {
  const pressed = new Set(controls.filter(({ role }) => /^(button|link|tab|menuitem)/.test(role)).map(({ element }) => element));
  return elements.filter((element) => isDrawn(element) && (shown.has(element) || shown.has(element.ownerSVGElement))).map((element) => {
    if (element.matches("input[type=submit], input[type=button]") && element.value) return element.value;
    let text = "";
    for (let at = shown.get(element)?.firstText ?? texts.length; at < texts.length; at++) {
      if (texts[at] !== LINE_END && !isWithin(texts[at].element, element)) break;
      text += texts[at] === LINE_END ? "\n" : texts[at].text.replaceAll("\n", " ");
    }
    return text.split("\n").map(squeeze).filter(Boolean).join("\n") || (pressed.has(element) ? attribute(element, "aria-label") : "");
  });
}

function snapshot(wanted, allProse, selectors) {
  const found = walkPage(), nodes = {}, located = locate(found, selectors);
  found.roots.forEach(watch);
  found.roots.forEach(watchForms);
  const place = (item) => {
    const { element, rect, inherited, order } = item;
    for (let node = element; node && !nodes[numberOf(node)]; node = parentOf(node)) {
      const parent = parentOf(node);
      nodes[numberOf(node)] = [parent ? numberOf(parent) : 0, node.localName, attribute(node, "class"),
        boxOf(node.getBoundingClientRect()), attribute(node, "role"), isFramed(getComputedStyle(node))];
    }
    item.inView = rect.bottom > 0 && rect.top < innerHeight && rect.right > 0 && rect.left < innerWidth;
    return { node: numberOf(element), order, box: boxOf(rect), layer: inherited.layer, region: inherited.region, in_view: item.inView,
      row: inherited.row ?? 0, cell: inherited.cell ?? 0 };
  };
  const [controls, otherControls] = best(found.controls, MAX_CONTROLS, wanted,
    ({ element }) => squeeze(attribute(element, "aria-label") || element.textContent),
    ({ role, located }) => (located ? -1e10 : role === "link" || role === "clickable" ? 0 : /box$/.test(role) ? -1e6 : -2000));
  const prose = allProse ? Math.min(found.blocks.filter(({ inControl }) => !inControl).length, MAX_PROSE) : 0;
  const [blocks, otherBlocks] = best(found.blocks, MAX_BLOCKS + prose, wanted, ({ text }) => text,
    ({ inControl }) => (inControl ? (allProse ? 1e6 : 2000) : 0));
  const omittedText = otherBlocks.map(({ text }) => text).join("\n");
  const description = {
    url: location.href,
    origin: self.origin,
    title: document.title,
    language: document.documentElement?.lang ?? "",
    loading: document.readyState === "loading",
    quiet: (performance.now() - lastChange) / 1000,
    changes: changeCount,
    clicked_ticks: [...clickedTicks],
    refusal,
    controls: controls.map((item) => ({ ...place(item), ...describeControl(item) })),
    blocks: blocks.map((item) => ({ ...place(item), ...describeBlock(item, found.mixed) })),
    pictures: best(found.pictures, MAX_PICTURES, [])[0].map((item) => ({ ...place(item), ...describePicture(item) })),
    signs: [...found.signs, ...animations(found)].slice(0, 50).map((item) => ({ ...place(item), kind: item.kind })),
    frames: found.frames.map((item) => ({ ...place(item), covered: item.inView && !pointOn(item.element) })),
    omitted: otherControls.length + otherBlocks.length,
    omitted_text: omittedText.slice(0, MAX_OMITTED_TEXT),
    located: located.map((matched) => matched?.map(numberOf) ?? null),
    located_texts: located.map((matched) => shownTexts(matched ?? [], found)),
    nodes,
  };
  return [toJson(description), ...found.frames.map(({ element }) => element.contentWindow)];
}
