// Conversations: the list of them, and one read from its first turn to its last.
import { named, paragraphs } from "../owner/direction.js";
import { $, button, element, part } from "../site/elements.js";
import { memory } from "./api.js";
import { forgetListedButton } from "./list.js";
import { badges, byCursor, counted, day, empty, moment, paged } from "./parts.js";
import { show, state, update } from "./state.js";
import { selection } from "./views.js";

const SPEAKERS = { user: "You", assistant: "The assistant" };
const TURN_BYTES = 2000;

function card({ thread, collection, records, at, excerpt }) {
  const onclick = () => {
    show("conversations", { thread, collection });
    $("#chips button").focus();
  };
  const head = part("span", "row-head", named("subject", thread), badges({ collection }), counted(records, "turn"), part("time", "", day(at)));
  return part("li", "", element("button", { className: "row", onclick }, head, paragraphs("span", "text excerpt", excerpt)));
}

function turn(summary) {
  const { id, subject, at, excerpt } = summary;
  const head = part("span", "row-head", named("subject", SPEAKERS[subject] ?? subject), badges({ ...summary, kind: null, collection: null }), part("time", "", moment(at)));
  const open = element("button", { className: "row", name: id, onclick: () => update({ recordId: id }) }, head, paragraphs("span", "text", excerpt));
  return part("li", subject === "user" ? "own" : "", open);
}

export async function drawConversations(signal, atLeast) {
  const { thread } = state.filters;
  const asked = { ...selection(), limit: 50 };
  const list = part("ul", thread ? "turns" : "records");
  const nextPage = thread
    ? byCursor((cursor) => memory.browseMemory({ ...asked, cursor, oldest_first: true, excerpt_bytes: TURN_BYTES }, { signal }), turn)
    : byCursor((cursor) => memory.listMemoryThreads({ ...asked, cursor }, { signal }), card);
  const more = await paged(list, nextPage, signal, atLeast);
  const back = thread && part("div", "actions", button("All conversations", () => show("conversations")), list.firstChild && forgetListedButton());
  const none = !list.firstChild && empty(thread ? "Nothing is left of this conversation." : "No conversation has been kept. “appliance setup --capture” keeps those with your coding assistants.");
  return [part("div", "list-head", part("h2", "", named("", thread || "Recent conversations first")), back), none, list, more];
}
