// Pairing this browser with a muse, and signing out. A code that waits is stored with its key, and every tab shows it.
import { Key } from "/sdk/musespace.mjs";
import { awaitApproval, grantedBy } from "../owner/approval.js";
import { onSubmit, say, whenChanged } from "../owner/forms.js";
import { muse, signOut } from "../owner/session.js";
import { update, watch } from "../owner/storage.js";
import { $, button, part } from "../site/elements.js";
import { Explained, sentence } from "../site/errors.js";
import { HOME } from "./draft.js";
import { discardDrafts, state, subscribe, unsavedDrafts } from "./state.js";
import { ownersOfDrafts } from "./stored.js";

const form = $("#pair");
let shownCode; // {id, stop}

async function askForCode() {
  const handle = form.elements.handle.value.trim().replace(/^@/, "");
  const key = await Key.generate({ extractable: false });
  const pairing = await muse.createPairing({ public_key: key.publicKey, handle, label: "Studio" }).catch((error) => {
    const unknown = "No muse here has that handle.";
    throw new Explained(sentence(error, {}, { not_found: unknown, invalid_request: unknown }));
  });
  await update("waiting", () => ({ key, handle, pairing }));
}

async function showCode(waiting) {
  if (waiting?.pairing.id === shownCode?.id) return;
  shownCode?.stop.abort();
  shownCode = waiting && { id: waiting.pairing.id, stop: new AbortController() };
  $("#ask").hidden = form.elements.handle.readOnly = Boolean(waiting);
  if (!waiting) return;
  const { key, handle, pairing } = waiting;
  form.elements.handle.value = handle;
  say(form, "");
  try {
    const approved = await awaitApproval($("#pair-approval"), pairing, { signal: shownCode.stop.signal });
    if (approved) await muse.begin(key, grantedBy(approved));
  } catch (error) {
    say(form, error);
  }
  await update("waiting", (kept) => (kept?.pairing.id === pairing.id ? null : kept));
}

function mayDiscardUnsaved() {
  const names = unsavedDrafts().map(({ key, text }) =>
    key === HOME ? "the home" : `“${text.title.slice(0, 60) || "Untitled"}”`,
  );
  return !names.length || confirm(`Signing out discards your unsaved changes to ${names.join(", ")}. Sign out?`);
}

async function leave() {
  if (!mayDiscardUnsaved()) return;
  try {
    await signOut();
    say(form, "You are signed out, in every tab.");
  } catch (error) {
    const stays = " The site could not be told, so it lists this browser's key until that expires.";
    say(form, `You are signed out, in every tab.${error.code === "unknown_key" ? "" : stays}`);
  }
}

function showKept(owners) {
  const notice = ({ actorId, handle }) => {
    const onclick = () => confirm(`Discard the unsaved writing for @${handle}?`) && discardDrafts(actorId);
    const words = `Unsaved writing for @${handle} is kept in this browser. Pair again to carry on with it. `;
    return part("p", "notice", words, button("Discard it", onclick));
  };
  $("#kept").replaceChildren(...owners.map(notice));
  form.elements.handle.value ||= owners[0]?.handle ?? "";
}

function showEnded(held, ending) {
  const words = {
    expired: "This browser's key has expired. Pair again to carry on where you were.",
    ended: "This browser's key was revoked or signed out, so nothing of your muse's is kept here.",
  };
  say(form, (!held && words[ending]) || "", "bad");
  if (!held && ending === "expired") form.elements.handle.value = muse.handle;
}

export async function mountPairing() {
  muse.onChange(showEnded);
  subscribe(whenChanged(() => (state.session || state.opening ? [] : ownersOfDrafts()), showKept));
  onSubmit(form, askForCode);
  $("#sign-out").onclick = leave;
  await watch("waiting", (waiting) => void showCode(waiting));
  $("#ask button").disabled = false;
}
