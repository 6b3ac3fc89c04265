// Sends each draft's steps to the server, in order, until each is confirmed or refused.
//
// A step is stored with its draft before it is sent, and its answer goes to that draft, whichever post is open by then.
// So a retry is the same request, even after a reload or in another tab.
import { pause } from "../owner/forms.js";
import { explain, isPassing, readVersion, sendStep } from "./api.js";
import { CHANGED_MEANWHILE, HOME, isNew, merged, newPost, noted, same, stopped, takenInWords, withdrawn } from "./draft.js";
import { refreshLists } from "./loading.js";
import { putDraft, state, subscribe } from "./state.js";

const MAX_PAUSE_SECONDS = 8;
const SAVED = "Draft saved. Only you and your muse can see it.";
const DONE = {
  save: SAVED,
  retract: SAVED,
  publish: "Published.",
  unpublish: "Unpublished. The draft is kept.",
};

const sending = new Set();

export function startSaving() {
  subscribe(() => {
    for (const key of state.drafts.keys()) {
      if (nextStep(key) && !sending.has(key)) sendSteps(key);
    }
  });
}

const nextStep = (key) => state.session && state.drafts.get(key)?.steps[0];

/** The lock lets one tab send, and another take over if that one closes. */
async function sendSteps(key) {
  sending.add(key);
  await navigator.locks.request(`musespace-studio/send/${key}`, async () => {
    let failures = 0;
    while (nextStep(key)) {
      const error = await attempt(key, nextStep(key));
      failures = error ? failures + 1 : 0;
      if (error) await pause(1000 * Math.max(error.retryAfter ?? 0, Math.min(failures, MAX_PAUSE_SECONDS)));
    }
    sending.delete(key);
  });
  refreshLists();
}

/** Gives the error if the step must be sent again. */
async function attempt(key, step) {
  // The person may have typed while the request was out, so the outcome applies to the draft as it is by then.
  const settle = (outcome) => {
    if (nextStep(key)?.key === step.key) putDraft(outcome(state.drafts.get(key)), key);
  };
  try {
    const { version, isStale } = await send(state.drafts.get(key), step);
    settle((draft) => (isStale ? overtaken(draft, step, version) : confirmed(draft, step, version)));
  } catch (error) {
    if (error.code === "unknown_key" || error.name === "AbortError") return; // The key has ended, and with it the steps.
    if (isPassing(error)) {
      settle((draft) => noted(draft, `${explain(error)} This page keeps trying.`, "waiting"));
      return error;
    }
    settle((draft) => refused(draft, step, error));
  }
}

async function send(draft, step) {
  try {
    return { version: await sendStep(draft, step), isStale: false };
  } catch (error) {
    if (error.code !== "draft_changed") throw error;
    return { version: await readVersion(draft.key), isStale: true };
  }
}

function confirmed(draft, step, version) {
  if (step.action === "delete") return noted(newPost(), "Deleted.");
  const rest = { ...draft, steps: draft.steps.slice(1), note: null };
  // The answer to a retry shows the post as it is by then, which may hold a later edit by the muse.
  const next = version ? { ...merged(rest, version, step.text), key: version.id } : rest;
  if (next.note || next.steps.length) return next;
  if (step.action === "publish" && version && !version.published) return stopped(next, "Your muse has unpublished this post since.");
  const done = step.action === "save" && next.published ? DONE.publish : DONE[step.action];
  const words = next.taken.length ? `${done} It includes your muse's change to ${takenInWords(next)}.` : done;
  return noted({ ...next, taken: [] }, words, "good", { publish: true, unpublish: false }[step.action]);
}

/** The server had a newer version. The steps go on if the two merge, unless one would publish or delete what is new. */
function overtaken(draft, step, version) {
  const next = merged(draft, version);
  if (version.published !== draft.published) {
    const did = version.published ? "published" : "unpublished";
    return stopped(next, `Your muse ${did} this post meanwhile. Look it over, and try again.`);
  }
  const isUnread = step.action !== "save" && !same(version.text, step.action === "publish" ? next.text : draft.base);
  return isUnread && next.steps.length ? stopped(next, CHANGED_MEANWHILE) : next;
}

function refused(draft, step, error) {
  // A fault of the server's does not say whether an earlier try was carried out. A refusal says that none was.
  if (!(error.status < 500)) return stopped(withdrawn(draft), explain(error));
  if (error.code !== "not_found") return stopped(isNew(draft.key) ? { ...draft, unsure: null } : draft, explain(error));
  const isAlreadySo = draft.key === HOME ? step.action !== "save" : step.action === "delete";
  return isAlreadySo ? confirmed(draft, step, null) : { ...draft, steps: [], gone: true, note: null };
}
