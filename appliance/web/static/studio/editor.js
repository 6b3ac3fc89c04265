// What the home's editor and the journal's have in common: fields bound to a draft, and the bar that saves it.
import { paragraphs } from "../owner/direction.js";
import { renewFields, setText, showNotice, whenChanged } from "../owner/forms.js";
import { button, part } from "../site/elements.js";
import { stopSong } from "../site/songs.js";
import { asked, edited, isEdited, isUnsaved, labelOf, noted, resolved, reverted, stoppedForPreview, withdrawn } from "./draft.js";
import { firstProblem, showFields, valueOf } from "./fields.js";
import { putDraft, state, subscribe } from "./state.js";

const DOING = { save: "Saving…", retract: "Saving…", publish: "Publishing…", unpublish: "Unpublishing…", delete: "Deleting…" };

const bad = (words) => ({ words, tone: "bad" });

/** The selector of the notice that the person must answer before the draft can be saved, if there is one. */
function questionOf(draft) {
  if (draft?.gone) return ".gone";
  if (draft?.conflicts.length) return ".conflicts";
}

/** The line in the save bar, as {words, tone}. `atRest` is what to say when nothing is unsaved or under way. */
function statusOf(draft, { atRest, published, readAt }) {
  if (!draft) return { words: "Loading…" };
  if (draft.gone) return bad("Not saved: this post has been deleted.");
  if (draft.conflicts.length) return bad("Not saved: your muse changed the same thing. Choose what to keep.");
  if (draft.steps.length) {
    const doing = DOING[draft.steps.at(-1).action];
    return { words: draft.note ? `${doing} ${draft.note.words}` : doing, tone: "waiting" };
  }
  if (draft.note?.tone === "bad") return draft.note;
  if (state.unstored.has(draft.key)) return bad("Unsaved changes, which this browser has no room to keep. Save them.");
  if (isEdited(draft)) return { words: "Unsaved changes, kept in this browser.", tone: "unsaved" };
  const { isPublic, at } = draft.note ?? {};
  const isOutdated = isPublic === !published && at < readAt; // The muse has published or unpublished it since.
  return draft.note && !isOutdated ? draft.note : { words: atRest };
}

/**
 * `desk` is the tab's element, and `editor` says what is particular to it:
 *   draft()          the draft that is being edited, or undefined while it loads
 *   drafts()         all of its drafts
 *   shown(draft)     the value for each control
 *   describe(draft)  {id, published, readAt, atRest}: its id on the server, whether it is public and when that was
 *                    read, and its status at rest
 *   actions          its own buttons, by `data-action`. Each takes the draft.
 */
export function mountEditor(desk, editor) {
  const form = desk.querySelector("form.editor");
  const bar = desk.querySelector(".savebar");
  const buttonFor = (action) => desk.querySelector(`[data-action=${action}]`);

  /** Asks for a save or a publish, or else shows the person what is in the way. */
  function submit(draft, action) {
    if (questionOf(draft)) return lookAt(desk.querySelector(questionOf(draft)));
    if (action === "publish" && draft.taken.length) return putDraft(stoppedForPreview(withdrawn(draft)));
    const problem = firstProblem(form);
    if (!problem) return putDraft(asked(draft, action, editor.describe(draft).published ?? true));
    putDraft(noted(draft, problem.words, "bad"));
    lookAt(problem.control);
  }

  function lookAt(part) {
    showPreview(false);
    part.focus();
  }

  /** A question never takes the focus from a person who is typing. */
  function raise(question) {
    if (question && !form.contains(document.activeElement)) lookAt(desk.querySelector(question));
  }

  /** On a narrow screen, the preview and the form take turns. */
  function showPreview(isShown) {
    if (!isShown) stopSong();
    desk.classList.toggle("previewing", isShown);
    setText(buttonFor("preview"), isShown ? "Edit" : "Preview");
  }

  /** A browser lets a focused field stay partly behind the bar. Nothing moves while the pointer is down on it. */
  function revealFocused() {
    if (!form.matches(":active")) form.querySelector(":focus")?.scrollIntoView({ block: "nearest" });
  }

  const actions = {
    save: (draft) => submit(draft, "save"),
    publish: (draft) => submit(draft, "publish"),
    unpublish: (draft) => putDraft(asked(draft, "unpublish", true)),
    revert: (draft) => confirm("Discard your unsaved changes?") && putDraft(reverted(draft)),
    ...editor.actions,
  };

  function render() {
    const draft = editor.draft();
    const described = draft ? editor.describe(draft) : {};
    const { id, published } = described;
    const { words, tone = "" } = statusOf(draft, described);
    const isLocked = !draft || draft.steps.some(({ action }) => action === "delete");
    for (const box of form.querySelectorAll("fieldset")) box.disabled = isLocked;
    if (!draft) form.reset();
    showFields(form, draft ? editor.shown(draft) : {});
    setText(bar.querySelector(".state"), words);
    bar.dataset.tone = tone;
    buttonFor("save").hidden = Boolean(draft?.published);
    setText(buttonFor("publish"), draft?.published ? "Publish changes" : "Publish");
    buttonFor("unpublish").hidden = !published;
    buttonFor("revert").hidden = !draft?.etag || draft.gone || !isEdited(draft) || draft.steps.length > 0;
    desk.querySelector(".gone")?.toggleAttribute("hidden", !draft?.gone);
    showNotice(desk.querySelector(".withheld"), state.site.withheld.find((text) => text.id === id)?.reason);
    document.querySelector(`[aria-controls=${desk.id}]`).classList.toggle("unsaved", editor.drafts().some(isUnsaved));
  }

  form.onsubmit = (event) => event.preventDefault();
  // Only the field that was touched is read, so the rest stay exactly as the muse wrote them.
  form.oninput = ({ target }) => {
    const draft = editor.draft();
    if (draft && target.name in draft.text) putDraft(edited(draft, { [target.name]: valueOf(target) }));
  };
  form.addEventListener("focusin", revealFocused);
  form.addEventListener("click", revealFocused);
  buttonFor("preview").onclick = () => showPreview(!desk.classList.contains("previewing"));
  desk.onclick = ({ target }) => editor.draft() && actions[target.dataset.action]?.(editor.draft());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || !desk.checkVisibility()) return;
    event.preventDefault();
    if (!buttonFor("save").hidden) buttonFor("save").click();
  });
  new ResizeObserver(() => {
    if (!bar.offsetHeight) return;
    document.documentElement.style.setProperty("--savebar-height", `${bar.offsetHeight}px`);
    revealFocused();
  }).observe(bar);

  subscribe(whenChanged(() => editor.draft()?.origin ?? editor.draft()?.key, () => renewFields(form)));
  subscribe(render);
  mountConflicts(desk.querySelector(".conflicts"), form, editor.draft);
  subscribe(whenChanged(() => questionOf(editor.draft()), raise));
}

// Shows both texts of each field that the person and the muse both changed, until the person chooses.

function inWords(name, value) {
  if (name === "avatar")
    return value ? (state.site.pictures.find(({ id }) => id === value)?.alt ?? "A picture") : "Generated";
  if (name === "song") return value ? (state.site.tracks.find(({ id }) => id === value)?.title ?? "A song") : "None";
  return [value].flat().join("\n") || "(nothing)";
}

function joined(theirs, mine, control) {
  if (Array.isArray(mine)) return [...new Set([...theirs, ...mine])];
  return [theirs, mine].filter(Boolean).join(control.matches("textarea") ? "\n\n" : " / ");
}

function mountConflicts(box, form, currentDraft) {
  function row({ name, theirs, mine }) {
    const control = form.elements[name];
    const choice = (words, value) => button(words, () => putDraft(resolved(currentDraft(), name, value)), { name: "" });
    const side = (whose, value) =>
      part("div", "", part("b", "", whose), Object.assign(paragraphs("p", "text", inWords(name, value)), { tabIndex: 0 }));
    const choices = [choice("Use my muse's", theirs), choice("Replace it with mine", mine)];
    if (control?.dataset?.limit) choices.unshift(choice("Keep both", joined(theirs, mine, control)));
    const sides = part("div", "sides", side("Your muse's", theirs), side("Yours", mine));
    return part("li", "", part("h3", "", labelOf(name)), sides, part("div", "actions", ...choices));
  }

  function conflicts() {
    const draft = currentDraft();
    if (!draft || draft.gone) return [];
    return draft.conflicts.map((name) => ({ name, theirs: draft.base[name], mine: draft.text[name] }));
  }

  subscribe(
    whenChanged(conflicts, (shown) => {
      box.hidden = !shown.length;
      box.querySelector("ul").replaceChildren(...shown.map(row));
    }),
  );
}
