// The people and things that records are about.
import { named } from "../owner/direction.js";
import { $, element, part } from "../site/elements.js";
import { memory } from "./api.js";
import { byCursor, counted, empty, paged } from "./parts.js";
import { show, state } from "./state.js";

const PAGE_SUBJECTS = 60;

function card({ subject, records }) {
  const onclick = () => {
    show("timeline", { subject });
    $("#chips button").focus();
  };
  const facts = part("span", "meta", counted(records, "record"));
  return part("li", "", element("button", { className: "row", onclick }, named("subject", subject), facts));
}

export async function drawSubjects(signal, atLeast) {
  const containing = state.filters.query;
  const list = part("ul", "subjects");
  const nextPage = byCursor((cursor) => memory.listMemorySubjects({ containing, cursor, limit: PAGE_SUBJECTS }, { signal }), card);
  const more = await paged(list, nextPage, signal, atLeast);
  const none = !list.firstChild && empty(containing ? "No subject matches." : "No record has a subject yet.");
  return [part("div", "list-head", part("h2", "", "Recent subjects first")), none, list, more];
}
