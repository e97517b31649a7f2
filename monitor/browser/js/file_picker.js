// Runs before the page's own scripts. DevTools cannot answer the File System Access picker, so a file input stands in for it.
() => {
  if (!window.showOpenFilePicker) return;
  const inputs = []; // or one could be collected before it is given a file
  window.showOpenFilePicker = ({ multiple = false } = {}) => new Promise((resolve) => {
    const input = Object.assign(document.createElement("input"), { type: "file", multiple });
    input.onchange = () => resolve([...input.files].map((file) => ({ kind: "file", name: file.name, getFile: async () => file })));
    inputs.push(input);
    input.click();
  });
}
