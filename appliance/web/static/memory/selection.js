// The records that are ticked, in whichever view, and the bar that offers to forget them.
import { forgetRecords } from "./memory-forget.js";
import { follow, state, update } from "./memory-state.js";
import { counted } from "./memory-words.js";
import { $ } from "./studio-forms.js";

export function toggleSelected(id) {
  const selected = new Set(state.selected);
  if (!selected.delete(id)) selected.add(id);
  update({ selected });
}

follow(["selected"], () => {
  $("#selection").hidden = !state.selected.size;
  $("#selection b").textContent = `${counted(state.selected.size, "record")} selected`;
});

$("#clear-selection").onclick = () => update({ selected: new Set() });
$("#forget-selection").onclick = () => forgetRecords([...state.selected], "the selected records");
