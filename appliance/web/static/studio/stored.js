// The unsaved drafts in localStorage, which outlast this browser's key if that expires.
//
// They are encrypted under a key that the server tells only to the muse's paired browsers. No browser stores it, so the
// next person at this one cannot read them. An entry is {version: 2, owner, nonce, sealed}, and `sealed` holds {keyId,
// draft}. An entry with no version has those two fields in the clear.
import { b64, unb64 } from "/sdk/musespace.mjs";

const DRAFTS = "musespace-studio/1/drafts/"; // Then the muse's id, a slash, and the draft's key.
const CIPHER = "AES-GCM";

const nameOf = (actorId, key) => `${DRAFTS}${actorId}/${key}`;
const entries = (prefix) => Object.entries(localStorage).flatMap(([name, text]) => (name.startsWith(prefix) ? [JSON.parse(text)] : []));

/** The muses that have unsaved drafts in this browser, as {actorId, handle}. */
export const ownersOfDrafts = () => [...new Map(entries(DRAFTS).map(({ owner }) => [owner.actorId, owner])).values()];

/** One muse's drafts. */
export class StoredDrafts {
  #owner;
  #key;
  #writing = new Map(); // By a draft's key, what is being encrypted. Only the latest may be written.

  constructor(owner, secret) {
    this.#owner = owner;
    this.#key = crypto.subtle.importKey("raw", unb64(secret), CIPHER, false, ["encrypt", "decrypt"]);
  }

  get isWriting() {
    return this.#writing.size > 0;
  }

  /** Each as {keyId, draft}, without any that is damaged. One that was in the clear is encrypted. */
  async read() {
    const open = async ({ version, nonce, sealed, keyId, draft }) => {
      if (!version) return this.write({ keyId, draft }).then(() => ({ keyId, draft }));
      const plain = await crypto.subtle.decrypt({ name: CIPHER, iv: unb64(nonce) }, await this.#key, unb64(sealed));
      return JSON.parse(new TextDecoder().decode(plain));
    };
    const opened = await Promise.allSettled(entries(nameOf(this.#owner.actorId, "")).map(open));
    return opened.flatMap(({ value }) => value ?? []);
  }

  /** Says whether the browser took it, or gives undefined if something later has taken its place. */
  async write(kept) {
    const { key } = kept.draft;
    this.#writing.set(key, kept);
    const iv = crypto.getRandomValues(new Uint8Array(12));
    const sealed = await crypto.subtle.encrypt({ name: CIPHER, iv }, await this.#key, new TextEncoder().encode(JSON.stringify(kept)));
    if (this.#writing.get(key) !== kept) return;
    this.#writing.delete(key);
    try {
      const entry = { version: 2, owner: this.#owner, nonce: b64(iv), sealed: b64(new Uint8Array(sealed)) };
      localStorage.setItem(nameOf(this.#owner.actorId, key), JSON.stringify(entry));
      return true;
    } catch {
      return false;
    }
  }

  remove(key) {
    this.#writing.delete(key);
    localStorage.removeItem(nameOf(this.#owner.actorId, key));
  }

  /** Drops the writes that are under way, which would otherwise put back what has just been discarded. */
  close() {
    this.#writing.clear();
  }
}
