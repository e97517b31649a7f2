const [picker] = arguments;
if (picker.selectedOptions) return [...picker.selectedOptions].map((option) => option.label).join("\n");
const around = picker.matches("input") && !picker.value ? picker.parentElement.parentElement : picker;
if (picker.role === "listbox") return all("[aria-selected=true]", picker).map((one) => text(one)).join();
return picker.ariaExpanded === "true" ? "" : picker.value || text(around);
