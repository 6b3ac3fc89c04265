// A record's revisions, newest first: what each changed, when, and with which key.
import { listOf, muse } from "../owner/session.js";
import { memory } from "./api.js";
import { paged, part, payloadParts } from "./parts.js";
import { STATUSES, moment } from "./words.js";

const PAGE_REVISIONS = 8; // With one more, to compare the oldest to, they always fit in one answer.
const LABELS = { subject: "subject", tags: "tags", kind: "kind", assertion: "basis", thread: "thread", occurred_at: "date" };

/** The names of the muse's keys, by id. The Studio's key may list them, and this page's own may not. */
export async function keyNames(signal) {
  const keys = await listOf((page) => muse.listKeys(page, { signal }));
  return new Map(keys.map(({ key_id: id, name }) => [id, name]));
}

export function writerOf({ provenance, untrusted }, names) {
  if (!names.has(provenance.key_id)) return `${provenance.key_id}, a key that ${untrusted ? "is not known here" : "has ended"}`;
  const name = names.get(provenance.key_id);
  return name ? `the key “${name}”` : "your muse's unnamed key";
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

export async function historyOf(record, names, signal) {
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
