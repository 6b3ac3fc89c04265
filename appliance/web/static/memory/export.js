// Saving the whole memory as a file, from an export whose parts are checked against its manifest.
import { onSubmit, say } from "../owner/forms.js";
import { muse } from "../owner/session.js";
import { $ } from "../site/elements.js";
import { Explained } from "../site/errors.js";
import { memory, parseExactly } from "./api.js";
import { KINDS, STATUSES, counted, moment, partsOf } from "./parts.js";
import { follow } from "./state.js";

const dialog = $("#exporting");
const form = $("#exporting form");
let closing;

async function download(manifest, { part, sha256 }, signal) {
  const bytes = await memory.downloadMemoryExportPart(manifest.id, part, { signal, read: (answer) => answer.arrayBuffer() });
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  if (Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") === sha256) return bytes;
  throw new Explained("The export was damaged on its way here. Try again.");
}

function asText(record) {
  const { text, data } = partsOf(record.payload);
  const facts = [
    moment(record.occurred_at ?? record.created_at),
    KINDS[record.kind],
    STATUSES[record.status],
    record.collection !== "general" && record.collection,
    record.subject,
    ...record.tags,
    record.pinned && "pinned",
    record.superseded_at && "superseded",
    record.state === "invalidated" && "needs correcting",
    record.untrusted && "imported",
    record.damaged && "damaged on the server",
    record.id,
  ];
  // Indented, so that no record's text can pass for the heading of another.
  const indented = [text, data].filter(Boolean).join("\n").replace(/^/gm, "    ");
  return `${facts.filter(Boolean).join(" · ").replace(/\s+/g, " ")}\n${indented}\n\n`;
}

function currentRecordsAsText(bytes) {
  const revisions = new TextDecoder().decode(bytes).split("\n").filter(Boolean).map(parseExactly);
  return revisions.filter(({ replaced, trash }) => !replaced && !trash).map(asText).join("");
}

function save(pieces, name) {
  const href = URL.createObjectURL(new Blob(pieces, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function exportAll(signal) {
  const isText = form.elements.format.value === "text";
  say(form, "Gathering every record…", "");
  const manifest = await memory.createMemoryExport({}, { signal });
  const pieces = [];
  for (const part of manifest.parts) {
    say(form, `Downloading part ${part.part + 1} of ${manifest.parts.length}…`, "");
    const bytes = await download(manifest, part, signal);
    pieces.push(isText ? currentRecordsAsText(bytes) : bytes);
  }
  save(pieces, `${muse.handle}-memory.${isText ? "txt" : "jsonl"}`);
  const { trash } = isText ? await memory.readMemoryUsage({ signal }) : {};
  return `Saved ${counted(manifest.records - (trash?.records ?? 0), "record")}.`;
}

onSubmit(form, async () => {
  const { signal } = closing;
  try {
    return await exportAll(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
});

$("#export").onclick = () => {
  closing = new AbortController();
  say(form, "");
  dialog.showModal();
};
dialog.onclose = () => closing.abort();
follow(["access"], () => dialog.close());
