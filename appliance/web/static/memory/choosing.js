// The lists in the dialog that forgets: records to tick or leave out, and records that would go with them.
import { named } from "../owner/direction.js";
import { alertOf, element, part } from "../site/elements.js";
import { sentence } from "../site/errors.js";
import { memory, summariesOf } from "./api.js";
import { counted, paged, payloadParts, summaryParts } from "./parts.js";

const PAGE_RECORDS = 50;
const DOUBTS = {
  common_word: "It has the name only as an everyday word.",
  other_form: "It has the word with another ending.",
  other_name: "It may be about someone else of that name.",
  damaged: "It cannot be read.",
};

/** The whole record, and the revision that matched if a correction has replaced that. */
async function inFull({ id, revision }, signal) {
  const record = await memory.readRecord(id, { signal });
  const labels = [record.thread, ...record.tags].filter(Boolean).join(", ");
  const parts = [...payloadParts(record.payload), labels && part("p", "meta", "Filed under: ", named("", labels))];
  if (revision >= record.revision) return parts;
  const [earlier] = (await memory.listRevisions(id, { cursor: revision - 1, limit: 1 }, { signal })).items;
  return [...parts, part("p", "meta", "What matched is this earlier version:"), ...payloadParts(earlier.payload)];
}

function openable(summary, signal) {
  const marks = [summary.trashed && "It is in the trash.", DOUBTS[summary.doubt]].filter(Boolean).join(" ");
  const whole = part("blockquote", "");
  const details = part("details", "", part("summary", "row", ...summaryParts(summary), marks && part("span", "meta", marks)), whole);
  details.ontoggle = async () => {
    if (!details.open) return;
    const failed = (error) => [signal.aborted || alertOf(sentence(error, {}, { record_trashed: "Restore it from the trash to read all of it." }))];
    whole.replaceChildren(...(await inFull(summary, signal).catch(failed)).filter(Boolean));
  };
  return details;
}

/** `records` are summaries, or bare {id}. `before(summary)` gives what goes in front of each. */
async function recordList(records, signal, before = () => null) {
  const list = part("ul", "records");
  let listed = 0;
  const nextPage = async () => {
    const some = records.slice(listed, listed + PAGE_RECORDS);
    const read = await summariesOf(some.filter(({ kind }) => !kind).map(({ id }) => id), signal);
    const summaries = [...some.filter(({ kind }) => kind), ...read];
    listed += PAGE_RECORDS;
    const items = summaries.map((summary) => part("li", "", before(summary), openable(summary, signal)));
    if (some.length > summaries.length) items.push(part("li", "meta", `${counted(some.length - summaries.length, "record")} in the trash`));
    return { items, more: listed < records.length };
  };
  return [list, await paged(list, nextPage, signal)];
}

export async function consequenceList(heading, ids, signal) {
  return ids.length > 0 && part("section", "", part("h3", "", heading), ...(await recordList(ids.map((id) => ({ id })), signal)));
}

/** Its ticks add ids to the set `chosen` and take them out, and then call `onchange`. */
export async function groupList({ heading, records }, chosen, onchange, signal) {
  const all = element("input", { type: "checkbox" });
  const section = part("section", "", part("h3", "", part("label", "tick", all, `${heading} (${records.length.toLocaleString("en")})`)));
  function showTicks() {
    const ticked = records.filter(({ id }) => chosen.has(id)).length;
    Object.assign(all, { checked: ticked === records.length, indeterminate: ticked > 0 && ticked < records.length });
    for (const box of section.querySelectorAll("li input")) box.checked = chosen.has(box.value);
  }
  section.onchange = ({ target }) => {
    for (const { id } of target === all ? records : [{ id: target.value }]) chosen[target.checked ? "add" : "delete"](id);
    showTicks();
    onchange();
  };
  const tick = ({ id, excerpt }) =>
    part("label", "select", element("input", { type: "checkbox", value: id, checked: chosen.has(id), ariaLabel: `Forget: ${excerpt.slice(0, 60)}` }));
  section.append(...(await recordList(records, signal, tick)));
  showTicks();
  return section;
}
