// Forgetting: a preview of all that would go, the forget itself, and its receipts.
import { isolated } from "../owner/direction.js";
import { onSubmit, say } from "../owner/forms.js";
import { allOf } from "../owner/session.js";
import { $, element, part } from "../site/elements.js";
import { Explained, sentence } from "../site/errors.js";
import { inGroups, memory } from "./api.js";
import { consequenceList, groupList } from "./choosing.js";
import { counted } from "./parts.js";
import { follow, noteChange, state } from "./state.js";

const IDS_IN_A_FORGET = 1000;
const NEAR_HITS = 24;
const WEAK_HITS = 8; // Among the best so many, a weak hit is offered too. It may be a misspelling.

const dialog = $("#forgetting");
const form = $("#forgetting form");
const [total, groups, consequences] = ["total", "groups", "consequences"].map((name) => $(`#forgetting-${name}`));
const { confirm: confirmButton, close: closeButton } = form.elements;

/**
 * The forget that the dialog shows: {chosen, onlyTrashed, closing, planning, plan, batches}. `chosen` holds the ticked
 * ids, and `plan` is what was previewed for them. Each of `batches` is one request, with an idempotency key that lasts
 * through retries and, once it has been answered, its `result`.
 */
let job = null;

/** Why a record is offered, and whether it starts ticked. client/forgetting.py sorts what it finds in the same way. */
const GROUPS = {
  subject: { heading: "Filed under this subject", isTicked: true },
  words: { heading: "With all of these words", isTicked: true },
  part: { heading: "With a part of the name", isTicked: true },
  doubtful: { heading: "Perhaps about someone or something else", isTicked: false },
  meaning: { heading: "Found by a search", isTicked: false },
  weak: { heading: "Weak matches", isTicked: false },
};

const asOneGroup = (heading, find) => async (signal) => [{ heading, isTicked: true, records: await find(signal) }];

export const forgetRecords = (ids, what) => open(what, asOneGroup("What you chose", () => ids.map((id) => ({ id }))));
export const forgetListed = (find) => open("what is listed", asOneGroup("What is listed", find));
export const forgetTrash = (find) => open("all that is in the trash", asOneGroup("In the trash", find), true);
export const forgetAbout = (text) => open(`everything about “${isolated(text)}”`, (signal) => findAbout(text, signal));

/** It covers the trash and every revision, so also a name that has been corrected since. */
async function findAbout(text, signal) {
  const found = new Map();
  const rank = ({ group }) => Object.keys(GROUPS).indexOf(group);
  const topic = { text, with_trashed: true, with_doubtful: true, with_parts: true };
  for await (const mention of allOf((page) => memory.listMentions({ ...topic, ...page }, { signal }))) {
    const record = { ...mention, group: mention.doubt ? "doubtful" : mention.why };
    if (!found.has(record.id) || rank(record) <= rank(found.get(record.id))) found.set(record.id, record);
  }
  const exclude = [...found.keys()].slice(0, IDS_IN_A_FORGET);
  const search = { query: text, exclude, limit: NEAR_HITS, include_superseded: true, include_copies: true };
  for (const [place, hit] of (await memory.searchMemory(search, { signal })).items.entries()) {
    if (!found.has(hit.id) && (hit.relevant || place < WEAK_HITS)) found.set(hit.id, { ...hit, group: hit.relevant ? "meaning" : "weak" });
  }
  return Object.entries(GROUPS).map(([name, group]) => ({ ...group, records: [...found.values()].filter(({ group }) => group === name) }));
}

async function forget(ids, { query, onlyTrashed, ...options }) {
  try {
    return await memory.forgetRecords({ ids, only_trashed: onlyTrashed }, query, options);
  } catch (error) {
    // None of these is left to forget.
    if (["memory_forgotten", "not_in_trash"].includes(error.code)) return { forgotten: [], history: [], receipt: null };
    throw error;
  }
}

const trashHistory = (ids, { query, ...options }) => memory.trashRecords({ ids, reason: "history" }, query, options);

async function planOf({ chosen: ticked, onlyTrashed }, signal) {
  const [asked, going, older, trashing] = [new Set(ticked), new Set(), new Set(), new Set()];
  const dryRun = { query: { dry_run: true }, onlyTrashed, signal };
  for (const ids of inGroups([...asked], IDS_IN_A_FORGET)) {
    const { forgotten, history } = await forget(ids, dryRun);
    for (const id of forgotten) going.add(id);
    for (const id of history) older.add(id);
  }
  const history = onlyTrashed ? [] : [...older].filter((id) => !going.has(id));
  for (const ids of inGroups(history, IDS_IN_A_FORGET)) {
    for (const id of (await trashHistory(ids, dryRun)).trashed) if (!going.has(id)) trashing.add(id);
  }
  const [chosen, derived] = [true, false].map((wanted) => [...going].filter((id) => asked.has(id) === wanted));
  return { going, chosen, derived, history, trashing };
}

async function preview(plan, signal) {
  const { going, derived, trashing } = plan;
  const lists = await Promise.all([
    consequenceList(`${counted(derived.length, "record")} derived from those will go too`, derived, signal),
    consequenceList(`${counted(trashing.size, "older record")} will go to the trash, as the history of these`, [...trashing], signal),
  ]);
  signal.throwIfAborted();
  const along = derived.length ? `, ${derived.length.toLocaleString("en")} of them derived from what is ticked` : "";
  const words = `${counted(going.size, "record")} will go${along}, with every earlier version. No restore brings back what is forgotten.`;
  total.textContent = going.size ? words : groups.firstChild && !job.chosen.size ? "Nothing is ticked." : "There is nothing to forget.";
  consequences.replaceChildren(...lists.filter(Boolean));
  job.plan = plan;
  offer(going.size > 0 && `Forget ${counted(going.size, "record")}`);
}

function offer(label) {
  Object.assign(confirmButton, { textContent: label || "", hidden: !label, disabled: false });
}

function explain(error, signal) {
  if (!signal.aborted) say(form, new Explained(sentence(error, { text: "The search" })));
}

/** Nothing can be confirmed until the preview has caught up with the ticks. */
async function replan() {
  job.planning?.abort();
  job.planning = new AbortController();
  const signal = AbortSignal.any([job.planning.signal, job.closing.signal]);
  confirmButton.disabled = true;
  say(form, "");
  await planOf(job, signal).then((plan) => preview(plan, signal)).catch((error) => explain(error, signal));
}

async function open(what, findGroups, onlyTrashed = false) {
  if (dialog.open) return;
  clear();
  const { chosen, closing: { signal } } = (job = { chosen: new Set(), onlyTrashed, closing: new AbortController() });
  $("#forgetting-title").textContent = `Forget ${what}?`;
  total.textContent = "Finding all that would go…";
  offer(null);
  closeButton.textContent = "Cancel";
  dialog.showModal();
  try {
    const found = (await findGroups(signal)).filter(({ records }) => records.length);
    for (const { id } of found.flatMap(({ isTicked, records }) => (isTicked ? records : []))) chosen.add(id);
    const lists = await Promise.all(found.map((group) => groupList(group, chosen, replan, signal)));
    signal.throwIfAborted();
    groups.replaceChildren(...lists);
    await replan();
  } catch (error) {
    if (!signal.aborted) total.textContent = "";
    explain(error, signal);
  }
}

function showReceipts(results, trashing) {
  const receipt = ({ receipt: line }) => {
    const href = `/burn-log?receipt=${encodeURIComponent(JSON.stringify(line))}`;
    const link = element("a", { href, target: "_blank" }, "Verify it in the burn log");
    return part("p", "receipt", part("b", "", `Receipt: line ${line.seq.toLocaleString("en")}`), part("code", "", line.hash), link);
  };
  const gone = new Set(results.flatMap(({ forgotten }) => forgotten));
  $("#forgetting-title").textContent = `${counted(gone.size, "record")} forgotten`;
  const words = "A receipt shows that something was forgotten, and when. It never shows what.";
  const history = trashing.size ? [part("p", "", `${counted(trashing.size, "older record")} went to the trash, for 30 days.`)] : [];
  total.textContent = "";
  groups.replaceChildren();
  consequences.replaceChildren(...history, ...results.filter((result) => result.receipt).map(receipt), part("p", "meta", words));
  offer(null);
  closeButton.textContent = "Done";
  const stays = (id) => !gone.has(id) && !trashing.has(id);
  noteChange({ selected: new Set([...state.selected].filter(stays)), recordId: stays(state.recordId) ? state.recordId : null });
}

async function carryOut(current) {
  if (!current.batches) {
    const plan = await planOf(current, current.closing.signal); // The muse may have written more while the person was reading.
    if (["going", "trashing"].some((list) => [...plan[list]].some((id) => !current.plan[list].has(id)))) {
      await preview(plan, current.closing.signal);
      throw new Explained("More would go than you were shown, so nothing was forgotten. Look through the new list.");
    }
    const batchesOf = (send, all) => Array.from(inGroups(all, IDS_IN_A_FORGET), (ids) => ({ send, ids, key: crypto.randomUUID() }));
    // The history goes first, because only the records that are forgotten link to it.
    current.batches = [...batchesOf(trashHistory, plan.history), ...batchesOf(forget, plan.chosen)];
    current.plan = plan;
  }
  for (const batch of current.batches) {
    try {
      batch.result ??= await batch.send(batch.ids, { idempotencyKey: batch.key, onlyTrashed: current.onlyTrashed });
    } catch (error) {
      throw new Explained(`${sentence(error)} The forget may be partly or wholly done; press again to finish it and get the receipt.`);
    }
  }
  showReceipts(current.batches.filter(({ send }) => send === forget).map(({ result }) => result), current.plan.trashing);
}

onSubmit(form, async () => {
  const current = job;
  closeButton.disabled = groups.disabled = true;
  say(form, "Forgetting…", "");
  try {
    await carryOut(current);
    say(form, "");
  } catch (error) {
    if (job === current) throw error;
  } finally {
    closeButton.disabled = false;
    groups.disabled = Boolean(job?.batches); // What has been sent can only be finished.
    if (confirmButton.hidden) closeButton.focus();
  }
});

dialog.addEventListener("cancel", (event) => closeButton.disabled && event.preventDefault());

function clear() {
  job?.closing.abort();
  if (state.access && job?.batches?.some(({ result }) => !result)) noteChange(); // Some may have gone all the same.
  job = null;
  groups.disabled = false;
  for (const node of [$("#forgetting-title"), total, groups, consequences]) node.replaceChildren();
  say(form, "");
}

dialog.onclose = () => dialog.open || clear();
follow(["access"], () => {
  dialog.close();
  clear();
});
