// The open record: its text, what can be done with it, its links, its provenance and its history.
import { named } from "../owner/direction.js";
import { listOf, muse } from "../owner/session.js";
import { $, button, part } from "../site/elements.js";
import { memory } from "./api.js";
import { edit } from "./editor.js";
import { forgetRecords } from "./forget.js";
import { linksPicture, successionOf } from "./links.js";
import { ASSERTIONS, STATUSES, badges, changeButton, day, empty, isPageKey, moment, paged, payloadParts, region } from "./parts.js";
import { follow, may, show, state, update } from "./state.js";

const pane = $("#record");
const close = () => update({ recordId: null });

// A record's revisions, newest first: what each changed, when, and with which key.

const PAGE_REVISIONS = 8; // With one more, to compare the oldest to, they always fit in one answer.
const LABELS = { subject: "subject", tags: "tags", kind: "kind", assertion: "basis", thread: "thread", occurred_at: "date" };

/** The names of the muse's keys, by id. The Studio's key may list them, and this page's own may not. */
async function keyNames(signal) {
  const keys = await listOf((page) => muse.listKeys(page, { signal }));
  return new Map(keys.map(({ key_id: id, name }) => [id, name]));
}

function writerOf({ provenance, untrusted }, names) {
  const name = provenance.key_name ?? names.get(provenance.key_id);
  if (name) return isPageKey(name) ? "you, on the Memory page" : `the key “${name}”`;
  if (names.has(provenance.key_id)) return "your muse's unnamed key";
  return `${provenance.key_id}, a key that ${untrusted ? "is not known here" : "has ended"}`;
}

function whatChanged(revision, before) {
  if (!before) return "Written";
  const differs = (field) => JSON.stringify(revision[field]) !== JSON.stringify(before[field]);
  const changes = [
    differs("payload") && "text corrected",
    ...Object.entries(LABELS).map(([field, name]) => differs(field) && `${name} changed`),
    ["sources", "externalSources", "supersedes"].some(differs) && "links changed",
    differs("pinned") && (revision.pinned ? "pinned" : "unpinned"),
    differs("status") && revision.status && `marked ${STATUSES[revision.status].toLowerCase()}`,
  ];
  return changes.filter(Boolean).join(", ").replace(/^./, (first) => first.toUpperCase()) || "Confirmed";
}

function entry(revision, before, record, names) {
  const hasNewText = JSON.stringify(revision.payload) !== JSON.stringify(before?.payload);
  const hasNewLabels = before && ["subject", "tags"].some((field) => String(revision[field]) !== String(before[field]));
  const labelsBefore = hasNewLabels && [before.subject, ...before.tags].filter(Boolean).join(", ");
  return part(
    "li",
    "",
    part("b", "", whatChanged(revision, before)),
    part("p", "meta", `${moment(revision.provenance.written_at)}, by ${writerOf(revision, names)}`),
    hasNewText && record.revision > 1 && part("blockquote", "", ...payloadParts(revision.payload)),
    labelsBefore && part("p", "meta", `It was filed under: ${labelsBefore}`),
  );
}

async function historyOf(record, names, signal) {
  const list = part("ol", "history");
  let newest = record.revision; // Of those that are not yet listed.
  const nextPage = async () => {
    const oldest = Math.max(newest - PAGE_REVISIONS + 1, 1);
    const cursor = Math.max(oldest - 2, 0);
    const query = { cursor, limit: newest - cursor };
    const { items } = record.revision === 1 ? { items: [record] } : await memory.listRevisions(record.id, query, { signal });
    newest = oldest - 1;
    const entries = items.map((revision, index) => entry(revision, items[index - 1], record, names));
    return { items: entries.slice(oldest > 1 ? 1 : 0).reverse(), more: oldest > 1 };
  };
  return part("div", "", list, await paged(list, nextPage, signal));
}

function actions(record) {
  const mark = (label, name, marks) =>
    changeButton(label, (options) => memory.markRecord(record.id, { expected_revision: record.revision, ...marks }, options), {}, name);
  const isOpen = record.status === "active";
  const writing = [
    button("Correct", () => edit("correct", record)),
    record.superseded_at
      ? mark("Make current", "current", { superseded: false })
      : button("Supersede", () => edit("supersede", record)),
    mark(record.pinned ? "Unpin" : "Pin", "pin", { pinned: !record.pinned }),
    record.status && mark(isOpen ? "Mark done" : "Reopen", "status", { status: isOpen ? "completed" : "active" }),
    isOpen && mark("Abandon", "abandon", { status: "abandoned" }),
  ];
  const forget = button("Forget…", () => forgetRecords([record.id], "this record"), { className: "danger" });
  return part("div", "actions", ...(may("write") ? writing : []), may("forget") && forget);
}

function warning(record) {
  if (record.withheld) return part("p", "notice", record.withheld);
  if (record.state === "invalidated") {
    return part("p", "notice", "A record that this rests on was corrected. It is left out of search and the brief until it is corrected too.");
  }
  return record.superseded_at && part("p", "notice", `Superseded on ${day(record.superseded_at)}. Your muse keeps it only as history.`);
}

function provenance(record, names) {
  const filter = (name, value) => {
    const apply = () => {
      show(name === "thread" && record.kind === "episode" ? "conversations" : "timeline", { [name]: value });
      close();
    };
    return button(named("", value), apply, { className: "tag", name: "" });
  };
  const isFile = ({ type, id }) => type === "document" && /^~?\//.test(id);
  const asText = ({ id }) => part("div", "text", id);
  const { written_at: writtenAt, origin } = record.provenance;
  const facts = {
    About: record.subject && [filter("subject", record.subject)],
    Collection: [filter("collection", record.collection)],
    Tags: record.tags.map((tag) => filter("tag", tag)),
    Thread: record.thread && [filter("thread", record.thread)],
    Basis: [ASSERTIONS[record.assertion]],
    Happened: record.occurred_at && [moment(record.occurred_at)],
    Written: [`${moment(writtenAt)}, by ${writerOf(record, names)}`],
    Imported: record.untrusted && [`From ${origin}. Nobody here has checked it.`],
    File: record.externalSources.filter(isFile).map(asText),
    // Text and not links, since following one would put it into the browser's history.
    Outside: record.externalSources.filter((source) => !isFile(source)).map(asText),
    Id: [part("code", "", record.id)],
  };
  const given = Object.entries(facts).filter(([, values]) => values?.length);
  return part("dl", "", ...given.flatMap(([name, values]) => [part("dt", "", name), part("dd", "", ...values)]));
}

async function draw(signal) {
  const [record, links, names] = await Promise.all([
    memory.readRecord(state.recordId, { signal }),
    memory.readRecordLinks(state.recordId, { signal }),
    keyNames(signal),
  ]);
  const section = (title, ...children) => children.some(Boolean) && part("section", "", part("h3", "", title), ...children);
  return [
    badges(record),
    actions(record), // Above the text, which may be many screens long.
    warning(record),
    part("div", "payload", ...payloadParts(record.payload)),
    section("What it cites, and what derives from it", linksPicture(record, links)),
    section("Superseded by", successionOf(record, links, "superseded_by")),
    section("Supersedes", successionOf(record, links, "supersedes")),
    section("Where it came from", provenance(record, names)),
    section("History", await historyOf(record, names, signal)),
  ];
}

region($("#record-body"), ["recordId"], async (signal, changed) => {
  if (changed.includes("recordId")) $("#record-body").replaceChildren(); // Its buttons act on the record before.
  return state.recordId ? draw(signal) : [empty("Choose a record to see where it came from and what rests on it.")];
});

// An open record has an empty entry in the browser's history, so that Back closes it and does not leave the page.
let shownId = null;
follow(["recordId"], () => {
  const { recordId } = state;
  $("#unlocked").classList.toggle("record-open", Boolean(recordId));
  if (recordId) {
    if (!history.state) history.pushState("record", "");
    pane.scrollTop = 0;
    pane.focus({ preventScroll: true });
  } else if (shownId) {
    ($(`#results [name="${CSS.escape(shownId)}"]`) ?? $("#results .row"))?.focus({ preventScroll: true });
  }
  shownId = recordId;
});
addEventListener("popstate", close);
$("#close-record").onclick = close;
pane.addEventListener("keydown", (event) => event.key === "Escape" && close());
