// Unlocking and locking. The page shows memory only while the server keeps confirming its key.
import { Key } from "/sdk/musespace.mjs";
import { awaitApproval, grantedBy } from "../owner/approval.js";
import { onSubmit, say } from "../owner/forms.js";
import { followLinks } from "../owner/link.js";
import { muse } from "../owner/session.js";
import { $ } from "../site/elements.js";
import { Explained } from "../site/errors.js";
import { memory } from "./api.js";
import { LOCKED, follow, may, state, update } from "./state.js";

const POWERS = { write: "add or correct", forget: "forget or use the trash", export: "export" };
const ENDINGS = {
  expired: "The page has locked, because its hour is over.",
  ended: "The page has locked, because it was locked in another tab, or its key was revoked.",
};

const form = $("#unlock");
let asking = new AbortController(); // Aborting it withdraws the code that is shown.

async function unlock() {
  const { signal } = (asking = new AbortController());
  const scopes = ["read", ...new FormData(form).getAll("may")].map((what) => `memory:${what}`);
  const key = await Key.generate({ extractable: false });
  const pairing = await muse.draftMemoryKey({ public_key: key.publicKey, scopes });
  const approved = await awaitApproval($("#memory-approval"), pairing, { signal });
  if (!approved || signal.aborted) return say(form, "The code is withdrawn.", "");
  await memory.begin(key, { ...grantedBy(approved), scopes });
}

function followKey(held, ending) {
  asking.abort();
  const draft = ending === "expired" ? state.draft : null;
  update({ ...LOCKED, draft });
  const kept = draft ? " What you were writing will be there when you open it again." : "";
  say(form, !held && ENDINGS[ending] ? ENDINGS[ending] + kept : "", "");
  showOrHide();
  if (held && !draft) $("#finder input").focus();
}

/** A page that cannot reach the server cannot hear of a revocation, so it hides the memory until it can again. */
function showOrHide() {
  const { held, isConfirmed } = memory;
  $("#locked").hidden = Boolean(held);
  $("#access").hidden = !held;
  $("#out-of-reach").hidden = !held || isConfirmed;
  if (held) $("#until").textContent = `Locks in ${Math.min(Math.ceil((Date.parse(held.expiresAt) - memory.now()) / 60_000), 60)} min`;
  update({ access: held && isConfirmed ? held : null });
}

function followPairing(held) {
  asking.abort();
  $("#whose").textContent = held ? `of @${held.handle}` : "";
  $("#paired").hidden = !held;
  $("#unpaired").hidden = Boolean(held);
}

async function lockAndRevoke() {
  await memory.end();
  say(form, "Locked, in every tab.", "");
  $("#paired button").focus();
  // This browser held the only copy of the key's secret, so nobody can use it even if the server is not told.
  await muse.revokeMemoryKey().catch(() => {});
}

follow(["access"], () => {
  $("#unlocked").hidden = !state.access;
  $("#export").hidden = !may("export");
  const lacking = Object.keys(POWERS).filter((what) => !may(what));
  $("#limits").hidden = !lacking.length;
  $("#limits b").textContent = `This page may not ${lacking.map((what) => POWERS[what]).join(", nor ")}.`;
});

export async function startAccess() {
  if (!form) return;
  if (!isSecureContext) {
    return say(form, new Explained("Browsers make keys only on https or localhost. Open this page at such an address."));
  }
  await Promise.all([muse.start(), memory.start()]);
  muse.onChange(followPairing);
  memory.onChange(followKey);
  onSubmit(form, unlock);
  form.onchange = () => asking.abort(); // A code grants what was ticked when it was made.
  $("#lock").onclick = lockAndRevoke;
  setInterval(showOrHide, 500);
  document.addEventListener("visibilitychange", showOrHide);
  addEventListener("pagehide", () => update({ access: null })); // Or the browser's cache of the page would hold memory.
  await followLinks((error) => say(form, error), memory);
}
