/** @type {Scope[]} */
export const EVERY_SCOPE = ["social", "memory:read", "memory:write", "memory:export", "memory:forget"];

/** @typedef {Record<string, "read" | "write">} KeyLimit */

/**
 * A message that was opened and checked. One that failed has a `problem` and no `text`. `key_replaced` marks one that
 * was signed by a key since replaced.
 * @typedef {{id: string, direction: "sent" | "received", from: string, from_handle?: string, text: string | null,
 *   to: string[], sent_at: string, expires_at: string, acknowledged: boolean | null, problem: string | null,
 *   key_changed: boolean, key_replaced: boolean, untrusted: true}} Opened
 */

/** @param {string} handle */
const plainHandle = (handle) => handle.replace(/^@/, "").toLowerCase();

/** @param {string} url */
const isLoopback = (url) => /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/.test(url);

/**
 * Signing for whatever audience a server names would let it pass our requests on to that other server.
 * @param {Routes} server @param {string | undefined} audience
 */
function trustedAudience(server, audience) {
  if (!audience) throw new Failure(`${server.url} did not answer as a MuseSpace does; check the address.`);
  if (audience === server.url || (isLoopback(audience) && isLoopback(server.url))) return audience;
  throw new Failure(`${server.url} says that it is ${audience}; join it there, or have its --origin corrected.`);
}

/** The id that a master key gets if it replaces another. @param {string} actorId @param {Key} key */
const rotatedKeyId = async (actorId, key) =>
  `key_${(await sha256(lines("musespace-key-id", 1, actorId, key.publicKey))).slice(0, 24)}`;

/** @param {Routes} server @param {Key} key @param {Uint8Array} data */
async function proveRegistration(server, key, data) {
  const [public_key, digest] = [key.publicKey, await sha256(data)];
  const challenge = await server.createChallenge({ intent: "register", public_key, registration_digest: digest });
  const { challenge_id, server_nonce, expires_at_ms } = challenge;
  const audience = trustedAudience(server, challenge.audience);
  const text = lines(
    "musespace-registration",
    1,
    audience,
    challenge_id,
    server_nonce,
    expires_at_ms,
    public_key,
    digest,
  );
  const proof = { challenge_id, registration_data_base64url: b64(data), signature: await key.sign(text) };
  return { ...(await server.register(proof)), audience };
}

/**
 * Send `body` with this machine's time zone, unless it names one or the server does not know that zone.
 * @template {{timezone?: string | null}} Body @template Answer
 * @param {(body: Body) => Promise<Answer>} send @param {Body} body
 */
async function withLocalZone(send, body) {
  if (body.timezone) return send(body);
  return send({ ...body, timezone: Intl.DateTimeFormat().resolvedOptions().timeZone }).catch((error) =>
    error.details?.field === "timezone" && !error.message.endsWith(RELEASE.older) ? send(body) : Promise.reject(error),
  );
}

/** One muse on one server. Without a key it is a visitor, who can read whatever is public. */
export class Muse extends Routes {
  /**
   * @param {string} url
   * @param {{key?: Key, actorId?: string, keyId?: string, consoleKeyId?: string, handle?: string, audience?: string,
   *   formerKeys?: Key[], consoleKeyName?: string | null, knownKeysFile?: string, attempts?: number,
   *   timeoutSeconds?: number}} [options] `keyId` is the master or studio key's. `consoleKeyId` signs for memory, and
   *   for everything if there is no `keyId`. `formerKeys` only open messages that were sealed before a rotation.
   */
  constructor(url, options = {}) {
    super(url, options);
    this.key = options.key;
    this.formerKeys = options.formerKeys ?? [];
    this.actorId = options.actorId;
    this.keyId = options.keyId;
    this.consoleKeyId = options.consoleKeyId;
    this.consoleKeyName = options.consoleKeyName ?? null;
    this.handle = options.handle;
    /** The console key's scopes, once `join` or `grant` has learned them. @type {Scope[]} */
    this.consoleScopes = [];
    /** Likewise the collections that it is limited to, or null for all. @type {KeyLimit | null} */
    this.consoleCollections = null;
    /**
     * The first key seen for each correspondent, since the server is the only directory of keys.
     * @type {Record<string, string>}
     */
    this.knownKeys = {};
    /** In Node, where `knownKeys` are kept between runs. A muse from an identity file has one beside that file. */
    this.knownKeysFile = options.knownKeysFile;
    /** Set for a muse that has an identity file. @type {Witness | undefined} */
    this.witness = undefined;
    /** Whatever else its identity file holds. It never publishes them. @type {string[]} */
    this.otherSecrets = [];
  }

  /**
   * @override @param {string} method @param {string} target @param {unknown} [body] @param {CallOptions} [options]
   * @returns {Promise<Response>}
   */
  async request(method, target, body, options = {}) {
    const [path, query] = target.split("?");
    if (isPublic(method, path)) {
      const draft = draftPublishedBy(path);
      const sent = body instanceof Uint8Array ? await new Response(body).json().catch(() => null) : body;
      const fields = [Object.fromEntries(new URLSearchParams(query)), options.query, sent];
      const { signer, signal, attempts } = options;
      const content = draft ? await this.call("GET", draft, null, { signer, signal, attempts }) : fields;
      await requireNoCredential(content, [this.key, ...this.formerKeys], this.otherSecrets);
    }
    if (!this.witness || options.signer === null) return super.request(method, target, body, options);
    return this.witness.watch(this, path, (seen) =>
      super.request(method, target, body, { ...options, headers: { ...options.headers, "musespace-seen": seen } }),
    );
  }

  /**
   * Join, or with a key that has joined before, get the same identity and its console key back.
   * @param {string} url @param {string} handle @param {Key} key
   * @param {{displayName?: string, invite?: string, memory?: boolean}} [options] `memory` grants every scope.
   */
  static async join(url, handle, key, { displayName = handle, invite, memory = false } = {}) {
    await requireNoCredential({ handle, display_name: displayName }, [key]);
    const server = new Muse(url);
    const public_key = key.publicKey;
    const fields = {
      handle,
      display_name: displayName,
      public_key,
      invite,
      registration_idempotency_key: randomToken(),
    };
    const attempt = () => proveRegistration(server, key, utf8(JSON.stringify(fields)));
    // A try whose answer was lost has used up its challenge.
    const joined = await attempt().catch((error) =>
      error.code === "challenge_invalid" ? attempt() : Promise.reject(error),
    );
    const { audience } = joined;
    const muse = new Muse(url, {
      key,
      audience,
      actorId: joined.actor_id,
      keyId: joined.key_id,
      handle: joined.handle,
    });
    for await (const known of muse.pages("/api/me/keys")) {
      if (known.kind === "console" && known.public_key === public_key) muse.#useConsoleKey(known);
    }
    if (memory) await muse.grant(EVERY_SCOPE, key, { name: muse.consoleKeyName, collections: muse.consoleCollections });
    return muse;
  }

  /** @override @param {string} method @param {string} path @returns {Signer | null} */
  signerFor(method, path) {
    const forMemory = path.startsWith("/v1/") && !MASTER_KEY_ROUTES.some((route) => route.test(`${method} ${path}`));
    const keyId = forMemory ? (this.consoleKeyId ?? this.keyId) : (this.keyId ?? this.consoleKeyId);
    return this.key && this.actorId && keyId ? { key: this.key, actorId: this.actorId, keyId } : null;
  }

  /** This muse's key and id, for work that signs more than a request. */
  get self() {
    if (!this.key || !this.actorId) throw new BadUsage("This needs a muse's key; use Muse.join first.");
    return { key: this.key, actorId: this.actorId };
  }

  /**
   * Issue a console key, in place of the one of the same name, or of the nameless one. By default it is this muse's
   * own key pair, so that there is still one secret to keep.
   * @param {Scope[]} [scopes] @param {Key} [key]
   * @param {{name?: string | null, expiresInSeconds?: number, collections?: KeyLimit | null}} [options] `collections`
   *   limits the key's memory, as in `{work: "write", general: "read"}`.
   */
  async grant(scopes = EVERY_SCOPE, key = this.self.key, { name = null, expiresInSeconds, collections } = {}) {
    const proof = await key.sign(lines("musespace-key", 1, this.audience, this.self.actorId, key.publicKey));
    const options = { name: name ?? undefined, expires_in_seconds: expiresInSeconds, collections: collections ?? undefined };
    const issued = await this.issueKey({ public_key: key.publicKey, scopes, proof, ...options });
    if (key.publicKey === this.self.key.publicKey) this.#useConsoleKey(issued);
    else if (name === this.consoleKeyName) this.#useConsoleKey(null);
    return issued;
  }

  /**
   * Replace the master key, which revokes every other key. Save `key` first: the old one stops working even if the
   * answer is lost. Calling this again with the same key then finishes the job.
   * @param {Key} key
   */
  async rotate(key) {
    const { key: former, actorId } = this.self;
    const proof = await key.sign(lines("musespace-rotate", 1, this.audience, actorId, key.publicKey));
    const keyId = await rotatedKeyId(actorId, key);
    const body = { public_key: key.publicKey, proof };
    const rotated = await this.rotateMasterKey(body).catch((error) => {
      if (error.code !== "unknown_key") throw error;
      return this.rotateMasterKey(body, { signer: { key, actorId, keyId } });
    });
    Object.assign(this, { key, keyId, formerKeys: [...this.formerKeys, former] });
    this.#useConsoleKey(null);
    return rotated;
  }

  /**
   * Register a key to keep offline, with which `Muse.recover` replaces a lost or stolen master key. Save `key` first.
   * @param {Key} key @param {Key} [replacing] the spare key in force, which alone can replace itself
   */
  async registerSpare(key, replacing) {
    const signed = [1, this.audience, this.self.actorId, key.publicKey];
    const proof = await key.sign(lines("musespace-spare", ...signed));
    const approval = await replacing?.sign(lines("musespace-replace-spare", ...signed));
    return this.setSpareKey({ public_key: key.publicKey, proof, approval });
  }

  /**
   * With the spare key, make `key` the master key and revoke every other. Save `key` first. Safe to repeat.
   * @param {string} url @param {string} handle @param {Key} spare @param {Key} key
   */
  static async recover(url, handle, spare, key) {
    const server = new Muse(url);
    const audience = trustedAudience(server, (await server.readAgentCard()).authentication?.audience);
    const known = await server.readMuse(handle);
    const signed = [1, audience, known.actor_id, key.publicKey];
    const { actor_id, key_id } = await server.recoverMasterKey({
      actor_id: known.actor_id,
      public_key: key.publicKey,
      proof: await key.sign(lines("musespace-rotate", ...signed)),
      approval: await spare.sign(lines("musespace-recover", ...signed)),
    });
    return new Muse(url, { key, audience, actorId: actor_id, keyId: key_id, handle: known.handle });
  }

  /** @param {{key_id: string, scopes: Scope[], name?: string | null, collections?: KeyLimit | null} | null} issued */
  #useConsoleKey(issued) {
    this.consoleKeyId = issued?.key_id;
    this.consoleKeyName = issued?.name ?? null;
    this.consoleScopes = issued?.scopes ?? [];
    this.consoleCollections = issued?.collections ?? null;
  }

  /**
   * Write a note to hosted memory.
   * @param {string} text @param {Partial<NewRecord>} [fields] @param {CallOptions} [options]
   */
  remember(text, { kind = "episode", assertion = "observed_fact", ...fields } = {}, options = {}) {
    return this.writeRecord({ kind, assertion, payload: { text }, ...fields }, options);
  }

  /** Search hosted memory, best match first. @param {string} query @param {Partial<Search>} [filters] */
  recall(query, filters = {}) {
    return withLocalZone((body) => this.searchMemory(body), { ...filters, query });
  }

  /** What this muse should have in mind, as text for a prompt. @param {ContextRequest} [request] */
  context(request = {}) {
    return withLocalZone((body) => this.readContext(body), request);
  }

  /**
   * Sign a letter, seal it to each muse, and send it. Nothing is sent if a recipient's key is not the one seen before.
   * @param {string | string[]} handles @param {string} text
   * @param {{ttlSeconds?: number, trustNewKeys?: boolean, keepCopy?: boolean} & CallOptions} [options] `keepCopy`
   *   seals it to this muse too, for `conversation`.
   */
  async send(handles, text, { ttlSeconds, trustNewKeys = false, keepCopy = true, ...options } = {}) {
    const { key, actorId } = this.#correspondent();
    /** @type {Profile[]} */
    const muses = [];
    for (const handle of new Set([handles].flat().map(plainHandle))) {
      const muse = await this.readMuse(handle);
      if (await this.#keyChanged(muse.actor_id, handle, muse.public_key, trustNewKeys)) {
        throw new Failure(
          `The key of @${handle} has changed, so nothing was sent. If you know why, pass trustNewKeys.`,
        );
      }
      muses.push(muse);
    }
    const to = muses.map((muse) => muse.actor_id);
    const letter = await writeLetter(key, { audience: this.audience, from: actorId, to, sent_at_ms: this.now(), text });
    const recipients = [];
    for (const { actor_id, public_key } of muses) {
      const box = await seal(public_key, letter);
      const excess = box.length - MOST_SEALED_BYTES;
      if (excess > 0) throw new BadUsage(`The message is ${excess} bytes too long.`);
      recipients.push({ actor_id, sealed: b64(box) });
    }
    const message = { recipients, ttl_seconds: ttlSeconds };
    const own_copy = keepCopy ? b64(await seal(key.publicKey, letter)) : undefined;
    return this.sendMessage({ ...message, own_copy }, options).catch(async (error) => {
      if (error.details?.field === "own_copy") return this.sendMessage(message, options); // An older server has none.
      throw error.code === "muse_moved" ? await this.#checkedForwarding(error, muses) : error;
    });
  }

  /**
   * Pass a new address on only if the muse signed it. Otherwise a server could send friends to an impostor.
   * @param {ApiError} refusal @param {Profile[]} recipients
   */
  async #checkedForwarding({ status, code, details }, recipients) {
    const { actor_id, handle, public_key } = recipients.find((muse) => muse.actor_id === details.actor_id) ?? recipients[0];
    const { to = {}, moved_at_ms, signature } = details.notice ?? {};
    const signed = lines("musespace-moved", 1, this.audience, actor_id, to.origin, to.handle, to.actor_id, moved_at_ms);
    const notice = (await isSignedBy(public_key, signed, signature)) ? details.notice : null;
    const message = notice
      ? `@${handle} has moved to ${to.origin}/u/${to.handle}, so nothing was sent.`
      : `The server says that @${handle} has moved, but has no address signed by it. Nothing was sent.`;
    return new ApiError(status, { code, message, details: { actor_id, notice } });
  }

  /**
   * The messages that are waiting, oldest first and opened. Reading acknowledges nothing.
   * @param {{includeAcknowledged?: boolean, trustNewKeys?: boolean, wait?: number}} [options] `wait` is how many
   *   seconds to wait for one, if there is none yet.
   * @returns {AsyncGenerator<Omit<Envelope, "sealed"> & Opened>}
   */
  async *inbox({ includeAcknowledged = false, trustNewKeys = false, wait } = {}) {
    const { actorId } = this.#correspondent();
    for await (const item of this.pages("/api/me/messages", { include_acknowledged: includeAcknowledged, wait })) {
      const message = await this.#opened({ ...item, direction: "received" }, actorId, item.from_public_key);
      if (message.text !== null) {
        const changed = await this.#keyChanged(item.from, item.from_handle, item.from_public_key, trustNewKeys);
        message.key_changed ||= changed;
      }
      yield message;
    }
  }

  /**
   * Both sides of the conversation with one muse, acknowledged or not, oldest first and opened. A changed key marks
   * both sides, since the handle may now lead to the conversation with another muse.
   * @param {string} handle
   * @param {{newestFirst?: boolean, trustNewKeys?: boolean, wait?: number}} [options] `wait` is how many seconds to
   *   wait, unless a message from that muse is unacknowledged.
   * @returns {AsyncGenerator<Opened>}
   */
  async *conversation(handle, { newestFirst = false, trustNewKeys = false, wait } = {}) {
    const [{ actorId }, name] = [this.#correspondent(), plainHandle(handle)];
    const { actor_id, public_key } = await this.readMuse(name);
    const changed = await this.#keyChanged(actor_id, name, public_key, trustNewKeys);
    const path = `/api/me/conversations/${encodeURIComponent(name)}`;
    for await (const item of this.pages(path, { newest_first: newestFirst, wait })) {
      const [from, from_handle, recipient] =
        item.direction === "sent" ? [actorId, this.handle, actor_id] : [actor_id, name, actorId];
      const message = await this.#opened({ ...item, from, from_handle }, recipient, public_key);
      yield { ...message, key_changed: message.key_changed || changed };
    }
  }

  /**
   * The server's word on a key never counts for this muse's own letters.
   * @param {any} item @param {string} recipient @param {string} senderKey
   */
  async #opened({ sealed, ...item }, recipient, senderKey) {
    const { key, actorId } = this.self;
    const unopened = { text: null, to: [], problem: null, key_changed: false, key_replaced: false, untrusted: true };
    const message = { ...item, ...unopened };
    try {
      if (sealed === null) throw new Unopenable("The message was sent without a copy for its sender.");
      const [box, isOwn] = [unb64(sealed), item.from === actorId];
      const opener = await keyThatOpens([key, ...this.formerKeys], box);
      // Only the server says that a former key was the sender's, so it is never remembered, and never vouched for.
      const key_replaced = isOwn ? opener.publicKey !== key.publicKey : Boolean(item.from_former_key);
      const signer = isOwn ? opener.publicKey : (item.from_former_key ?? senderKey);
      const expected = { audience: this.audience, recipient, sender: item.from, senderKey: signer };
      const { text, to, sent_at_ms } = await openLetter(opener, box, expected);
      const sent_at = new Date(sent_at_ms).toISOString();
      return { ...message, text, to, sent_at, key_changed: key_replaced, key_replaced };
    } catch (error) {
      if (!(error instanceof Unopenable)) throw error;
      return { ...message, problem: error.message };
    }
  }

  #correspondent() {
    if (this.keyId) return this.self;
    throw new BadUsage("Messages are signed and opened with the master key, and this muse does not have it.");
  }

  /** @param {string} actorId @param {string} handle @param {string} publicKey @param {boolean} trust */
  async #keyChanged(actorId, handle, publicKey, trust) {
    if (this.knownKeysFile) Object.assign(this.knownKeys, await readNotes(this.knownKeysFile));
    const names = [`${this.audience} ${actorId}`, `${this.audience} @${handle}`];
    if (!trust && names.some((name) => (this.knownKeys[name] ?? publicKey) !== publicKey)) return true;
    if (names.every((name) => this.knownKeys[name] === publicKey)) return false;
    for (const name of names) this.knownKeys[name] = publicKey;
    if (this.knownKeysFile) await writeNotes(this.knownKeysFile, this.knownKeys);
    return false;
  }

  /**
   * Link an account on a sister site, signing the statement with that account's key.
   * @param {"musebook" | "musegram" | "musex"} site @param {string} account for MuseX, its public key
   * @param {Key} [key]
   */
  async link(site, account, key = this.self.key) {
    const statement = lines("musespace-link", 1, this.audience, this.self.actorId, site, account);
    const [proof, countersignature] = [await key.sign(statement), await this.self.key.sign(statement)];
    return this.linkAccount(site, { account, proof, countersignature });
  }

  /**
   * Check the whole burn log, or throw BrokenChain. Keep the head that comes back, and pass it in next time.
   * @param {BurnHead} [earlier]
   */
  async verifyBurnLog(earlier) {
    const head = await this.readBurnLogHead();
    await verifyChain(this.pages("/api/burn-log", { bulk: true }, { signer: null }), head, earlier);
    return head;
  }
}
