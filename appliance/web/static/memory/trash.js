// The trash: what is there, why, and until when. Records can be restored from it, or forgotten at once.
import { allOf } from "../owner/session.js";
import { button, part } from "../site/elements.js";
import { memory } from "./api.js";
import { forgetTrash } from "./forget.js";
import { byCursor, changeButton, day, empty, paged, summaryParts } from "./parts.js";
import { may } from "./state.js";

const REASONS = {
  asked: "A program removed it",
  note_missing: "Its note is missing",
  expired: "It expired",
  history: "A forgotten record had superseded it",
  derived: "It derives from a record in the trash",
};
const REFUSALS = { source_trashed: "It derives from another record in the trash. Restore that one, and this comes with it." };

const restoreButton = (label, what) =>
  may("write") && changeButton(label, (options) => memory.restoreRecords(what, options), REFUSALS);

function row(record) {
  const why = part("span", "meta", `${REASONS[record.reason]}. It goes for good on ${day(record.forgets_at)}.`);
  return part("li", "", part("div", "row", ...summaryParts(record), why), restoreButton("Restore", { ids: [record.id] }));
}

export async function drawTrash(signal, atLeast) {
  if (!may("forget")) return [empty("Only a page that may forget can look in the trash.")];
  const list = part("ul", "records");
  const more = await paged(list, byCursor((cursor) => memory.listTrash({ cursor, limit: 50 }, { signal }), row), signal, atLeast);
  const everything = (signal) => Array.fromAsync(allOf((page) => memory.listTrash({ ...page, limit: 100 }, { signal })));
  const emptying = button("Empty the trash…", () => forgetTrash(everything), { className: "danger" });
  const actions = list.firstChild && part("div", "actions", restoreButton("Restore all", { everything: true }), emptying);
  const none = !list.firstChild && empty("The trash is empty. What a program removes waits here for 30 days.");
  return [part("div", "list-head", part("h2", "", "Trash"), actions), none, list, more];
}
