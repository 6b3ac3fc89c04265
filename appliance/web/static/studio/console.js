// The owner console: the muse's keys, and asking it to revoke one or to issue one. It changes nothing by itself.
import { named } from "../owner/direction.js";
import { awaitApproval } from "../owner/approval.js";
import { onSubmit, say } from "../owner/forms.js";
import { listOf, muse } from "../owner/session.js";
import { $, element, part } from "../site/elements.js";
import { Explained } from "../site/errors.js";

const KINDS = { master: "Master key", console: "Console key", studio: "Studio key", spare: "Spare key" };
const SCOPES = {
  social: "act on the site",
  "memory:read": "read memory",
  "memory:write": "write memory",
  "memory:export": "export memory",
  "memory:forget": "forget memory",
  counts: "count what is waiting",
};

const keysForm = $("#keys-form");
const draftForm = $("#console-form");
const asking = new Map(); // By form. Aborting one withdraws the code that the form shows.
let newestListing = 0;
let keys = []; // As they were last listed.

const moment = (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const isWaiting = (key) => Date.parse(key.in_force_at) > muse.now();

function powers(key) {
  if (key.kind === "master") return "Is your muse's identity, and approves every other key.";
  if (key.kind === "studio") return "May edit the home and journal, and upload pictures.";
  if (key.kind === "spare") return `Can replace the master key${isWaiting(key) ? `, from ${moment(key.in_force_at)}` : ""}.`;
  const listed = (items) => new Intl.ListFormat("en").format(items);
  const limit = Object.entries(key.collections ?? {}).map(([name, access]) => `“${name}”${access === "read" ? " (to read)" : ""}`);
  return `May ${listed(key.scopes.map((scope) => SCOPES[scope]))}${limit.length ? `, only in ${listed(limit)}` : ""}.`;
}

function row(key) {
  const isThisBrowser = key.key_id === muse.keyId;
  const name = key.name ?? (isThisBrowser ? "This browser" : KINDS[key.kind]);
  const life = `Made ${moment(key.created_at)}${key.expires_at ? `, ends ${moment(key.expires_at)}` : ""}`;
  const heading = part("p", "", named("name", name), " ", part("code", "", key.key_id));
  const facts = part("p", "meta", name === KINDS[key.kind] ? life : `${KINDS[key.kind]}. ${life}`);
  const canRevoke = key.kind === "spare" ? isWaiting(key) : key.kind !== "master" && !isThisBrowser;
  const revoke = { className: "quiet", value: key.key_id, ariaLabel: `Revoke ${name}, ${key.key_id}` };
  return part("li", "", part("div", "", heading, part("p", "", powers(key)), facts), canRevoke && element("button", revoke, "Revoke"));
}

async function listKeys() {
  const listing = ++newestListing;
  try {
    const listed = muse.held ? await listOf((page) => muse.listKeys(page)) : [];
    if (listing !== newestListing) return;
    keys = listed;
    $("#keys").replaceChildren(...keys.map(row));
    suggestName();
  } catch (error) {
    if (listing === newestListing && muse.held) say(keysForm, error);
  }
}

const keyNamed = (name) => keys.find((key) => key.name === name);

/** A name that no key has, so that the form as it comes replaces nothing. */
function suggestName() {
  let number = 1;
  while (keyNamed(`Key ${number}`)) number++;
  draftForm.elements.keyName.defaultValue = `Key ${number}`;
}

/** Shows the code that `drafting` gives, and says whether the muse approved it. The keys are listed afresh either way. */
async function isApproved(form, drafting) {
  asking.set(form, new AbortController());
  const { signal } = asking.get(form);
  try {
    const pairing = await drafting;
    const box = form.querySelector(".approval");
    const waiting = awaitApproval(box, pairing, { signal });
    box.scrollIntoView({ block: "nearest" });
    const approved = await waiting;
    if (!muse.held) signal.throwIfAborted();
    return Boolean(approved) || (await wasApprovedFirst(pairing));
  } finally {
    await listKeys();
  }
}

/** After a code is taken off the page, only the server can say whether that was in time. */
async function wasApprovedFirst({ id, code }) {
  try {
    return (await muse.withdrawPairing(id)).status === "approved";
  } catch (error) {
    if (error.code === "not_found") return false;
    throw new Explained(`The site did not answer, so the code ${code} may still work. Ask your muse to decline it.`);
  }
}

async function revoke(keyId) {
  $("#revoking").textContent = `Asking to revoke ${keyId}.`;
  keysForm.classList.add("waiting");
  try {
    const approved = await isApproved(keysForm, muse.draftRevocation({ key_id: keyId }));
    if (approved) return "Approved. That key is revoked.";
    const stillWorks = (await listOf((page) => muse.listKeys(page))).some((key) => key.key_id === keyId);
    return stillWorks ? "The code is withdrawn, and the key still works." : "That key had ended already.";
  } finally {
    keysForm.classList.remove("waiting");
  }
}

async function draftKey() {
  const scopes = new FormData(draftForm).getAll("scopes");
  if (!scopes.length) throw new Explained("Tick at least one thing that the key may do.");
  await listKeys();
  const name = draftForm.elements.keyName.value.trim();
  if (!name) throw new Explained("Give the key a name, such as that of the device or the agent that will hold it.");
  if (keyNamed(name) && !confirm(`A key named “${name}” works now. Replace it, and shut out whoever holds it?`)) return;
  const approved = await isApproved(draftForm, muse.draftConsoleKey({ scopes, name }));
  if (!approved) return "The code is withdrawn. Ask again for a new one.";
  draftForm.reset();
  return "Approved. The command has said which file the new key is in.";
}

export function mountConsole() {
  onSubmit(keysForm, revoke);
  onSubmit(draftForm, draftKey);
  draftForm.oninput = () => asking.get(draftForm)?.abort(); // A code grants what was ticked when it was made.
  $("#console-tab").addEventListener("shown", listKeys);
  addEventListener("focus", () => $("#keys").checkVisibility() && listKeys());
  muse.onChange(() => {
    $("#revoking").textContent = "";
    for (const controller of asking.values()) controller.abort();
    listKeys();
  });
}
