// The session: the studio key that this browser was paired with. Every tab signs with it, and sees it begin and end.
import { Key, Muse } from "/sdk/musespace.mjs";
import { update, watch } from "./storage.js";

export const { audience } = document.querySelector("[data-audience]").dataset;
const listeners = [];
let session = null;

/** A client for this site, with a key of the caller's own or none. */
export const connect = (options) => new Muse(location.origin, { audience, ...options });

class SessionClient extends Muse {
  async request(method, target, body, options = {}) {
    const { keyId } = this;
    try {
      return await super.request(method, target, body, options);
    } catch (error) {
      if (error.code === "unknown_key" && !options.signer) await endSession(keyId);
      throw error;
    }
  }
}

/** Signs with the session's key, and ends the session when the server says that the key has expired or is revoked. */
export const muse = new SessionClient(location.origin, { audience });

/** Every item of a list. `list` takes a page's {cursor}, and is one of the SDK's methods. */
export async function* allOf(list) {
  let cursor;
  do {
    const page = await list({ cursor });
    yield* page.items;
    cursor = page.next_cursor;
  } while (cursor);
}

export const listOf = (list) => Array.fromAsync(allOf((page) => list({ ...page, limit: 100 })));

/** Calls `listener` with {actorId, handle, keyId, expiresAt} or null, at once and at each change in any tab. */
export function onSession(listener) {
  listeners.push(listener);
  listener(session);
}

export function beginSession(key, pairing) {
  const { actor_id: actorId, key_id: keyId, handle, key_expires_at: expiresAt } = pairing;
  return update("current", () => ({ ...key, actorId, keyId, handle, expiresAt }));
}

/** Forgets this key, and leaves alone a newer one that another tab has paired meanwhile. */
export const endSession = (keyId) => update("current", (kept) => (kept?.keyId === keyId ? null : kept));

await watch("current", (kept) => {
  if (kept?.keyId === session?.keyId) return;
  const { privateKey, publicKey, actorId, keyId, handle, expiresAt } = kept ?? {};
  Object.assign(muse, { key: kept && new Key(privateKey, publicKey), actorId, keyId, handle });
  session = kept && { actorId, handle, keyId, expiresAt };
  for (const listener of listeners) listener(session);
});
