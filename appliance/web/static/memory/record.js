// The open record: its text, what can be done with it, its links, its provenance and its history.
import { $ } from "../owner/forms.js";
import { alertOf } from "../site/elements.js";
import { sentence } from "../site/errors.js";
import { memory } from "./api.js";
import { edit } from "./editor.js";
import { forgetRecords } from "./forget.js";
import { historyOf, keyNames, writerOf } from "./history.js";
import { linksPicture, successionOf } from "./links.js";
import { badges, button, empty, part, payloadParts, region } from "./parts.js";
import { follow, may, noteChange, show, state, update } from "./state.js";
import { ASSERTIONS, day, moment } from "./words.js";

const pane = $("#record");
const close = () => update({ recordId: null });

function actions(record) {
  const problem = part("div", "");
  let busy = false;
  const mark = (label, name, marks) => {
    const send = async () => {
      if (busy) return;
      busy = true; // Until the record is drawn again, with buttons that know its new revision.
      try {
        await memory.markRecord(record.id, { expected_revision: record.revision, ...marks });
        noteChange();
      } catch (error) {
        busy = false;
        problem.replaceChildren(alertOf(sentence(error), " ", button("Open it again", () => noteChange())));
      }
    };
    return button(label, send, { name });
  };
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
  return [part("div", "actions", ...(may("write") ? writing : []), may("forget") && forget), problem];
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
      show("timeline", { [name]: value });
      close();
    };
    return button(value, apply, { className: "tag", name: "" });
  };
  const { written_at: writtenAt, origin } = record.provenance;
  const facts = {
    About: record.subject && [filter("subject", record.subject)],
    Tags: record.tags.map((tag) => filter("tag", tag)),
    Thread: record.thread && [filter("thread", record.thread)],
    Basis: [ASSERTIONS[record.assertion]],
    Happened: record.occurred_at && [moment(record.occurred_at)],
    Written: [`${moment(writtenAt)}, by ${writerOf(record, names)}`],
    Imported: record.untrusted && [`From ${origin}. Nobody here has checked it.`],
    // Text and not links, since following one would put it into the browser's history.
    Outside: record.externalSources.map(({ id }) => part("div", "text", id)),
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
    part("div", "payload", ...payloadParts(record.payload)),
    warning(record),
    ...actions(record),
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
