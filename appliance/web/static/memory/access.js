// Unlocking and locking. The page's key cannot be exported, and only `state.access` holds it.
import { Key } from "/sdk/musespace.mjs";
import { awaitApproval } from "../owner/approval.js";
import { onSubmit, say } from "../owner/forms.js";
import { muse, onSession } from "../owner/session.js";
import { $ } from "../site/elements.js";
import { Explained } from "../site/errors.js";
import { LOCKED, follow, may, state, update } from "./state.js";

const CLOCK_MS = 5_000;
const KEY_ENDED = "The page has locked, because its key expired or was revoked.";

const form = $("#unlock");
let asking = new AbortController(); // Aborting it withdraws the code that is shown.
let unlocked = new AbortController(); // Aborting it drops every answer that is still on its way.
let actorId;

function lock(reason, { keepDraft = false } = {}) {
  asking.abort();
  unlocked.abort();
  const draft = keepDraft ? state.draft : null;
  update({ ...LOCKED, draft });
  say(form, draft ? `${reason} What you were writing will be there when you open it again.` : reason, "");
}

async function unlock() {
  const { signal } = (asking = new AbortController());
  const allowed = new FormData(form).getAll("may");
  const key = await Key.generate({ extractable: false });
  const draft = { public_key: key.publicKey, scopes: ["read", ...allowed].map((what) => `memory:${what}`) };
  const pairing = await muse.draftMemoryKey(draft);
  const approved = await awaitApproval($("#memory-approval"), pairing, { signal });
  if (!approved || signal.aborted) return say(form, "The code is withdrawn.", "");
  unlocked = new AbortController();
  const signer = { key, actorId: approved.actor_id, keyId: approved.key_id };
  const keyEnded = () => lock(KEY_ENDED, { keepDraft: true });
  const expiresAt = Date.parse(approved.key_expires_at);
  update({ access: { signer, may: allowed, expiresAt, signal: unlocked.signal, keyEnded } });
  if (!state.draft) $("#finder input").focus();
}

/** Locks on time even if nothing is asked of the server, so that an unattended screen shows nothing. */
function watchClock() {
  if (!state.access) return;
  const minutes = Math.ceil((state.access.expiresAt - muse.now()) / 60_000);
  if (minutes > 0) $("#until").textContent = `Locks in ${Math.min(minutes, 60)} min`;
  else state.access.keyEnded();
}

function followSession(session) {
  const isAnotherMuse = Boolean(session && actorId && session.actorId !== actorId);
  if (state.access || isAnotherMuse) {
    lock("The page has locked, because this browser's pairing ended or changed.", { keepDraft: !isAnotherMuse });
  }
  asking.abort();
  actorId = session?.actorId ?? actorId;
  $("#whose").textContent = session ? `of @${session.handle}` : "";
  $("#paired").hidden = !session;
  $("#unpaired").hidden = Boolean(session);
}

async function lockAndRevoke() {
  lock("Locked.");
  form.querySelector("button").focus();
  try {
    await muse.revokeMemoryKey();
  } catch {
    // This page held the only copy of the key's secret, so nobody can use what is left of its hour.
  }
}

follow(["access"], () => {
  $("#locked").hidden = Boolean(state.access);
  $("#unlocked").hidden = $("#access").hidden = !state.access;
  $("#export").hidden = !may("export");
  watchClock();
});

if (form && !isSecureContext) {
  say(form, new Explained("Browsers make keys only on https or localhost. Open this page at such an address."));
} else if (form) {
  onSubmit(form, unlock);
  onSession(followSession);
  form.onchange = () => asking.abort(); // A code grants what was ticked when it was made.
  $("#lock").onclick = lockAndRevoke;
  setInterval(watchClock, CLOCK_MS);
  addEventListener("pagehide", () => lock("")); // Or going back could bring the page out of the browser's cache.
}
