// HTML that includes shadow roots.
function html(number) {
  const element = number ? elementOf(number) : document.documentElement;
  if (!element) return "";
  const shadowRoots = walkPage().roots.slice(1);
  const opening = element.cloneNode(false).outerHTML.replace(/<\/[^<]*>$/, "");
  return `${opening}${element.getHTML({ shadowRoots })}</${element.localName}>`;
}
