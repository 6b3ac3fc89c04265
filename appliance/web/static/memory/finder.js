// The search box and the filters, kept in step with the state in both directions.
import { fitDirection, isolated } from "../owner/direction.js";
import { $, button, part } from "../site/elements.js";
import { KINDS, day } from "./parts.js";
import { NO_DATES, NO_FILTERS, follow, state, update } from "./state.js";
import { VIEWS } from "./views.js";

const TYPING_MS = 250;
const RELATIONS = {
  sources: "Cited by one record",
  derived: "Derived from one record",
  supersedes: "Superseded by one record",
  superseded_by: "Superseding one record",
};

const form = $("#finder");
const fields = form.elements; // A live collection, which follows the fields when they are renewed.
let typing;

function readFields() {
  clearTimeout(typing);
  const typed = Object.fromEntries(["query", "kind", "subject", "tag", "collection"].map((name) => [name, fields[name].value.trim()]));
  const linkedTo = typed.query ? null : state.filters.linkedTo; // A search cannot be limited to a record's links.
  const filters = { ...state.filters, ...typed, linkedTo, current: fields.current.checked };
  const dates = { from: fields.from.value, to: fields.to.value };
  const unlessSame = (now, before) => (JSON.stringify(now) === JSON.stringify(before) ? before : now);
  update({ filters: unlessSame(filters, state.filters), dates: unlessSame(dates, state.dates) });
}

function chips() {
  const { kind, subject, tag, thread, collection, current, linkedTo } = state.filters;
  const { from, to } = state.dates;
  const chip = (label, changes) => {
    const remove = () => {
      update(changes);
      $("#show-filters").focus();
    };
    return Object.assign(button(label, remove, { className: "chip", name: "" }), { title: "Remove this filter" });
  };
  const without = (name) => ({ filters: { ...state.filters, [name]: NO_FILTERS[name] } });
  const period = [from && `from ${day(`${from}T00:00`)}`, to && `to ${day(`${to}T00:00`)}`].filter(Boolean).join(" ");
  return part(
    "div",
    "actions",
    kind && chip(KINDS[kind], without("kind")),
    subject && chip(`Subject: ${isolated(subject)}`, without("subject")),
    tag && chip(`Tag: ${isolated(tag)}`, without("tag")),
    thread && chip(`Thread: ${isolated(thread)}`, without("thread")),
    collection && chip(`Collection: ${isolated(collection)}`, without("collection")),
    current && chip("Not superseded", without("current")),
    linkedTo && chip(RELATIONS[linkedTo.relation], without("linkedTo")),
    period && chip(`Dated ${period}`, { dates: NO_DATES }),
  );
}

function showFilters(shown) {
  $("#filters").hidden = !shown;
  $("#show-filters").ariaExpanded = String(shown);
}

follow(["access", "view", "filters", "dates"], (_, changed) => {
  clearTimeout(typing);
  if (!state.access) form.reset();
  const { prompt, selection } = VIEWS[state.view];
  for (const [name, value] of Object.entries({ ...state.filters, ...state.dates })) {
    if (name === "current") fields.current.checked = value;
    else if (fields[name] && fields[name].value.trim() !== value) fitDirection(Object.assign(fields[name], { value }));
  }
  Object.assign(fields.query, { hidden: !prompt, placeholder: prompt ?? "", ariaLabel: prompt ?? "" });
  fields.kind.disabled = Boolean(selection?.kinds);
  $("#show-filters").hidden = !selection;
  if (changed.includes("view")) showFilters(false);
  $("#chips").replaceChildren(chips());
});

fields.kind.append(...Object.entries(KINDS).map(([kind, name]) => new Option(name, kind)));
$("#show-filters").onclick = () => showFilters($("#filters").hidden);

form.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(readFields, TYPING_MS);
};
form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && readFields());
form.onsubmit = (event) => event.preventDefault();

addEventListener("keydown", (event) => {
  if (event.key !== "/" || !state.access || event.target.closest("input:not([type=checkbox]), textarea, dialog")) return;
  event.preventDefault();
  fields.query.focus();
});
