// Writes out the values that a page has logged. No text is cut short, since half a secret could not be scrubbed.
(...logged) => {
  const DEEPEST = 4, MOST_ENTRIES = 30, MOST_FRAMES = 5, LONGEST_TEXT = 20000;
  const CREDENTIAL = /token|secret|passw|pwd|key$|jwt|session|auth(?!or\b)|cookie|credential|csrf|xsrf|signature/i;
  // What the browser's own objects, such as responses and events, tell only through their prototypes.
  const TELLING = ["type", "status", "statusText", "url", "code", "reason", "message"];
  let valuesLeft = 200;

  function entriesOf(value) {
    if (value instanceof Map || value instanceof Headers) return [...value];
    const own = Object.entries(Object.getOwnPropertyDescriptors(value)).filter(([, part]) => part.enumerable && "value" in part);
    const told = value instanceof Error ? ["cause", "errors"] : kindOf(value) === "Object" ? [] : TELLING;
    return [...new Map([...told.filter((name) => value[name]).map((name) => [name, value[name]]), ...own.map(([name, part]) => [name, part.value])])];
  }

  function listed(entries, write) {
    const shown = entries.slice(0, MOST_ENTRIES).map(write);
    return [...shown, ...(entries.length > shown.length ? ["…"] : [])].join(", ");
  }

  const kindOf = (value) => Object.prototype.toString.call(value).slice("[object ".length, -1);
  const unlessLong = (text) => (text.length > LONGEST_TEXT ? "…" : text);

  function written(value, around) {
    if (typeof value === "string") return JSON.stringify(unlessLong(value));
    if (typeof value === "function") return `function ${value.name}`;
    if (Object(value) !== value) return String(value);
    if (value instanceof Element) return `<${value.localName}${value.id ? ` id="${value.id}"` : ""}>`;
    if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
    if (value instanceof RegExp || value instanceof URL) return String(value);
    if (value instanceof Node || ArrayBuffer.isView(value) || value === globalThis) return kindOf(value);
    if (around.includes(value) || around.length === DEEPEST || valuesLeft-- <= 0) return "…";
    const inner = (part) => written(part, [...around, value]);
    if (Array.isArray(value) || value instanceof Set) return `[${listed([...value], inner)}]`;
    const isError = value instanceof Error;
    const entries = entriesOf(value).filter(([name]) => !(isError && ["name", "message", "stack"].includes(name)));
    const fields = `{${listed(entries, ([name, part]) => `${String(name)}: ${part && CREDENTIAL.test(String(name)) ? "…" : inner(part)}`)}}`;
    if (!isError) return kindOf(value) === "Object" ? fields : `${kindOf(value)} ${fields}`;
    const frames = around.length ? [] : String(value.stack).split("\n").filter((line) => /^\s+at /.test(line)).slice(0, MOST_FRAMES);
    return [unlessLong(`${value.name}: ${value.message}`), ...(entries.length ? [fields] : []), ...frames].join("\n");
  }

  return logged.map((value) => written(value, []).toWellFormed());
}
