// A list of records: by date, or by how well they match a search. Those that are ticked can be forgotten together.
import { allOf } from "../owner/session.js";
import { $, button, element, part } from "../site/elements.js";
import { TIME_ZONE, memory } from "./api.js";
import { edit } from "./editor.js";
import { forgetAbout, forgetListed, forgetRecords } from "./forget.js";
import { byCursor, counted, day, empty, monthAndYear, openButton, paged } from "./parts.js";
import { follow, may, show, state, update } from "./state.js";
import { VIEWS, selection } from "./views.js";

const PAGE_RECORDS = 50;
const PAGE_HITS = 24;
const MOST_HITS = 960; // A search may exclude only 1,000 records.

function row(summary) {
  const { id } = summary;
  const ariaLabel = `Select the record of ${day(summary.at)}: ${summary.excerpt.slice(0, 40)}`;
  const tick = element("input", { type: "checkbox", value: id, ariaLabel, checked: state.selected.has(id) });
  tick.onchange = () => toggleSelected(id);
  return part("li", summary.superseded_at ? "superseded" : "", may("forget") && part("label", "select", tick), openButton(summary));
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

/** `exclude` holds the ids that are listed already, and gains those that this lists. */
function byMatch(signal, exclude, relevantOnly) {
  const { superseded = true, ...filters } = selection();
  const search = { ...filters, query: state.filters.query, include_superseded: superseded, include_copies: true, timezone: TIME_ZONE };
  return async () => {
    const { items, truncated } = await memory.searchMemory({ ...search, exclude, relevant_only: relevantOnly, limit: PAGE_HITS }, { signal });
    exclude.push(...items.map(({ id }) => id));
    return { items: items.map(row), more: truncated && items.length > 0 && exclude.length < MOST_HITS };
  };
}

/** Offers all that the filters select. Of a search it offers the hits that are on the page. */
export function forgetListedButton() {
  const selected = selection();
  const onPage = () => [...$("#results").querySelectorAll(".row[name]")].map((row) => ({ id: row.name }));
  const all = (signal) => Array.fromAsync(allOf((page) => memory.browseMemory({ ...selected, ...page, limit: 100 }, { signal })));
  return may("forget") && button("Forget what is listed…", () => forgetListed(state.filters.query ? onPage : all));
}

/** A name alone stands for a person or a topic, wherever it is mentioned. With any other filter, the list is the offer. */
function forgetButton(isEmpty) {
  const given = Object.entries({ ...state.filters, ...state.dates }).filter(([, value]) => value);
  const [[filter, name] = []] = given;
  if (state.view === "timeline" && given.length === 1 && ["query", "subject"].includes(filter)) {
    return may("forget") && button("Forget everything about this…", () => forgetAbout(name));
  }
  return given.length > 0 && !isEmpty && forgetListedButton();
}

async function hiddenFromSearch(signal) {
  const counting = memory.readMemoryTimeline({ ...selection(), state: "invalidated" }, { signal });
  const { total } = await counting.catch(() => ({})); // The list explains a failure.
  const words = total && `Search leaves out ${counted(total, "record")} that ${total === 1 ? "needs" : "need"} correcting. `;
  return words && part("p", "notice", words, button(total === 1 ? "Show it" : "Show them", () => show("invalidated")));
}

async function drawMatches(signal, atLeast) {
  const [list, others, listed] = [part("ul", "records"), part("ul", "records"), []];
  const [more, hidden] = await Promise.all([paged(list, byMatch(signal, listed, true), signal, atLeast), hiddenFromSearch(signal)]);
  const weaker = await paged(others, byMatch(signal, listed, false), signal, 0, "Show weaker matches");
  const head = part("div", "list-head", part("h2", "", "Best matches"), forgetButton(!list.firstChild));
  return [head, hidden, !list.firstChild && empty("No record bears on that."), list, more, part("div", "weaker", others, weaker)];
}

/** Counting reads the whole memory, so the list does not wait for it, and does without it if it fails. */
async function showCount(heading, signal) {
  const counts = await memory.readMemoryTimeline(selection(), { signal }).catch(() => null);
  if (counts) heading.textContent = counted(counts.total, "record");
}

export async function drawRecords(signal, atLeast) {
  if (state.filters.query) return drawMatches(signal, atLeast);
  const list = part("ul", "records");
  const more = await paged(list, byDate(signal), signal, atLeast);
  const heading = part("h2", "", "Records");
  showCount(heading, signal);
  const isFiltered = Object.values({ ...state.filters, ...state.dates }).some(Boolean);
  const none = !list.firstChild && empty(isFiltered ? "No record matches." : VIEWS[state.view].none);
  const adding = may("write") && state.view === "timeline" && button("Add a record", () => edit("add"));
  return [part("div", "list-head", heading, part("div", "actions", adding, forgetButton(!list.firstChild))), none, list, more];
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
