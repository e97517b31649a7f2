// The search reads a leading dash as "without", so an option such as `--json` would find nothing.
const searchBox = document.querySelector(".md-search__input");
searchBox.addEventListener("input", () => {
  searchBox.value = searchBox.value.replace(/(^|\s)--(?=\w)/g, "$1");
});
