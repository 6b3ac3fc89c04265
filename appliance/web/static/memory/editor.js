// Adding a record, correcting one that was never true, and superseding one that has stopped being true.
import { fitDirection } from "../owner/direction.js";
import { onSubmit, renewFields, say } from "../owner/forms.js";
import { $, part } from "../site/elements.js";
import { Explained, sentence } from "../site/errors.js";
import { memory, parseExactly, summariesOf } from "./api.js";
import { KINDS, partsOf, payloadParts } from "./parts.js";
import { follow, may, noteChange, state, update } from "./state.js";

const LABELS = { payload: "The text", subject: "The subject", tags: "A tag", collection: "The collection" };
const BLANK = { kind: "claim", payload: { text: "" }, subject: null, tags: [], status: null };
const MODES = {
  add: { title: "Add a record", effect: "Your muse will find it as something that it was told." },
  correct: {
    title: "Correct this record",
    effect: "For what was never true. The old text stays in its history. If the text or the subject changes, whatever derives from it will need correcting too.",
  },
  supersede: {
    title: "Supersede this record",
    effect: "For what was true, and has changed. Write what holds today; the old record leaves search and the brief.",
  },
};

const dialog = $("#editor");
const form = $("#editor form");

/** A draft's `sent` is the request whose answer has not come. Until it has, only that same request is sent again. */
export function edit(mode, record = { ...BLANK, collection: state.filters.collection || "general" }) {
  update({ draft: { mode, record, typed: {}, sent: null, isOutdated: false } });
}

const change = (changes) => update({ draft: { ...state.draft, ...changes } });
const hasWriting = () => Object.keys(state.draft?.typed ?? {}).length > 0;

function parseData(json) {
  try {
    const data = parseExactly(json.trim() || "{}");
    if (Object.getPrototypeOf(data) === Object.prototype && !Array.isArray(data)) return data;
  } catch {
    // Explained below.
  }
  throw new Explained("The other data must be a JSON object, in curly brackets.");
}

/** A field that was not touched keeps the record's own value, to the byte. */
function editedContent({ record, typed }) {
  const before = partsOf(record.payload);
  const text = typed.text ?? before.text;
  const data = parseData(typed.data ?? before.data);
  if (!text.trim() && !Object.keys(data).length) throw new Explained(record.id ? "Write something, or forget the record instead." : "Write something first.");
  const isSame = !("text" in typed || "data" in typed);
  return {
    kind: typed.kind ?? record.kind,
    payload: isSame ? record.payload : { ...(text && { text }), ...data },
    subject: "subject" in typed ? typed.subject.trim() || null : record.subject,
    tags: typed.tags?.split("\n").map((tag) => tag.trim()).filter(Boolean) ?? record.tags,
    collection: "collection" in typed ? typed.collection.trim() || "general" : record.collection,
    status: "kind" in typed ? null : record.status,
  };
}

/** A new revision or record must cite each source as it stands today. */
async function currentSources({ sources }) {
  const summaries = await summariesOf(sources.map(({ id }) => id));
  if (summaries.some((source) => source.state === "invalidated")) {
    throw new Explained("A record that this one cites needs correcting first.");
  }
  const revisions = new Map(summaries.map(({ id, revision }) => [id, revision]));
  return sources.map(({ id, revision }) => ({ id, revision: revisions.get(id) ?? revision }));
}

async function requestFor(draft) {
  const { record } = draft;
  const content = editedContent(draft);
  const told = { ...content, assertion: "participant_claim" };
  if (draft.mode === "add") return (options) => memory.writeRecord(told, options);
  if (draft.mode === "supersede") {
    if (!hasWriting()) throw new Explained("Write what holds today, in place of the old text.");
    const { pinned, thread, externalSources, revision } = record;
    const successor = { ...told, pinned, thread, externalSources, sources: await currentSources(record) };
    return (options) => memory.supersedeRecord(record.id, { expected_revision: revision, record: successor }, options);
  }
  const { assertion, thread, occurred_at, externalSources, revision } = record;
  const kept = { assertion, thread, occurred_at, externalSources, sources: await currentSources(record) };
  return (options) => memory.correctRecord(record.id, { ...content, ...kept, expected_revision: revision }, options);
}

async function save() {
  const sent = state.draft.sent ?? { request: await requestFor(state.draft), idempotencyKey: crypto.randomUUID() };
  if (!state.draft) return; // Cancelled while its sources were read.
  change({ sent });
  const isStillOpen = () => state.draft?.sent === sent;
  say(form, "Saving…", "");
  try {
    const saved = await sent.request({ idempotencyKey: sent.idempotencyKey });
    noteChange(isStillOpen() ? { draft: null, recordId: saved.id } : {});
  } catch (error) {
    if (!state.access || !isStillOpen()) return;
    if (!error.status || error.status >= 500) {
      throw new Explained("The site did not confirm it. Press Save again, which cannot save it twice.");
    }
    change({ sent: null });
    if (!["revision_conflict", "already_superseded"].includes(error.code)) throw new Explained(sentence(error, LABELS));
    await showConflict(state.draft);
  }
}

/** The record that has taken this one's place, or null if none is left. */
async function successorOf(record) {
  if (!record.superseded_at) return record;
  const [newer] = (await memory.readRecordLinks(record.id)).superseded_by.items;
  return newer ? successorOf(await memory.readRecord(newer.id)) : null;
}

async function showConflict({ mode, record: { id } }) {
  const changed = await memory.readRecord(id);
  const record = mode === "supersede" ? await successorOf(changed) : changed;
  if (!state.draft) return;
  if (!record) {
    change({ mode: "add" });
    throw new Explained("This record was superseded meanwhile. Save again to add yours as a new one.");
  }
  change({ record, isOutdated: true });
  const did = record === changed ? "changed" : "superseded";
  throw new Explained(`Your muse ${did} this record meanwhile. Save again to replace its version with yours.`);
}

follow(["access", "draft"], () => {
  const draft = may("write") && state.draft;
  if (!draft) {
    dialog.close();
    form.reset();
    renewFields(form);
    $("#editor-other").replaceChildren();
    return say(form, "");
  }
  const { kind, payload, subject, tags, collection } = draft.record;
  const { hasText, text, data } = partsOf(payload);
  $("#editor-title").textContent = MODES[draft.mode].title;
  $("#editor-effect").textContent = MODES[draft.mode].effect;
  $("#editor-kind").hidden = draft.mode !== "add";
  $("#editor-text").hidden = !hasText && Boolean(data) && !draft.typed.text;
  $("#editor-data").hidden = !data && !draft.typed.data;
  const theirs = part("blockquote", "", part("b", "", "Your muse's version"), ...payloadParts(payload));
  $("#editor-other").replaceChildren(draft.isOutdated ? theirs : "");
  for (const [name, stored] of Object.entries({ kind, collection, text, data, subject: subject ?? "", tags: tags.join("\n") })) {
    const field = form.elements[name];
    field.readOnly = Boolean(draft.sent);
    if (!dialog.open || !(name in draft.typed)) field.value = draft.typed[name] ?? stored;
    fitDirection(field);
  }
  if (!dialog.open) dialog.showModal();
});

form.oninput = ({ target }) => change({ typed: { ...state.draft.typed, [target.name]: target.value } });
onSubmit(form, save);

const mayDiscard = () => !hasWriting() || confirm("Discard what you wrote?");
form.elements.kind.append(...Object.entries(KINDS).map(([kind, name]) => new Option(name, kind)));
form.elements.cancel.onclick = () => mayDiscard() && dialog.close();
dialog.addEventListener("cancel", (event) => mayDiscard() || event.preventDefault());
dialog.onclose = () => {
  if (!dialog.open && may("write") && state.draft) noteChange({ draft: null }); // A save may have gone through.
};
addEventListener("beforeunload", (event) => hasWriting() && event.preventDefault());
