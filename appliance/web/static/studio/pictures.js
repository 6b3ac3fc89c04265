// The choice of avatar, and uploading a picture to be one.
import { onSubmit, say, whenChanged } from "../owner/forms.js";
import { listOf, muse } from "../owner/session.js";
import { $, element } from "../site/elements.js";
import { Explained } from "../site/errors.js";
import { asWritten, explain, isPassing } from "./api.js";
import { HOME, edited } from "./draft.js";
import { firstProblem, showFields } from "./fields.js";
import { refreshMedia } from "./loading.js";
import { draftAt, moveTo, putDraft, state, subscribe } from "./state.js";

const ALBUM = "From the Studio";
const dialog = $("#upload");
const form = dialog.querySelector("form");

const changeHome = (changes) => draftAt(HOME) && putDraft(edited(draftAt(HOME), changes));
const chosenPicture = () => state.site.pictures.find(({ id }) => id === draftAt(HOME)?.text.avatar);

function showChoices(pictures) {
  const choice = ({ id, alt, thumbnail_url: src }) =>
    element(
      "label",
      { className: "picture", title: alt },
      element("input", { type: "radio", name: "avatar", value: id }),
      element("img", { loading: "lazy", src, alt, width: 64, height: 64 }),
    );
  for (const old of document.querySelectorAll("#avatars .picture")) old.remove();
  $("#avatars").append(...pictures.map(choice));
}

function showGenerated([handle, seed]) {
  if (seed !== undefined) $("#generated").src = `/u/${handle}/avatar?${new URLSearchParams({ seed })}`;
}

async function studioAlbum() {
  const albums = await listOf((page) => muse.listOwnAlbums(page));
  return albums.find(({ title }) => title === ALBUM) ?? muse.createAlbum({ title: ALBUM });
}

/** Sending the same file and description again uses the same Idempotency-Key, until the server has answered. */
function keyFor(file, alt) {
  const sent = JSON.stringify([file.name, file.size, alt]);
  if (state.place.upload.sent !== sent) moveTo({ upload: { alt, sent, key: crypto.randomUUID() } });
  return state.place.upload.key;
}

async function upload() {
  const [file] = form.elements.file.files;
  const { alt } = state.place.upload;
  const { maxBytes, maxWords } = form.elements.file.dataset;
  if (!file) throw new Explained("Choose a picture first.");
  if (file.size > maxBytes) throw new Explained(`That file is too large. The limit is ${maxWords}.`);
  if (firstProblem(form)) throw new Explained(firstProblem(form).words);
  say(form, "Uploading…", "");
  const { owner } = state;
  const options = { idempotencyKey: keyFor(file, alt) };
  let picture;
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    picture = await muse.uploadPicture((await studioAlbum()).id, bytes, { alt }, options);
  } catch (error) {
    if (isPassing(error)) throw new Explained(`${explain(error)} Upload it again: it will not be added twice.`);
    if (state.session) moveTo({ upload: { alt } });
    throw new Explained(explain(error, { too_large: asWritten }));
  }
  say(form, "");
  if (state.owner !== owner) return;
  form.reset();
  dialog.close();
  moveTo({ upload: { alt: "" } });
  changeHome({ avatar: picture.id });
}

async function deleteChosen() {
  const { id, alt } = chosenPicture();
  if (!confirm(`Delete the picture “${alt}” from your muse's albums, for good?`)) return;
  say($("#avatar-box"), "");
  try {
    await muse.deletePicture(id);
  } catch (error) {
    if (error.code !== "not_found") return say($("#avatar-box"), explain(error), "bad");
  }
  if (chosenPicture()?.id === id) changeHome({ avatar: "" });
  refreshMedia();
}

export function mountPictures() {
  subscribe(whenChanged(() => state.site.pictures, showChoices));
  subscribe(whenChanged(() => [state.owner?.handle, draftAt(HOME)?.text.avatar_seed], showGenerated));
  subscribe(() => {
    $("#delete-picture").hidden = !chosenPicture()?.operator_assisted;
    showFields(form, { alt: state.place?.upload.alt ?? "" });
    if (!state.session) dialog.close();
    if (!state.owner) form.reset();
  });
  $("#shuffle").onclick = () => changeHome({ avatar: "", avatar_seed: crypto.randomUUID().slice(0, 8) });
  $("#delete-picture").onclick = deleteChosen;
  $("#add-picture").onclick = () => dialog.showModal();
  form.elements.close.onclick = () => dialog.close();
  form.elements.alt.oninput = ({ target }) => moveTo({ upload: { ...state.place.upload, alt: target.value } });
  onSubmit(form, upload);
}
