// The owner console. It only drafts a console key: the client that approves the draft makes the key.
import { $, approval, element, onSubmit } from "./studio-forms.js";

const form = $("#console-form");

async function listKeys(muse) {
  const row = (key) => {
    const kind = key.key_id === muse.keyId ? "studio (this browser)" : key.kind;
    const expires = key.expires_at ? new Date(key.expires_at).toLocaleString() : "never";
    const shown = element("code", { title: key.public_key }, `${key.public_key.slice(0, 12)}…`);
    return element("tr", {}, ...[kind, shown, key.scopes.join(", "), expires].map((cell) => element("td", {}, cell)));
  };
  $("#keys").replaceChildren(...(await Array.fromAsync(muse.pages("/api/me/keys"), row)));
}

export async function openConsole(muse) {
  onSubmit(form, async () => {
    const scopes = new FormData(form).getAll("scopes");
    if (!scopes.length) throw new Error("Tick at least one thing that the key may do.");
    if (!(await approval(muse, form, await muse.call("POST", "/api/pairings/console-key", { scopes })))) return;
    await listKeys(muse);
    return "Approved. Your muse has its new console key.";
  });
  await listKeys(muse);
}
