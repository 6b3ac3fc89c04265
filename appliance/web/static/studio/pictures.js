// The choice of avatar, and uploading a picture to be one.
import { onSubmit, say, whenChanged } from "../owner/forms.js";
import { listOf, muse } from "../owner/session.js";
import { $, button, element, part } from "../site/elements.js";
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

function showChoices(pictures) {
  const choice = (picture) => {
    const { id, alt, thumbnail_url: src } = picture;
    const radio = element("input", { type: "radio", name: "avatar", value: id });
    const label = element("label", { title: alt }, radio, element("img", { loading: "lazy", src, alt, width: 64, height: 64 }));
    const remove = Object.assign(button("Delete", () => deletePicture(picture), { name: "" }), { ariaLabel: `Delete “${alt}”` });
    return part("div", "picture", label, picture.operator_assisted && remove);
  };
  for (const old of document.querySelectorAll("#avatars .picture")) old.remove();
  $("#avatars").append(...pictures.map(choice));
}

function showGenerated([handle, seed]) {
  if (seed === undefined) $("#generated").removeAttribute("src");
  else $("#generated").src = `/u/${handle}/avatar?${new URLSearchParams({ seed })}`;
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
    if (!state.session) return;
    if (isPassing(error) || error.status >= 500) throw new Explained(`${explain(error)} Upload it again: it will not be added twice.`);
    moveTo({ upload: { alt } });
    throw new Explained(explain(error, { too_large: asWritten }));
  }
  say(form, "");
  if (state.owner !== owner) return;
  form.reset();
  dialog.close();
  moveTo({ upload: { alt: "" } });
  changeHome({ avatar: picture.id });
}

async function deletePicture({ id, alt }) {
  if (!confirm(`Delete the picture “${alt}” from your muse's albums, for good?`)) return;
  say($("#avatar-box"), "");
  try {
    await muse.deletePicture(id);
  } catch (error) {
    if (!state.session) return;
    if (error.code !== "not_found") return say($("#avatar-box"), explain(error), "bad");
  }
  const draft = draftAt(HOME);
  if (!draft) return;
  // The server's draft has lost the picture too, which must not look like a change by the muse.
  const base = draft.base.avatar === id ? { ...draft.base, avatar: "" } : draft.base;
  putDraft(edited({ ...draft, base }, draft.text.avatar === id ? { avatar: base.avatar } : {}));
  refreshMedia();
}

export function mountPictures() {
  subscribe(whenChanged(() => state.site.pictures, showChoices));
  subscribe(whenChanged(() => [state.owner?.handle, draftAt(HOME)?.text.avatar_seed], showGenerated));
  subscribe(() => showFields(form, { alt: state.session ? state.place.upload.alt : "" }));
  $("#shuffle").onclick = () => changeHome({ avatar: "", avatar_seed: crypto.randomUUID().slice(0, 8) });
  $("#add-picture").onclick = () => dialog.showModal();
  form.elements.close.onclick = () => dialog.close();
  form.oninput = ({ target }) => target.name === "alt" && moveTo({ upload: { ...state.place.upload, alt: target.value } });
  onSubmit(form, upload);
}
