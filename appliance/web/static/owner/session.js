// The keys that this browser holds: the Studio's, and the Memory page's. All tabs share them, and see them end.
//
// A page shows what is private only while its key is `held`. It asks the server every few seconds whether the key
// still works, so that it lets go even while nobody touches it. Only an expiry keeps what was being written.
import { Key, Muse } from "/sdk/musespace.mjs";
import { clearPage, pause } from "./forms.js";
import { discardStored, read, update, watch } from "./storage.js";

export const MEMORY = "memory"; // The record of the Memory page's key, which ends when the Studio's does.
const CHECK_MS = 4_000;
const CONFIRMATION_LASTS_MS = 10_000;
const { audience } = document.querySelector("[data-audience]").dataset;

/** A client for this site, with a key of the caller's own or none. */
export const connect = (options) => new Muse(location.origin, { audience, ...options });

function afterEnd(record, hasExpired) {
  const { privateKey, publicKey, ...facts } = record ?? {};
  return record && hasExpired ? facts : null;
}

/**
 * A client that signs with one stored key. Its record is {privateKey, publicKey, actorId, handle, keyId, scopes,
 * expiresAt, tenure}. An expiry takes only the two keys out of it, and any other end deletes it. `tenure` lasts from one
 * key to the next until then, so that even a tab that slept through a revocation and a new pairing lets go.
 */
export class HeldKey extends Muse {
  /** {actorId, handle, keyId, scopes, expiresAt} while the key works, or else null. */
  held = null;
  #name;
  #record = null;
  #inUse = new AbortController();
  #listeners = [];
  #confirmedAt = 0;

  constructor(name) {
    super(location.origin, { audience });
    this.#name = name;
  }

  /** Whether the server has said in the last ten seconds that the key works. */
  get isConfirmed() {
    return Date.now() - this.#confirmedAt < CONFIRMATION_LASTS_MS;
  }

  /**
   * Calls `listener(held, ending)` at once, and at each change in any tab. `ending` tells of the key before: "expired"
   * keeps unsaved writing, "ended" destroys it, and after "replaced" it is somebody else's. It is null if there was none.
   */
  onChange(listener) {
    this.#listeners.push(listener);
    listener(this.held, null);
  }

  /** Reads the key, and has the server confirm it before any page shows what it opens. */
  async start() {
    await watch(this.#name, (record) => this.#adopt(record));
    this.#confirmedAt = 0;
    await this.#check();
    setInterval(() => this.#adopt(this.#record), 1000);
    this.#keepChecking();
  }

  async begin(key, granted) {
    const isSameMuse = (kept) => kept?.actorId === granted.actorId;
    if (this === muse && granted.keyId !== this.keyId) await update(MEMORY, (kept) => afterEnd(kept, isSameMuse(kept)));
    await update(this.#name, (kept) => ({ ...key, ...granted, tenure: isSameMuse(kept) ? kept.tenure : crypto.randomUUID() }));
  }

  /** Lets go in every tab. A newer key that another tab has got meanwhile is left alone. */
  async end({ keyId = this.keyId, hasExpired = false } = {}) {
    const kept = await read(this.#name);
    if (!kept || kept.keyId !== keyId) return;
    if (this === muse) {
      if (!hasExpired) discardStored(kept.actorId);
      await update(MEMORY, (record) => afterEnd(record, hasExpired));
    }
    await update(this.#name, (record) => (record?.keyId === keyId ? afterEnd(record, hasExpired) : record));
  }

  /** No answer reaches the page once the key that asked for it has ended. */
  async call(method, target, body, options = {}) {
    if (options.signer === null) return super.call(method, target, body, options);
    const { keyId } = this;
    const signal = AbortSignal.any([this.#inUse.signal, options.signal].filter(Boolean));
    const sentAt = Date.now();
    try {
      const result = await super.call(method, target, body, { ...options, signal });
      signal.throwIfAborted();
      this.#confirmedAt = Math.max(this.#confirmedAt, sentAt);
      return result;
    } catch (error) {
      // The lock waits for a tab that is just replacing this key, which ends it on the server first.
      if (error.code === "unknown_key") await whileChangingKeys(() => this.end({ keyId, hasExpired: error.details.expired }));
      throw error;
    }
  }

  #adopt(record) {
    const [before, heldBefore] = [this.#record, this.held];
    const { privateKey, publicKey, tenure, ...facts } = record ?? {};
    const isHeld = Boolean(privateKey) && Date.parse(facts.expiresAt) > this.now();
    const isSameTenure = Boolean(record) && tenure === before?.tenure && facts.actorId === before?.actorId;
    this.#record = record;
    // A key that has expired by this device's clock still signs, to learn whether it was revoked before that.
    Object.assign(this, { key: privateKey && new Key(privateKey, publicKey), keyId: facts.keyId, actorId: facts.actorId, handle: facts.handle });
    if ((isHeld ? facts.keyId : undefined) === heldBefore?.keyId && (isSameTenure || !before)) return;
    this.held = isHeld ? facts : null;
    this.#inUse.abort();
    this.#inUse = new AbortController();
    this.#confirmedAt = Date.now();
    const ending = before && (!record ? "ended" : isSameTenure ? "expired" : "replaced");
    if (this === muse && ending === "ended") discardStored(before.actorId); // This tab may have stored more meanwhile.
    if (heldBefore) clearPage();
    for (const listener of this.#listeners) listener(this.held, ending);
  }

  async #check() {
    // A second attempt is how the SDK corrects for a wrong clock.
    if (this.key) await this.readMe({ attempts: 2, signal: AbortSignal.timeout(CHECK_MS) }).catch(() => {});
    this.#adopt(this.#record);
  }

  /** Not on an interval, which browsers slow to once a minute in a hidden tab. */
  async #keepChecking() {
    for (;;) {
      await pause(CHECK_MS);
      await this.#check();
    }
  }
}

export const whileChangingKeys = (work) => navigator.locks.request("musespace-studio/keys", work);

/** The Studio's key. To have it is to be paired. */
export const muse = new HeldKey("current");

/** The browser forgets the key first. Nothing else holds it, so it is useless even if the server cannot be told. */
export async function signOut() {
  const { key, actorId, keyId } = muse;
  await muse.end();
  await connect({ key, actorId, keyId }).leaveStudio();
}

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
