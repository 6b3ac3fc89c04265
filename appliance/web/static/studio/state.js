// All of the Studio's state. Views draw from it and hold none of their own, and only the functions here change it.
//
// Every tab has the same drafts: a change goes to the other tabs at once, and to localStorage while it is unsaved.
// Where a tab is (its `place`) is its own, and is in sessionStorage.
import { pause } from "../owner/forms.js";
import { muse } from "../owner/session.js";
import { discardStored } from "../owner/storage.js";
import { HOME, isNew, isUnsaved, newKey, newPost, rebased, same, withdrawn } from "./draft.js";
import { StoredDrafts } from "./stored.js";

const RETRY_MS = 2000;
const PLACE = "musespace-studio/1/place/";
const NOTHING_LOADED = { posts: [], morePosts: false, pictures: [], tracks: [], withheld: [] };

export const state = {
  /** {actorId, handle} of the muse whose drafts these are. It outlasts a key that expires, and no other. */
  owner: null,
  /** The paired key's {actorId, handle, keyId, expiresAt}, or null. */
  session: null,
  /** The session whose stored drafts are still being opened, or null. */
  opening: null,
  /** By key. draft.js describes them. */
  drafts: new Map(),
  /** The keys of unsaved drafts that the browser refused to store. */
  unstored: new Set(),
  /** {tab, post, postsShown, upload}. `post` is the key of the post that is open. */
  place: null,
  /** The lists last read from the server, and then also `publishedHome` (its text, or null) as of `readAt`. */
  site: NOTHING_LOADED,
  /** Why the last reading failed, or "". */
  trouble: "",
};

const listeners = [];
const movedTo = new Map(); // The id that each new post got when it was first saved.
const formerEtags = new Set(); // Of the versions that this tab has moved on from.
const otherTabs = new BroadcastChannel("musespace-studio/3/drafts");
let stored = null; // The owner's StoredDrafts.

export const subscribe = (listener) => listeners.push(listener);

export function change(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

export function moveTo(changes) {
  const place = { ...state.place, ...changes };
  sessionStorage.setItem(PLACE + state.owner.actorId, JSON.stringify(place));
  change({ place });
}

/** Undefined until it has been read from the server, and while there is no key. */
export function draftAt(key) {
  if (state.session && key) return state.drafts.get(key) ?? (isNew(key) ? newPost(undefined, key) : undefined);
}

export const unsavedDrafts = () => (state.session ? [...state.drafts.values()].filter(isUnsaved) : []);

/** Whether closing this tab now could lose writing. */
export const hasUnstored = () => state.unstored.size > 0 || Boolean(stored?.isWriting);

/**
 * Follows the key. What was asked for under one key is never carried out under the next.
 * `resume` opens the post that was last written in, if this tab has no place yet.
 */
export async function setSession(session, ending, { resume }) {
  if (ending && ending !== "expired") letGo();
  Object.assign(state, { session: null, opening: null, site: NOTHING_LOADED, trouble: "" });
  for (const draft of [...state.drafts.values()]) if (draft.steps.length) putDraft(withdrawn(draft));
  if (!session || session.actorId === state.owner?.actorId) return change({ session });
  const { actorId, handle } = session;
  letGo();
  change({ opening: session });
  const secret = await draftKeyOf(session);
  if (state.opening !== session) return;
  stored = new StoredDrafts({ actorId, handle }, secret);
  const kept = await stored.read();
  if (state.opening !== session) return;
  const drafts = kept.map(({ draft, keyId }) => (keyId === session.keyId ? draft : withdrawn(draft)));
  const latest = resume ? drafts.toSorted((one, other) => other.editedAt - one.editedAt) : [];
  const place = JSON.parse(sessionStorage.getItem(PLACE + actorId)) ?? {
    tab: latest[0] && latest[0].key !== HOME ? "journal-tab" : "home-tab",
    post: latest.find(({ key }) => key !== HOME)?.key ?? newKey(),
    postsShown: 50,
    upload: { alt: "" },
  };
  const byKey = new Map(drafts.map((draft) => [draft.key, draft]));
  Object.assign(state, { session, opening: null, trouble: "", owner: { actorId, handle }, drafts: byKey });
  moveTo(place);
}

/** Asks until the server answers, or the session is over. */
async function draftKeyOf(session) {
  while (state.opening === session) {
    const me = await muse.readMe().catch(() => null);
    if (me) return me.draft_key;
    if (state.opening === session) change({ trouble: "The site is not answering. What you wrote is kept, and this page keeps trying." });
    await pause(RETRY_MS);
  }
}

function letGo() {
  stored?.close();
  Object.assign(state, { owner: null, drafts: new Map(), unstored: new Set(), place: null, site: NOTHING_LOADED });
}

/** Puts `draft` in place of the draft at `key`. The two keys differ when a post is first saved, or deleted. */
export function putDraft(draft, key = draft.key) {
  const displaced = draft.key !== key && state.drafts.get(draft.key);
  if (displaced && isUnsaved(displaced)) putDraft(newPost(displaced.text));
  const message = { actorId: state.owner.actorId, key, draft, before: state.drafts.get(key) };
  store(draft, key);
  otherTabs.postMessage(message);
  receive(message);
}

/** Takes in a draft that has just been read from the server. It holds nothing to store, or for other tabs to copy. */
export const addFreshDraft = (draft, key) => receive({ actorId: state.owner.actorId, key, draft });

/** Only unsaved drafts are stored, so what the server has is not left here. */
async function store(draft, formerKey) {
  if (formerKey !== draft.key) stored.remove(formerKey);
  if (!isUnsaved(draft)) return stored.remove(draft.key);
  const isStored = await stored.write({ keyId: state.session?.keyId, draft });
  if (isStored === undefined || isStored !== state.unstored.has(draft.key)) return;
  const message = { actorId: state.owner.actorId, key: draft.key, isStored };
  otherTabs.postMessage(message);
  noteStored(message);
}

function noteStored({ actorId, key, isStored }) {
  if (actorId === state.owner?.actorId) state.unstored[isStored ? "delete" : "add"](key);
  change();
}

/** Removes the drafts that an expired key has left from this browser, and from every tab. */
export function discardDrafts(actorId) {
  otherTabs.postMessage({ actorId });
  receive({ actorId });
}

function receive({ actorId, key, draft }) {
  if (!draft) discardStored(actorId);
  if (actorId !== state.owner?.actorId) return change();
  if (!draft) {
    letGo();
    return change({ session: null });
  }
  if (state.drafts.has(key)) formerEtags.add(state.drafts.get(key).etag);
  if (isNew(key) && draft.etag) movedTo.set(key, draft.key);
  state.drafts.delete(key);
  state.drafts.set(draft.key, draft);
  if (key !== draft.key || !isUnsaved(draft)) state.unstored.delete(key);
  if (state.place.post === key && key !== draft.key) moveTo({ post: draft.key });
  else change();
}

/** Two tabs' messages can cross, so one that started from a version that this tab knows brings only what it changed. */
function receiveFromOtherTab(message) {
  const { actorId, before, draft: after } = message;
  const key = movedTo.get(message.key) ?? message.key;
  const mine = actorId === state.owner?.actorId && state.drafts.get(key);
  const isKnown = mine && before && (before.etag === mine.etag || formerEtags.has(before.etag));
  const taken = isKnown && after.origin === before.origin ? { actorId, key, draft: rebased(mine, before, after) } : message;
  // A write of this tab's that is under way would otherwise have the last word.
  if (after && actorId === state.owner?.actorId && (stored.isWriting || !same(taken.draft, after))) store(taken.draft, taken.key);
  receive(taken);
}

otherTabs.onmessage = ({ data }) => ("isStored" in data ? noteStored(data) : receiveFromOtherTab(data));
