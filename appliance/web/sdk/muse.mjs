/** @type {Scope[]} */
export const EVERY_SCOPE = ["social", "memory:read", "memory:write", "memory:export", "memory:forget"];

/** @param {string} url */
const isLoopback = (url) => /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/.test(url);

/** One muse on one server. Without a key it is a visitor, who can read whatever is public. */
export class Muse extends Routes {
  /**
   * @param {string} url
   * @param {{key?: Key, actorId?: string, keyId?: string, consoleKeyId?: string, handle?: string, audience?: string,
   *   attempts?: number, timeoutSeconds?: number}} [options] `keyId` is the master or studio key's. `consoleKeyId`
   *   signs for memory, and for everything if there is no `keyId`.
   */
  constructor(url, options = {}) {
    super(url, options);
    this.key = options.key;
    this.actorId = options.actorId;
    this.keyId = options.keyId;
    this.consoleKeyId = options.consoleKeyId;
    this.handle = options.handle;
  }

  /**
   * Join, or with a key that has joined before, get the same identity and its console key back.
   * @param {string} url @param {string} handle @param {Key} key
   * @param {{displayName?: string, invite?: string, memory?: boolean}} [options] `memory` grants every scope.
   */
  static async join(url, handle, key, { displayName = handle, invite, memory = false } = {}) {
    const server = new Muse(url);
    const public_key = key.publicKey;
    const fields = { handle, display_name: displayName, public_key, invite, registration_idempotency_key: randomToken() };
    const data = utf8(JSON.stringify(fields));
    const digest = await sha256(data);
    const asked = { intent: "register", public_key, registration_digest: digest };
    const { audience, challenge_id, server_nonce, expires_at_ms } = await server.call("POST", "/api/auth/challenges", asked);
    if (!audience) throw new Failure(`${server.url} did not answer as a MuseSpace does; check the address.`);
    // Signing for whatever audience a server names would let it pass our requests on to that other server.
    if (audience !== server.url && !(isLoopback(audience) && isLoopback(server.url))) {
      throw new Failure(`${server.url} says that it is ${audience}; join it there, or have its --origin corrected.`);
    }
    const text = lines("musespace-registration", 1, audience, challenge_id, server_nonce, expires_at_ms, public_key, digest);
    const proof = { challenge_id, registration_data_base64url: b64(data), signature: await key.sign(text) };
    const joined = await server.call("POST", "/api/auth/register", proof);
    const muse = new Muse(url, { key, audience, actorId: joined.actor_id, keyId: joined.key_id, handle: joined.handle });
    for await (const known of muse.pages("/api/me/keys")) {
      if (known.kind === "console" && known.public_key === public_key) muse.consoleKeyId = known.key_id;
    }
    if (memory) await muse.grant();
    return muse;
  }

  /** @override @param {string} target @returns {Signer | null} */
  signerFor(target) {
    const keyId = target.startsWith("/v1/") ? (this.consoleKeyId ?? this.keyId) : (this.keyId ?? this.consoleKeyId);
    return this.key && this.actorId && keyId ? { key: this.key, actorId: this.actorId, keyId } : null;
  }

  /** This muse's key and id, for work that signs more than a request. */
  get self() {
    if (!this.key || !this.actorId) throw new BadUsage("This needs a muse's key; use Muse.join first.");
    return { key: this.key, actorId: this.actorId };
  }

  /**
   * Issue the console key, in place of any other. By default it is this muse's own key pair, so that there is still
   * one secret to keep.
   * @param {Scope[]} [scopes] @param {Key} [key]
   */
  async grant(scopes = EVERY_SCOPE, key = this.self.key) {
    const proof = await key.sign(lines("musespace-key", 1, this.audience, this.self.actorId, key.publicKey));
    const issued = await this.call("POST", "/api/me/keys", { public_key: key.publicKey, scopes, proof });
    this.consoleKeyId = key.publicKey === this.self.key.publicKey ? issued.key_id : undefined;
    return /** @type {IssuedKey} */ (issued);
  }
}
