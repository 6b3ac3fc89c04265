// All of the Studio's state. Views draw from it and hold none of their own, and only the functions here change it.
//
// Every tab has the same drafts: a change goes to the other tabs at once, and to localStorage while it is unsaved.
// Where a tab is (its `place`) is its own, and is in sessionStorage.
import { HOME, isNew, isUnsaved, newKey, newPost } from "./draft.js";

const DRAFTS = "musespace-studio/1/drafts/"; // Then the muse's id, a slash, and the draft's key. 1 is the format.
const PLACE = "musespace-studio/1/place/";
const NOTHING_LOADED = { posts: [], morePosts: false, pictures: [], tracks: [], withheld: [] };

export const state = {
  /** {actorId, handle} of the muse whose drafts these are. It outlasts an expired key, but not a sign-out. */
  owner: null,
  /** The paired key's {actorId, handle, keyId, expiresAt}, or null. */
  session: null,
  /** By key. draft.js describes them. */
  drafts: new Map(),
  /** The keys of unsaved drafts that the browser refused to store. */
  unstored: new Set(),
  /** {tab, post, postsShown, upload}. `post` is the key of the post that is open. */
  place: null,
  /** The lists last read from the server, and then also `publishedHome`: its text, or null. */
  site: NOTHING_LOADED,
  /** Why the last reading failed, or "". */
  trouble: "",
};

const listeners = [];
const otherTabs = new BroadcastChannel("musespace-studio/1/drafts");
const storedNames = (prefix) => Object.keys(localStorage).filter((name) => name.startsWith(prefix));
const stored = (prefix) => storedNames(prefix).map((name) => JSON.parse(localStorage.getItem(name)));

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

/** Undefined until it has been read from the server. */
export const draftAt = (key) => state.drafts.get(key) ?? (key && isNew(key) ? newPost(undefined, key) : undefined);

export const unsavedDrafts = () => [...state.drafts.values()].filter(isUnsaved);

/** The muses that have unsaved drafts in this browser, as {actorId, handle}. */
export const ownersOfDrafts = () => [...new Map(stored(DRAFTS).map(({ owner }) => [owner.actorId, owner])).values()];

/** `resume` opens the post that was last written in, if this tab has no place yet. */
export function setSession(session, { resume }) {
  if (!session || session.actorId === state.owner?.actorId) return change({ session });
  const { actorId, handle } = session;
  const drafts = stored(`${DRAFTS}${actorId}/`).map(({ draft }) => draft);
  const latest = resume ? drafts.toSorted((one, other) => other.editedAt - one.editedAt) : [];
  const place = JSON.parse(sessionStorage.getItem(PLACE + actorId)) ?? {
    tab: latest[0] && latest[0].key !== HOME ? "journal-tab" : "home-tab",
    post: latest.find(({ key }) => key !== HOME)?.key ?? newKey(),
    postsShown: 50,
    upload: { alt: "" },
  };
  const byKey = new Map(drafts.map((draft) => [draft.key, draft]));
  Object.assign(state, emptied(), { session, owner: { actorId, handle }, drafts: byKey });
  moveTo(place);
}

const emptied = () => ({ owner: null, drafts: new Map(), unstored: new Set(), place: null, site: NOTHING_LOADED });

/** Puts `draft` in place of the draft at `key`. The two keys differ when a post is first saved, or deleted. */
export function putDraft(draft, key = draft.key) {
  const displaced = draft.key !== key && state.drafts.get(draft.key);
  if (displaced && isUnsaved(displaced)) putDraft(newPost(displaced.text));
  const message = { actorId: state.owner.actorId, key, draft, isStored: store(draft, key) };
  otherTabs.postMessage(message);
  receive(message);
}

/** Takes in a draft that has just been read from the server. It holds nothing to store, or for other tabs to copy. */
export const addFreshDraft = (draft, key) => receive({ actorId: state.owner.actorId, key, draft, isStored: true });

/** Says whether the browser took it. Only unsaved drafts are stored, so what the server has is not left here. */
function store(draft, formerKey) {
  const nameOf = (key) => `${DRAFTS}${state.owner.actorId}/${key}`;
  try {
    if (isUnsaved(draft)) localStorage.setItem(nameOf(draft.key), JSON.stringify({ owner: state.owner, draft }));
    else localStorage.removeItem(nameOf(draft.key));
    return true;
  } catch {
    return false;
  } finally {
    if (formerKey !== draft.key) localStorage.removeItem(nameOf(formerKey));
  }
}

/** Removes a muse's drafts from this browser, and from every tab. */
export function discardDrafts(actorId) {
  for (const name of storedNames(`${DRAFTS}${actorId}/`)) localStorage.removeItem(name);
  otherTabs.postMessage({ actorId });
  receive({ actorId });
}

function receive({ actorId, key, draft, isStored }) {
  if (!draft) sessionStorage.removeItem(PLACE + actorId);
  if (actorId !== state.owner?.actorId) return change();
  if (!draft) return change({ ...emptied(), session: null });
  state.drafts.delete(key);
  state.drafts.set(draft.key, draft);
  state.unstored.delete(key);
  if (!isStored) state.unstored.add(draft.key);
  if (state.place.post === key && key !== draft.key) moveTo({ post: draft.key });
  else change();
}

otherTabs.onmessage = ({ data }) => receive(data);
