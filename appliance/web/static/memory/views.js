// The views of a memory, what each selects, and the navigation between them.
import { $, button, part } from "../site/elements.js";
import { memory } from "./api.js";
import { counted, day, region } from "./parts.js";
import { follow, may, show, state } from "./state.js";

/** A view with a `selection` has filters. `prompt` labels the search box, which a view without one lacks. */
export const VIEWS = {
  timeline: { name: "Timeline", selection: {}, prompt: "Search memory", none: "Your muse remembers nothing yet." },
  subjects: { name: "Subjects", prompt: "Find a subject" },
  conversations: { name: "Conversations", selection: { kinds: ["episode"] }, isUncounted: true },
  collections: { name: "Collections" },
  pinned: {
    name: "Pinned",
    selection: { pinned: true, superseded: false },
    none: "Nothing is pinned. A pinned record leads the brief.",
  },
  intentions: {
    name: "Open intentions",
    selection: { kinds: ["intention"], status: "active", superseded: false },
    prompt: "Search open intentions",
    none: "Your muse has no open intentions.",
  },
  invalidated: {
    name: "Needs correcting",
    selection: { state: "invalidated" },
    none: "Nothing needs correcting. A record does when one that it cites is corrected.",
  },
  overlaps: { name: "Duplicates", selection: {}, isUncounted: true },
  trash: { name: "Trash" },
  brief: { name: "Brief", prompt: "A task to focus the brief on" },
};

/** What the view and the filters select, but for the search's words. */
export function selection({ from, to } = state.dates) {
  const { kind, subject, tag, thread, collection, current, linkedTo } = state.filters;
  const filters = {
    kinds: kind && [kind],
    subject,
    tags: tag && [tag],
    thread,
    collections: collection && [collection],
    linked_to: linkedTo,
    since: from && new Date(`${from}T00:00`).toISOString(),
    until: to && new Date(`${to}T23:59:59.999`).toISOString(),
  };
  const given = Object.entries(filters).filter(([, value]) => value);
  return { ...(current && { superseded: false }), ...Object.fromEntries(given), ...VIEWS[state.view].selection };
}

const links = Object.entries(VIEWS).map(([view, { name }]) => {
  const link = button(name, () => show(view), { className: "", name: view });
  link.append(part("span", "count"));
  return link;
});
$("#views").append(...links);
const trashCount = $("#views [name=trash] .count");

region($("#trash-notice"), ["view"], async (signal) => {
  const { trash } = await memory.readMemoryUsage({ signal });
  trashCount.textContent = (trash?.records ?? 0).toLocaleString("en");
  if (!trash) return [];
  const words = `The trash has ${counted(trash.records, "record")}. The first goes for good on ${day(trash.first_forgets_at)}. `;
  return [part("p", "notice", words, may("forget") && button("Look in the trash", () => show("trash")))];
});

follow(["view"], () => {
  for (const link of links) link.ariaCurrent = String(link.name === state.view);
});

// Counting reads the whole memory. So a change of view counts only that view, which the muse may have changed meanwhile.
follow(["view"], (signal) => countView(links.find(({ name }) => name === state.view), signal));
follow(["access", "changes"], async (signal) => {
  if (!state.access) for (const link of links) link.lastChild.textContent = "";
  for (const link of links) await countView(link, signal);
});

async function countView(link, signal) {
  const { selection, isUncounted } = VIEWS[link.name];
  if (!state.access || !selection || isUncounted) return;
  const counts = await memory.readMemoryTimeline(selection, { signal }).catch(() => null); // The list explains a failure.
  if (!signal.aborted) link.lastChild.textContent = counts?.total.toLocaleString("en") ?? "";
}
