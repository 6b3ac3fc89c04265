// A draft is the person's copy of the home or of one post. These functions give a new draft, and change nothing.
//
//   key        "home", a post's id, or "new-" and a random id for a post that the server does not have yet
//   text       each field as the person has it
//   base       each field as the server last had it, with that version's `etag` and whether it was `published`
//   conflicts  the fields that the person and the muse both changed. `text` has the one's, and `base` the other's.
//   steps      what the person asked for that the server has not confirmed, in order: {action, key, text?}
//   taken      the fields that came from the muse while the steps were being sent
//   gone       whether the post has been deleted from the server
//   editedAt   when the person last typed in it
//   note       what last happened, as {words, tone}. The next edit clears it.

export const HOME = "home";
const NO_TEXT = { title: "", body: "" };

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const differing = (one, other) => Object.keys(one).filter((name) => !same(one[name], other[name]));

export const isNew = (key) => key.startsWith("new-");
export const newKey = () => `new-${crypto.randomUUID()}`;
export const isEdited = (draft) => !same(draft.text, draft.base);
export const isUnsaved = (draft) => isEdited(draft) || draft.steps.length > 0;

/** `version` is the server's: {text, etag, published}. */
export function opened(key, { text, etag, published }) {
  return { key, text, base: text, etag, published, conflicts: [], steps: [], taken: [], gone: false, note: null };
}

export const newPost = (text = NO_TEXT, key = newKey()) => ({
  ...opened(key, { text: NO_TEXT, published: false }),
  text,
});

export const noted = (draft, words, tone = "good") => ({ ...draft, note: { words, tone } });

/** Drops the steps, and says why. The text stays. */
export const stopped = (draft, words) => noted({ ...draft, steps: [] }, words, "bad");

export const CHANGED_MEANWHILE = "Your muse changed this meanwhile. Look it over, and try again.";

export function edited(draft, changes) {
  const text = { ...draft.text, ...changes };
  const conflicts = draft.conflicts.filter((name) => !same(text[name], draft.base[name]));
  return { ...draft, text, conflicts, editedAt: Date.now(), note: draft.steps.length ? draft.note : null };
}

export const resolved = (draft, name, value) =>
  edited({ ...draft, conflicts: draft.conflicts.filter((other) => other !== name) }, { [name]: value });

export const reverted = (draft) => edited(draft, draft.base);

/**
 * Takes in the server's `version`, field by field. `ancestor` is the text that both sides started from. A field that
 * only the muse changed becomes the muse's, and one that both changed becomes a conflict, which drops the steps.
 */
export function merged(draft, version, ancestor = draft.base) {
  const changedByMuse = differing(version.text, ancestor);
  const isUntouched = (text, name) => same(text[name], ancestor[name]);
  const merge = (text) => {
    const taken = changedByMuse.filter((name) => isUntouched(text, name));
    return { ...text, ...Object.fromEntries(taken.map((name) => [name, version.text[name]])) };
  };
  const text = merge(draft.text);
  const conflicts = differing(text, version.text).filter(
    (name) => changedByMuse.includes(name) || draft.conflicts.includes(name),
  );
  const steps = draft.steps.map((step) => (step.text ? { ...step, text: merge(step.text) } : step));
  const overwrites = (step) => step.text && changedByMuse.some((name) => !same(step.text[name], version.text[name]));
  const next = {
    ...draft,
    text,
    conflicts,
    steps,
    base: version.text,
    etag: version.etag,
    published: version.published,
  };
  const isStopped = steps.length > 0 && (conflicts.length > 0 || steps.some(overwrites));
  return isStopped ? stopped(next, CHANGED_MEANWHILE) : next;
}

/**
 * Adds the steps for a press of a button. Each step's key is its Idempotency-Key, and a save holds the text as it is
 * at the press. What is already on its way is not asked for twice.
 */
export function asked(draft, action) {
  const steps = [...draft.steps];
  const lastSent = steps.findLast((step) => step.text)?.text ?? draft.base;
  if ((action === "save" || action === "publish") && !same(draft.text, lastSent)) {
    steps.push({ action: "save", key: crypto.randomUUID(), text: draft.text });
  }
  if (action !== "save" && steps.at(-1)?.action !== action) steps.push({ action, key: crypto.randomUUID() });
  return draft.steps.length ? { ...draft, steps } : { ...draft, steps, taken: [], note: null };
}
