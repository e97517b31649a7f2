const keys = ["className", "open", "checked", "value", "ariaExpanded", "ariaPressed", "ariaChecked", "ariaSelected"];
const marks = all("*").map((one) => keys.map((key) => String(one[key] ?? "")).join(""));
return digest(JSON.stringify([location.href, performance.timeOrigin, text(document.documentElement), marks]));
