// Forgetting: a preview of all that would go, the forget itself, and its receipts.
import { onSubmit, say } from "../owner/forms.js";
import { allOf } from "../owner/session.js";
import { $, element, part } from "../site/elements.js";
import { Explained, sentence } from "../site/errors.js";
import { inGroups, memory, summariesOf } from "./api.js";
import { counted, paged, summaryParts } from "./parts.js";
import { follow, noteChange, state } from "./state.js";

const IDS_IN_A_FORGET = 1000;
const PAGE_RECORDS = 50;

const dialog = $("#forgetting");
const form = $("#forgetting form");
const body = $("#forgetting-body");
const { confirm: confirmButton, close: closeButton } = form.elements;

/**
 * The forget that the dialog shows: {findIds, closing, plan, batches}. `plan` is what was previewed. Each of `batches`
 * is one request, with an idempotency key that lasts through retries and, once it has been answered, its `result`.
 */
let job = null;

export const forgetRecords = (ids, what) => open(what, async () => ids);

/** `topic` is {subject} or {text}. It covers the trash and every revision, so also a subject that was corrected since. */
export function forgetTopic(topic, what) {
  const mentions = (signal) => allOf((page) => memory.listMentions({ ...topic, ...page, with_trashed: true }, { signal }));
  return open(what, async (signal) => [...new Set(await Array.fromAsync(mentions(signal), ({ id }) => id))]);
}

async function forget(ids, { query, ...options }) {
  try {
    return await memory.forgetRecords({ ids }, query, options);
  } catch (error) {
    if (error.code === "memory_forgotten") return { forgotten: [], history: [], receipt: null }; // All of these have gone already.
    throw error;
  }
}

const trashHistory = (ids, { query, ...options }) => memory.trashRecords({ ids, reason: "history" }, query, options);

async function planOf({ findIds, closing: { signal } }) {
  const asked = new Set(await findIds(signal));
  const [going, older, trashing] = [new Set(), new Set(), new Set()];
  const dryRun = { query: { dry_run: true }, signal };
  for (const ids of inGroups([...asked], IDS_IN_A_FORGET)) {
    const { forgotten, history } = await forget(ids, dryRun);
    for (const id of forgotten) going.add(id);
    for (const id of history) older.add(id);
  }
  const history = [...older].filter((id) => !going.has(id));
  for (const ids of inGroups(history, IDS_IN_A_FORGET)) {
    for (const id of (await trashHistory(ids, dryRun)).trashed) if (!going.has(id)) trashing.add(id);
  }
  const [chosen, derived] = [true, false].map((wanted) => [...going].filter((id) => asked.has(id) === wanted));
  return { going, chosen, derived, history, trashing };
}

async function listOf(heading, ids, signal) {
  if (!ids.length) return [];
  const list = part("ul", "records");
  let listed = 0;
  const nextPage = async () => {
    const some = ids.slice(listed, listed + PAGE_RECORDS);
    const summaries = await summariesOf(some, signal);
    listed += PAGE_RECORDS;
    const items = summaries.map((summary) => part("li", "", part("div", "row", ...summaryParts(summary))));
    const unlisted = some.length - summaries.length;
    if (unlisted) items.push(part("li", "meta", `${counted(unlisted, "record")} in the trash`));
    return { items, more: listed < ids.length };
  };
  return [part("h3", "", heading), list, await paged(list, nextPage, signal)];
}

async function preview(plan) {
  const { going, chosen, derived, trashing } = plan;
  const { signal } = job.closing;
  const lists = await Promise.all([
    listOf(`${counted(derived.length, "record")} derived from what you chose`, derived, signal),
    listOf(`${counted(chosen.length, "record")} that you chose`, chosen, signal),
    listOf(`${counted(trashing.size, "older record")} will go to the trash, as the history of these`, [...trashing], signal),
  ]);
  signal.throwIfAborted();
  const words = `${counted(going.size, "record")} will go, with every earlier version. No restore brings back what is forgotten.`;
  body.replaceChildren(part("p", "", going.size ? words : "There is nothing to forget."), ...lists.flat());
  job.plan = plan;
  offer(going.size > 0 && `Forget ${counted(going.size, "record")}`);
}

function offer(label) {
  Object.assign(confirmButton, { textContent: label || "", hidden: !label });
}

async function open(what, findIds) {
  if (dialog.open) return;
  const { signal } = (job = { findIds, closing: new AbortController() }).closing;
  $("#forgetting-title").textContent = `Forget ${what}?`;
  body.replaceChildren(part("p", "", "Finding all that would go…"));
  offer(null);
  closeButton.textContent = "Cancel";
  dialog.showModal();
  try {
    await preview(await planOf(job));
  } catch (error) {
    if (signal.aborted) return;
    body.replaceChildren();
    say(form, new Explained(sentence(error, { text: "The search" })));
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
  body.replaceChildren(...history, ...results.filter((result) => result.receipt).map(receipt), part("p", "meta", words));
  offer(null);
  closeButton.textContent = "Done";
  const stays = (id) => !gone.has(id) && !trashing.has(id);
  noteChange({ selected: new Set([...state.selected].filter(stays)), recordId: stays(state.recordId) ? state.recordId : null });
}

async function carryOut(current) {
  if (!current.batches) {
    const plan = await planOf(current); // The muse may have written more while the person was reading.
    if (["going", "trashing"].some((list) => [...plan[list]].some((id) => !current.plan[list].has(id)))) {
      await preview(plan);
      throw new Explained("More would go than you were shown, so nothing was forgotten. Look through the new list.");
    }
    const batchesOf = (send, all) => Array.from(inGroups(all, IDS_IN_A_FORGET), (ids) => ({ send, ids, key: crypto.randomUUID() }));
    // The history goes first, because only the records that are forgotten link to it.
    current.batches = [...batchesOf(trashHistory, plan.history), ...batchesOf(forget, plan.chosen)];
    current.plan = plan;
  }
  for (const batch of current.batches) {
    try {
      batch.result ??= await batch.send(batch.ids, { idempotencyKey: batch.key });
    } catch (error) {
      throw new Explained(`${sentence(error)} The forget may be partly or wholly done; press again to finish it and get the receipt.`);
    }
  }
  showReceipts(current.batches.filter(({ send }) => send === forget).map(({ result }) => result), current.plan.trashing);
}

onSubmit(form, async () => {
  const current = job;
  closeButton.disabled = true;
  say(form, "Forgetting…", "");
  try {
    await carryOut(current);
    say(form, "");
  } catch (error) {
    if (job === current) throw error;
  } finally {
    closeButton.disabled = false;
    if (confirmButton.hidden) closeButton.focus();
  }
});

dialog.addEventListener("cancel", (event) => closeButton.disabled && event.preventDefault());
dialog.onclose = () => {
  job?.closing.abort();
  if (state.access && job?.batches?.some(({ result }) => !result)) noteChange(); // Some may have gone all the same.
  job = null;
  $("#forgetting-title").textContent = "";
  body.replaceChildren();
  say(form, "");
};
follow(["access"], () => dialog.close());
