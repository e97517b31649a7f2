// Masks for screenshots, and HTML that includes shadow roots.
let masks = [];

// An animation changes no attribute, so the page neither notices nor undoes it.
function mask(numbersToMask) {
  masks.forEach((one) => one.cancel());
  const grey = { filter: "contrast(0)", backgroundColor: "#888" };
  masks = numbersToMask.map(elementOf).filter(Boolean).map((element) => element.animate([grey, grey], { duration: 0, fill: "forwards" }));
}

function html(number) {
  const element = number ? elementOf(number) : document.documentElement;
  if (!element) return "";
  const shadowRoots = walkPage().roots.slice(1);
  const opening = element.cloneNode(false).outerHTML.replace(/<\/[^<]*>$/, "");
  return `${opening}${element.getHTML({ shadowRoots })}</${element.localName}>`;
}
