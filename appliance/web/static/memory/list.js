// A list of records: by date, or by how well they match a search. Those that are ticked can be forgotten together.
import { $, button, element, part } from "../site/elements.js";
import { TIME_ZONE, memory } from "./api.js";
import { forgetRecords, forgetTopic } from "./forget.js";
import { byCursor, counted, day, empty, monthAndYear, paged, summaryParts } from "./parts.js";
import { follow, may, state, update } from "./state.js";
import { VIEWS, selection } from "./views.js";

const PAGE_RECORDS = 50;
const PAGE_HITS = 24;
const MOST_HITS = 960; // A search may exclude only 1,000 records.

function row(summary) {
  const { id } = summary;
  const open = element("button", { className: "row", name: id }, ...summaryParts(summary));
  open.onclick = () => update({ recordId: id });
  const ariaLabel = `Select the record of ${day(summary.at)}: ${summary.excerpt.slice(0, 40)}`;
  const tick = element("input", { type: "checkbox", value: id, ariaLabel, checked: state.selected.has(id) });
  tick.onchange = () => toggleSelected(id);
  return part("li", summary.superseded_at ? "superseded" : "", may("forget") && part("label", "select", tick), open);
}

function byDate(signal) {
  const selected = selection();
  let month;
  return byCursor((cursor) => memory.browseMemory({ ...selected, cursor, limit: PAGE_RECORDS }, { signal }), (summary) => {
    const item = row(summary);
    if (month !== monthAndYear(summary.at)) item.prepend(part("h3", "", (month = monthAndYear(summary.at))));
    return item;
  });
}

function byMatch(signal) {
  const { superseded = true, ...filters } = selection();
  const search = { ...filters, query: state.filters.query, include_superseded: superseded, timezone: TIME_ZONE };
  const exclude = [];
  return async () => {
    const { items, truncated } = await memory.searchMemory({ ...search, include_copies: true, exclude, limit: PAGE_HITS }, { signal });
    exclude.push(...items.map(({ id }) => id));
    return { items: items.map(row), more: truncated && items.length > 0 && exclude.length < MOST_HITS };
  };
}

function forgetAllButton() {
  const { query, subject } = state.filters;
  if (!may("forget") || state.view !== "timeline") return null;
  if (query) return button("Forget every mention…", () => forgetTopic({ text: query }, `every mention of “${query}”`));
  return subject && button("Forget this subject…", () => forgetTopic({ subject }, `everything about “${subject}”`));
}

/** Counting reads the whole memory, so the list does not wait for it, and does without it if it fails. */
async function showCount(heading, signal) {
  const counts = await memory.readMemoryTimeline(selection(), { signal }).catch(() => null);
  if (counts) heading.textContent = counted(counts.total, "record");
}

export async function drawRecords(signal, atLeast) {
  const { query } = state.filters;
  const view = VIEWS[state.view];
  const list = part("ul", "records");
  const more = await paged(list, query ? byMatch(signal) : byDate(signal), signal, atLeast);
  const heading = part("h2", "", query ? "Best matches" : "Records");
  if (!query) showCount(heading, signal);
  const isFiltered = Object.values({ ...state.filters, ...state.dates }).some(Boolean);
  const none = !list.firstChild && empty(isFiltered ? "No record matches." : view.none);
  return [part("div", "list-head", heading, forgetAllButton()), none, list, more];
}

function toggleSelected(id) {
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
