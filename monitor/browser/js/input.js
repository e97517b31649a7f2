// Prepares real input, and stops it if it would land anywhere but on the control that was meant.
let aimedAt = null, landed = false, typingInto = null;
// A form that comes alive late may empty itself just as its button is pressed, and would then send no password.
let filledBoxes = [], wiped = false;
const clickedTicks = new Set();

function block(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
  addEventListener(type, (event) => {
    if (!aimedAt || !event.isTrusted) return;
    if (type === "pointerdown") {
      landed = aimedAt.some((part) => event.composedPath().includes(part));
      wiped = filledBoxes.some((box) => !box?.value);
    }
    if (!landed || wiped) block(event);
  }, true);
}
addEventListener("click", (event) => {
  for (const part of event.composedPath()) if (part instanceof Element && isCheckable(part)) clickedTicks.add(numberOf(part));
}, true);
addEventListener("beforeinput", (event) => typingInto && !event.composedPath().includes(typingInto) && block(event), true);

// Scrolls a control to the middle of the window, for its picture.
function showControl(number) {
  const element = elementOf(number);
  endLoad();
  if (element) faceOf(element).scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
}

function aim(number, filled) {
  const element = elementOf(number);
  if (!element) return "gone";
  if (isDisabled(element)) return "disabled";
  endLoad();
  if (!pointOn(element) || top !== self) faceOf(element).scrollIntoView({ block: "nearest", behavior: "instant" });
  if (!pointOn(element)) faceOf(element).scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  const point = pointOn(element);
  if (!point) return "covered";
  [aimedAt, landed] = [[element, point.hit], false];
  [filledBoxes, wiped] = [filled.map(elementOf), false];
  notePointedAt(element);
  return { x: point.x, y: point.y };
}

// Turns a point in a frame into one in this document, unless something lies over the frame there.
function throughFrame(number, x, y) {
  const frame = elementOf(number);
  if (!frame) return "gone";
  endLoad();
  const rect = frame.getBoundingClientRect(), style = getComputedStyle(frame), scale = rect.width / frame.offsetWidth;
  const point = {
    x: Math.floor(rect.left + (frame.clientLeft + parseFloat(style.paddingLeft) + x) * scale),
    y: Math.floor(rect.top + (frame.clientTop + parseFloat(style.paddingTop) + y) * scale),
  };
  return elementAt(point.x, point.y) === frame ? point : "covered";
}

// Says why the click did not reach its control, if it did not.
function disarm() {
  aimedAt = typingInto = null;
  if (wiped) return "gone";
  return landed ? null : "covered";
}

// A box that is unlocked as it takes the focus has to take it anew.
function blurIfReadOnly(number) {
  if (elementOf(number)?.readOnly) elementOf(number).blur();
}

const isReadOnly = (number) => elementOf(number)?.readOnly === true;

// Selects what the box holds, so that typing replaces it.
function readyToType(number, type) {
  const element = elementOf(number);
  const hit = aimedAt?.[1];
  aimedAt = null;
  if (!element || !landed || (element.localName === "input" && element.type !== type)) return false;
  // What lies over a box is its decoration only if clicking there focuses the box.
  if (!isWithin(focusedElement(), element) && isWithin(hit, element)) element.focus();
  if (!isWithin(focusedElement(), element)) return false;
  typingInto = element;
  if (editorFaces.has(element)) return true; // only its own keys select all of it
  if (element.select) element.select();
  else getSelection().selectAllChildren(element);
  return true;
}

// Native pickers (dates, drop-down lists) are drawn outside the page, where input cannot reach them.
function setValue(number, value) {
  const element = elementOf(number);
  aimedAt = null;
  if (!element) return false;
  element.focus();
  if (element.localName === "select") element.selectedIndex = [...element.options].findIndex((option) => !option.disabled && option.label === value);
  else element.value = value;
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  return true;
}

function focusedNumber() {
  const element = focusedElement();
  return element && document.hasFocus() ? numberOf(element) : 0;
}

// The browser draws its refusal of a form outside the page. Its `invalid` event is no proof, since `checkValidity()`
// fires that too. A form was refused if the event came as the browser was submitting it, or the field then took the focus.
let lastPress = null, refusal = null;

function notePress(event) {
  if (!event.isTrusted || (event.type !== "click" && event.key !== "Enter")) return;
  const path = event.composedPath(), control = path.find((part) => part.matches?.("button, input, select, textarea"));
  const isInABox = control?.localName === "input" && event.type === "keypress";
  const submits = isInABox || (event.type === "click" && /^(submit|image)$/.test(control?.type) && !control.formNoValidate);
  const form = control?.form ?? path.find((part) => part instanceof HTMLFormElement);
  lastPress = { event, form, submits: submits && Boolean(control.form) && !form.noValidate, invalid: new Set() };
  if (event.type !== "keypress") refusal = null;
}

function noteRefusal(field, wasSubmitting) {
  if (lastPress.form && field.form !== lastPress.form) return;
  const label = squeeze(field.labels?.[0]?.textContent) || attribute(field, "aria-label");
  refusal ??= { node: numberOf(field), label, field_name: attribute(field, "name") || field.id,
    message: field.validationMessage ?? "", value: String(field.value ?? ""),
    was_submitting: wasSubmitting, is_own_form: Boolean(lastPress.form), at: lastPress.event.timeStamp };
}

function noteInvalid(event) {
  if (!lastPress || !event.isTrusted) return;
  const { submits, event: press, invalid } = lastPress;
  if (submits && press.eventPhase === Event.NONE && !press.defaultPrevented) return noteRefusal(event.target, true);
  invalid.add(event.target);
  setTimeout(() => invalid.clear());
}

function noteFocus(event) {
  const [field] = event.composedPath();
  if (lastPress?.invalid.has(field)) noteRefusal(field, false);
}

function endSubmitting() {
  if (lastPress) lastPress.submits = false;
}

// A form's events do not leave its shadow root.
function watchForms(root) {
  root.addEventListener("invalid", noteInvalid, true);
  root.addEventListener("focus", noteFocus, true);
  root.addEventListener("submit", endSubmitting, true);
}

for (const type of ["click", "keydown", "keypress"]) addEventListener(type, notePress, true);
addEventListener("keyup", endSubmitting, true);
