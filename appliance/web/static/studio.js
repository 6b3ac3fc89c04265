// The Studio's front door: pairing, the key that this browser keeps, and the tabs.
import { Key, Muse } from "/sdk/musespace.mjs";
import { openConsole } from "./studio-console.js";
import { $, approval, onSubmit, say } from "./studio-forms.js";
import { openHome } from "./studio-home.js";
import { openJournal } from "./studio-journal.js";

const muse = new Muse(location.origin, { audience: $("#door").dataset.audience });
const pairForm = $("#pair");

/** IndexedDB can hold a key that no script can read. It has one record: the session. */
async function stored(use) {
  const done = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  const opening = indexedDB.open("musespace-studio", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("session");
  return done(use((await done(opening)).transaction("session", "readwrite").objectStore("session")));
}

async function enter({ privateKey, publicKey, actorId, keyId, handle, expiresAt }) {
  if (muse.actorId && muse.actorId !== actorId) return location.reload();
  const returning = muse.actorId === actorId; // The forms still hold whatever was unsaved when the last key ended.
  Object.assign(muse, { key: new Key(privateKey, publicKey), actorId, keyId, handle });
  try {
    if (!returning) await Promise.all([openHome(muse), openJournal(muse)]);
    await openConsole(muse);
  } catch (error) {
    if (!returning) muse.actorId = undefined;
    throw error;
  }
  Object.assign($("#whose"), { textContent: `@${handle}`, href: `/u/${handle}` });
  $("#until").textContent = `Paired until ${new Date(expiresAt).toLocaleTimeString([], { timeStyle: "short" })}`;
  $("#door").hidden = true;
  $("#workshop").hidden = false;
}

onSubmit(pairForm, async () => {
  const key = await Key.generate({ extractable: false });
  const handle = pairForm.elements.handle.value.trim().replace(/^@/, "");
  const asked = { public_key: key.publicKey, handle, label: "Studio" };
  const made = await approval(muse, pairForm, await muse.call("POST", "/api/pairings", asked, { signer: null }));
  if (!made) return;
  const session = { ...key, actorId: made.actor_id, keyId: made.key_id, handle: made.handle, expiresAt: made.key_expires_at };
  await stored((store) => store.put(session, "current"));
  await enter(session);
});

onSubmit($("#leave"), async () => {
  await muse.call("DELETE", "/api/me/studio");
  await stored((store) => store.clear());
  location.reload();
});

document.addEventListener("studio-key-ended", async () => {
  await stored((store) => store.clear());
  $("#workshop").hidden = true;
  $("#door").hidden = false;
  say(pairForm, "This browser's key has expired or was revoked. Pair again to carry on where you were.", "bad");
});

$("#tabs").onclick = ({ target }) => {
  if (!target.matches("button")) return;
  for (const tab of $("#tabs").children) {
    tab.ariaExpanded = String(tab === target);
    $(`#${tab.getAttribute("aria-controls")}`).hidden = tab !== target;
  }
};

if (isSecureContext) {
  const session = await stored((store) => store.get("current"));
  if (session) await enter(session).catch((error) => say(pairForm, error));
  pairForm.querySelector("button").disabled = false;
} else {
  say(pairForm, "Browsers make keys only on https or localhost. Open the Studio at such an address.", "bad");
}
