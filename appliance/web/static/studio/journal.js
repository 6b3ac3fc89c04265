// The journal's editor, and the list of posts.
import { directionOf } from "../owner/direction.js";
import { whenChanged } from "../owner/forms.js";
import { muse } from "../owner/session.js";
import { $, element, part } from "../site/elements.js";
import { HOME, asked, isNew, isUnsaved, newKey, newPost, noted, reverted } from "./draft.js";
import { mountEditor } from "./editor.js";
import { mountPreview } from "./preview.js";
import { draftAt, moveTo, putDraft, state, subscribe, unsavedDrafts } from "./state.js";

const desk = $("#journal-tab");
const openDraft = () => draftAt(state.place?.post);
const unsavedPosts = () => unsavedDrafts().filter(({ key }) => key !== HOME);

function describe({ key, published, gone }) {
  const atRest = isNew(key) ? "A new post." : published ? "This is what visitors see." : "This is a private draft.";
  return { id: key, published: published && !gone, atRest };
}

function remove(draft) {
  const isOnServer = !draft.gone && (!isNew(draft.key) || draft.steps.length > 0 || draft.unsure);
  if (!confirm(isOnServer ? "Delete this post for good?" : "Discard this text?")) return;
  putDraft(isOnServer ? asked(draft, "delete") : noted(newPost(), "Discarded."), draft.key);
}

/** The person's text becomes a post of its own, and the muse's stays as it is. */
function saveAsNew(draft) {
  putDraft(asked(newPost(draft.text), "save"), draft.key);
  if (!draft.gone) putDraft(reverted(draft));
}

/** A save goes on while another post is open, so the list tells how it stands. */
function markOf({ steps, note, gone, conflicts }) {
  if (steps.length) return "saving…";
  return gone || conflicts.length || note?.tone === "bad" ? "could not be saved" : "unsaved";
}

/** Unsaved posts that the server's list lacks come first, so that each can always be found. */
function rows() {
  const unsaved = new Map(unsavedPosts().map(({ key, text }) => [key, text]));
  const { posts } = state.site;
  const unlisted = [...unsaved.keys()].filter((key) => !posts.some(({ id }) => id === key));
  return [...unlisted.map((id) => ({ id })), ...posts].map(({ id, title, status, withheld }) => ({
    key: id,
    title: (unsaved.get(id)?.title.slice(0, 200) ?? title).trim() || "Untitled",
    status: withheld ? "withheld" : status,
    mark: unsaved.has(id) && markOf(draftAt(id)),
    isOpen: id === state.place?.post,
  }));
}

function row({ key, title, status, mark, isOpen }) {
  const open = element("button", { onclick: () => moveTo({ post: key }), ariaCurrent: String(isOpen), dir: directionOf(title) }, title);
  return part("li", "", open, mark && part("span", "mark", mark), status && part("span", "meta", status));
}

function showRows(shown) {
  const hadFocus = $("#posts").contains(document.activeElement);
  $("#posts").replaceChildren(...shown.map(row));
  if (hadFocus) $("#posts [aria-current=true]")?.focus();
}

function render() {
  const draft = openDraft();
  $("#no-posts").hidden = $("#posts").children.length > 0;
  $("#older-posts").hidden = !state.site.morePosts;
  desk.querySelector("[data-action=delete]").hidden = !draft || (isNew(draft.key) && !isUnsaved(draft));
  Object.assign($("#view-post"), { hidden: !draft?.published || draft.gone, href: `/journals/${draft?.key ?? ""}` });
}

export function mountJournal() {
  const actions = { delete: remove, saveAsNew };
  mountEditor(desk, { draft: openDraft, drafts: unsavedPosts, shown: ({ text }) => text, describe, actions });
  mountPreview(desk, {
    select: () => (openDraft()?.text.body ? { key: state.place.post, text: openDraft().text.body } : undefined),
    ask: (body) => muse.previewJournal({ title: "Preview", body }),
    draw: (answer) => ($("#journal-preview").innerHTML = answer?.html ?? ""), // The server's Markdown holds no raw HTML.
  });
  subscribe(whenChanged(rows, showRows));
  subscribe(render);
  $("#older-posts").onclick = () => moveTo({ postsShown: state.place.postsShown + 100 });
  $("#new-post").onclick = () => {
    moveTo({ post: newKey() });
    $("#journal-form").elements.title.focus();
  };
}
