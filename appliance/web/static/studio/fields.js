// A form's controls as the fields of a draft, with a count beside each that has a limit.
//
// No control has a `maxlength`, with which a browser cuts a paste short in silence. A control gives its limit in
// `data-limit`, and one with `data-lines` holds a list, an item to a line.
import { fitDirection } from "../owner/direction.js";
import { setText } from "../owner/forms.js";
import { labelOf, same } from "./draft.js";

const number = (count) => count.toLocaleString("en");
const isList = (control) => "lines" in control.dataset;
const limited = (form) => [...form.querySelectorAll("[data-limit]")];

export function valueOf(control) {
  if (!isList(control)) return control.value.toWellFormed();
  const lines = control.value.toWellFormed().split("\n");
  return lines.map((line) => line.trim()).filter(Boolean);
}

/** In items or in code points, as the server counts. */
const lengthOf = (control) => [...valueOf(control)].length;
const excessOf = (control) => lengthOf(control) - control.dataset.limit;

function excessInWords(control) {
  const excess = excessOf(control);
  return `${number(excess)} ${isList(control) ? "line" : "character"}${excess === 1 ? "" : "s"} too long`;
}

/** Writes only the controls that differ, which leaves the caret and the undo history alone while the person types. */
export function showFields(form, text) {
  for (const control of form.elements) {
    const value = text[control.name];
    if (value === undefined) continue;
    if (control.type === "radio") control.checked = control.value === value;
    else if (!same(valueOf(control), value)) control.value = isList(control) ? value.join("\n") : value;
    fitDirection(control);
  }
  for (const control of limited(form)) {
    const isOver = excessOf(control) > 0;
    const count = `${number(lengthOf(control))} / ${number(Number(control.dataset.limit))}`;
    control.ariaInvalid = String(isOver);
    setText(control.closest(".field").querySelector(".count"), isOver ? `${count}: ${excessInWords(control)}` : count);
  }
}

/** The first control that the server would refuse, as {control, words}, or undefined. */
export function firstProblem(form) {
  for (const control of limited(form)) {
    const label = labelOf(control.name);
    if (excessOf(control) > 0) return { control, words: `${label} is ${excessInWords(control)}. Nothing was cut.` };
    if (control.required && !control.value.trim()) return { control, words: `${label} cannot be blank.` };
  }
}
