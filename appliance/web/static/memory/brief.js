// The brief: the text that the muse gets for its prompt, word for word. Each line opens its record.
import { paragraphs } from "../owner/direction.js";
import { element, part } from "../site/elements.js";
import { TIME_ZONE, memory } from "./api.js";
import { empty } from "./parts.js";
import { state, update } from "./state.js";

function line(text, id) {
  const headLength = text.indexOf("]") + 1; // The date, the id and the marks, which the server writes.
  const parts = [part("span", "meta", text.slice(0, headLength)), paragraphs("span", "text", text.slice(headLength))];
  const onclick = () => update({ recordId: id });
  return part("li", "", element("button", { className: "row", name: id, onclick }, ...parts));
}

export async function drawBrief(signal) {
  const { query, collection } = state.filters;
  const asked = { focus: query, collections: collection ? [collection] : [], timezone: TIME_ZONE };
  const { text, ids, truncated } = await memory.readContext(asked, { signal });
  const lines = text.split("\n");
  return [
    part("div", "list-head", part("h2", "", "What the brief would say")),
    part("p", "meta", "Your muse gets this for its prompt when it asks what to keep in mind. Pin a record to put it here."),
    !ids.length && empty("The brief is empty."),
    part("ul", "records brief", ...ids.map((id, index) => line(lines[index], id))),
    truncated && part("p", "meta", "Other records were left out, or cut short, to fit."),
  ];
}
