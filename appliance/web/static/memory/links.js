// The picture of a record's citations: its sources above it, and what derives from it below.
import { paragraphs } from "../owner/direction.js";
import { button, element, part } from "../site/elements.js";
import { KINDS, counted, openButton, partsOf } from "./parts.js";
import { show, update } from "./state.js";

const NODES_IN_A_ROW = 3;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Curves between the middle and each of `count` equal columns, which are at the top for sources. */
function connectors(count, relation) {
  const [outer, inner] = relation === "sources" ? [0, 100] : [100, 0];
  const curves = Array.from({ length: count }, (_, index) => {
    const x = ((index + 0.5) * 100) / count;
    return svg("path", { d: `M${x} ${outer} C${x} 60 50 40 50 ${inner}` });
  });
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...curves);
}

function listAll(record, relation) {
  show("timeline", { linkedTo: { id: record.id, relation } });
  update({ recordId: null });
}

function node(summary, relation) {
  const further = relation === "sources" ? summary.source_count : summary.derived_count;
  const beyond = relation === "sources" ? `cites ${counted(further, "record")}` : `cited by ${counted(further, "record")}`;
  const contents = [
    part("span", `kind ${summary.kind}`, KINDS[summary.kind]),
    paragraphs("span", "text excerpt", summary.excerpt),
    summary.state === "invalidated" && part("span", "badge warning", "Needs correcting"),
    further > 0 && part("span", "meta", beyond),
  ];
  return Object.assign(part("button", "node", ...contents), { onclick: () => update({ recordId: summary.id }) });
}

function level(record, links, relation, ariaLabel) {
  const { total, items } = links[relation];
  if (!items.length) return [];
  const shown = items.slice(0, total > NODES_IN_A_ROW ? NODES_IN_A_ROW - 1 : NODES_IN_A_ROW);
  const nodes = shown.map((summary) => node(summary, relation));
  if (total > shown.length) {
    const label = `and ${(total - shown.length).toLocaleString("en")} more`;
    nodes.push(button(label, () => listAll(record, relation), { className: "node rest" }));
  }
  return [element("div", { className: "level", role: "group", ariaLabel }, ...nodes), connectors(nodes.length, relation)];
}

export function linksPicture(record, links) {
  const above = level(record, links, "sources", "It cites");
  const below = level(record, links, "derived", "Derived from it").reverse();
  if (!above.length && !below.length) return part("p", "meta", "It cites no record, and none derives from it.");
  const { text, data } = partsOf(record.payload);
  const self = part("div", "node self", part("b", "", "This record"), paragraphs("span", "text excerpt", (text || data).slice(0, 200)));
  return part(
    "div",
    "links",
    above.length > 0 && part("p", "meta", `It cites ${counted(links.sources.total, "record")}`),
    ...above,
    self,
    ...below,
    below.length > 0 && part("p", "meta", `Forgetting it also forgets ${links.derived.total === 1 ? "this one" : "these"}`),
  );
}

/** The records that superseded this one, or that it supersedes. Null if there are none. */
export function successionOf(record, links, relation) {
  const { total, items } = links[relation];
  const rows = items.map((summary) => part("li", "", openButton(summary)));
  if (total > items.length) rows.push(part("li", "", button("List them all", () => listAll(record, relation))));
  return rows.length ? part("ul", "records", ...rows) : null;
}
