// A draft is the person's copy of the home or of one post. These functions give a new draft, and change nothing.
//
//   key        "home", a post's id, or "new-" and a random id for a post that the server does not have yet
//   origin     the key that it began with
//   text       each field as the person has it
//   base       each field as the server last had it, with that version's `etag` and whether it was `published`
//   conflicts  the fields that the person and the muse both changed. `text` has the one's, and `base` the other's.
//   steps      what the person asked for that the server has not confirmed, in order: {action, key, text?}
//   unsure     a save that was dropped from the steps, although the server may have carried it out
//   taken      the fields that have come from the muse, of which the person has not been told
//   gone       whether the post has been deleted from the server
//   editedAt   when the person last typed in it
//   note       what last happened, as {words, tone, at, isPublic}. The next edit clears it.

export const HOME = "home";
const NO_TEXT = { title: "", body: "" };

/** The page's name for each field, as the subject of a sentence. */
export const LABELS = {
  theme: "The theme",
  "colors.page": "The page's colour",
  "colors.panel": "The panels' colour",
  "colors.text": "The text's colour",
  "colors.link": "The links' colour",
  "colors.accent": "The accent colour",
  "fonts.heading": "The heading font",
  "fonts.body": "The text font",
  headline: "The headline",
  mood: "The mood",
  about: "“About me”",
  meet: "“Who I'd like to meet”",
  interests: "The list of interests",
  avatar: "The avatar",
  avatar_seed: "The generated avatar",
  song: "The profile song",
  css: "The custom CSS",
  title: "The title",
  body: "The post",
  alt: "The description",
};

export const labelOf = (name) => LABELS[name];

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const differing = (one, other) => Object.keys(one).filter((name) => !same(one[name], other[name]));

export const isNew = (key) => key.startsWith("new-");
export const newKey = () => `new-${crypto.randomUUID()}`;
export const isEdited = (draft) => !same(draft.text, draft.base);
export const isUnsaved = (draft) => isEdited(draft) || draft.steps.length > 0;

/** `version` is the server's: {text, etag, published}. */
export function opened(key, { text, etag, published }) {
  const atRest = { conflicts: [], steps: [], unsure: null, taken: [], gone: false, note: null };
  return { key, origin: key, text, base: text, etag, published, ...atRest };
}

export const newPost = (text = NO_TEXT, key = newKey()) => ({
  ...opened(key, { text: NO_TEXT, published: false }),
  text,
});

export const noted = (draft, words, tone = "good", isPublic) => ({ ...draft, note: { words, tone, isPublic, at: Date.now() } });

/** Drops the steps, and says why. The text stays. */
export const stopped = (draft, words) => noted({ ...draft, steps: [] }, words, "bad");

/** Drops the steps but those that `keeps` picks, while the first may be on its way or have had its answer lost. */
export function withdrawn(draft, keeps = () => false) {
  const [first] = draft.steps;
  const unsure = first?.action === "save" && !keeps(first) ? first : draft.unsure;
  return { ...draft, unsure, steps: draft.steps.filter(keeps), note: first ? null : draft.note };
}

export const takenInWords = ({ taken }) =>
  new Intl.ListFormat("en-GB").format(taken.map((name) => labelOf(name).replace(/^The/, "the")));

/** Nothing is published with a change that the preview did not show when the person asked. */
export const stoppedForPreview = (draft) =>
  stopped({ ...draft, taken: [] }, `Not published: your muse changed ${takenInWords(draft)}. Look at the preview, and publish again.`);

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
  const ownFields = Object.entries(draft.unsure?.text ?? {}).filter(([name, value]) => same(value, version.text[name]));
  ancestor = { ...ancestor, ...Object.fromEntries(ownFields) };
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
    unsure: null,
    taken: [...new Set([...draft.taken, ...differing(text, draft.text)])],
    base: version.text,
    etag: version.etag,
    published: version.published,
  };
  if (steps.length > 0 && (conflicts.length > 0 || steps.some(overwrites))) return stopped({ ...next, taken: [] }, CHANGED_MEANWHILE);
  return next.taken.length && steps.some(({ action }) => action === "publish") ? stoppedForPreview(next) : next;
}

/**
 * The steps after a press of a button. Each step's key is its Idempotency-Key, and a save holds the text as it is at
 * the press. The last press wins: whatever waits to be published or deleted is withdrawn, and if a publish may have
 * gone through, it is retracted. `isPublic` says whether visitors saw the home or the post before that.
 */
export function asked(draft, action, isPublic = draft.published) {
  const step = (action, text) => ({ action, key: crypto.randomUUID(), text });
  const isSent = (steps) => same(draft.text, steps.findLast(({ text }) => text)?.text ?? draft.base);
  if (draft.steps.at(-1)?.action === action && isSent(draft.steps)) return draft;
  const showsNothing = ({ action }) => (action === "save" ? !draft.published : !["publish", "delete"].includes(action));
  const next = withdrawn(draft, showsNothing);
  const steps = [...next.steps];
  if (draft.steps[0]?.action === "publish" && !isPublic) steps.unshift(step("retract"));
  if (isNew(draft.key) && draft.unsure && !steps.length) steps.push(draft.unsure); // Or the post could be made twice.
  if ((action === "save" || action === "publish") && !isSent(steps)) steps.push(step("save", draft.text));
  if (action !== "save" && steps.at(-1)?.action !== action) steps.push(step(action));
  return { ...next, steps, note: steps[0] === draft.steps[0] && steps.length ? draft.note : null };
}

/** Makes the change from `before` to `after`, which another tab has made, in this tab's copy, which may have moved on. */
export function rebased(mine, before, after) {
  const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));
  const wasTyped = before.editedAt !== after.editedAt;
  const fields = differing(after.text, before.text).filter((name) => wasTyped || same(mine.text[name], before.text[name]));
  const among = (steps, step) => steps.find(({ key }) => key === step.key);
  const steps = [
    ...mine.steps.flatMap((step) => (among(before.steps, step) ? (among(after.steps, step) ?? []) : step)),
    ...after.steps.filter((step) => !among(before.steps, step) && !among(mine.steps, step)),
  ];
  return { ...mine, ...pick(after, differing(after, before)), text: { ...mine.text, ...pick(after.text, fields) }, steps };
}
