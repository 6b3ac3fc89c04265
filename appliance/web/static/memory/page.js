// The Memory page. Each module draws its own part from state.js, and changes only that state.
import { $ } from "../site/elements.js";
import { startAccess } from "./access.js";
import { drawBrief } from "./brief.js";
import { drawCollections } from "./collections.js";
import { drawConversations } from "./conversations.js";
import "./export.js";
import "./finder.js";
import { drawRecords } from "./list.js";
import "./months.js";
import { drawOverlaps } from "./overlaps.js";
import { region } from "./parts.js";
import "./record.js";
import { follow, state } from "./state.js";
import { drawSubjects } from "./subjects.js";
import { drawTrash } from "./trash.js";
import "./views.js";

for (const button of document.querySelectorAll("dialog [data-close]")) {
  button.onclick = () => button.closest("dialog").close();
}

// The middle of the page: whatever the view and the filters ask for.
const results = $("#results");
const DRAW = {
  subjects: drawSubjects,
  conversations: drawConversations,
  collections: drawCollections,
  overlaps: drawOverlaps,
  trash: drawTrash,
  brief: drawBrief,
};

region(results, ["view", "filters", "dates"], (signal, changed) => {
  const isSameList = !changed.some((name) => ["view", "filters", "dates"].includes(name));
  const atLeast = isSameList ? results.querySelectorAll(".row").length : 0; // So that a change keeps one's place.
  const draw = DRAW[state.view] ?? drawRecords;
  return draw(signal, Math.max(atLeast, 1));
});

function markRows() {
  for (const row of results.querySelectorAll(".row[name]")) row.ariaCurrent = String(row.name === state.recordId);
  for (const box of results.querySelectorAll("input")) box.checked = state.selected.has(box.value);
}
results.addEventListener("drawn", markRows);
follow(["recordId", "selected"], markRows);

results.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(".row")) return;
  event.preventDefault();
  const rows = [...results.querySelectorAll(".row")];
  rows[rows.indexOf(event.target) + step]?.focus();
};

await startAccess();
document.body.classList.remove("starting");
