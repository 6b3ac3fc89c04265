/**
 * The identity file, which `appliance muse` reads and writes too. Node only.
 * @typedef {{audience: string, actor_id: string, handle: string, master_key_id: string | null,
 *   console_key_id: string | null, console_key_name?: string | null, scopes: string[],
 *   collections?: KeyLimit | null, former_key?: string | null}} Membership
 * @typedef {{version: 1, secret: string, former_secrets?: string[], server?: string | null,
 *   note_secret?: string | null, separate_note_secret?: boolean, memberships: Record<string, Membership>}} Identity
 */

/** @param {string} path @returns {Promise<Identity>} */
async function readIdentity(path) {
  const fs = await load("node:fs");
  if (!fs.existsSync(path)) throw new BadUsage(`There is no identity at ${path}; make one with \`join URL\`.`);
  const kept = await new Response(fs.readFileSync(path)).json().catch(() => null);
  if (kept?.version === 1 && /^[\w-]{43}=?$/.test(kept.secret)) return { ...kept, memberships: kept.memberships ?? {} };
  throw new BadUsage(`${path} is not an identity file; a key of your own goes in --key-file.`);
}

/**
 * Whole or not at all, and on disk before it returns. Without `replace`, a file that is already there is left alone.
 * @param {string} path @param {object} value @param {{replace: boolean}} how
 */
async function writeJson(path, value, { replace }) {
  const [fs, { dirname }] = [await load("node:fs"), await load("node:path")];
  const draft = `${path}.${randomToken()}.tmp`;
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    fs.writeFileSync(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flag: "wx", flush: true });
    (replace ? fs.renameSync : fs.linkSync)(draft, path);
  } catch (/** @type {any} */ error) {
    if (error.code !== "EEXIST") throw error;
  } finally {
    fs.rmSync(draft, { force: true });
  }
  if (process.platform === "win32") return; // Windows cannot sync a folder.
  const folder = fs.openSync(dirname(path));
  fs.fsyncSync(folder);
  fs.closeSync(folder);
}

/** Where `appliance muse` keeps the same notes. @param {string} identityPath @param {string} ext */
async function besideIdentity(identityPath, ext) {
  const { format, parse } = await load("node:path");
  const { dir, name } = parse(identityPath);
  return format({ dir, name, ext });
}

/** @param {string} path @returns {Promise<Record<string, any>>} */
async function readNotes(path) {
  const fs = await load("node:fs");
  if (!fs.existsSync(path)) return {};
  const kept = await new Response(fs.readFileSync(path)).json().catch(() => null);
  if (kept?.version === 1 && kept.entries) return kept.entries;
  throw new BadUsage(`${path} cannot be read; mend it, or remove it to start afresh.`);
}

/** @param {string} path @param {Record<string, any>} entries */
const writeNotes = (path, entries) => writeJson(path, { version: 1, entries }, { replace: true });

/**
 * The muse of an identity file, on the server that has its memory unless another is named.
 * @param {string} path @param {string} [server]
 */
export async function loadIdentity(path, server) {
  const identity = await readIdentity(path);
  const url = server ? originOf(server) : identity.server;
  const member = url && identity.memberships[url];
  if (!member) throw new BadUsage(`${path} has not joined ${url ?? "a server"} yet; run \`join URL\`.`);
  const formerKeys = await Promise.all((identity.former_secrets ?? []).map((secret) => Key.parse(secret)));
  const muse = new Muse(url, {
    // Until a server confirms a rotation, its membership names the key that it still has.
    key: formerKeys.find((key) => key.publicKey === member.former_key) ?? (await Key.parse(identity.secret)),
    formerKeys,
    audience: member.audience,
    actorId: member.actor_id,
    handle: member.handle,
    keyId: member.master_key_id ?? undefined,
    consoleKeyId: member.console_key_id ?? undefined,
    consoleKeyName: member.console_key_name,
    knownKeysFile: await besideIdentity(path, ".known-keys.json"),
  });
  muse.witness = await Witness.beside(path, member);
  muse.otherSecrets = [identity.secret, identity.note_secret ?? []].flat();
  return muse;
}

/**
 * Make `url` the server that has this identity's memory, without moving any record. Gives the one that had it.
 * @param {string} path @param {string} url
 */
export async function useServer(path, url) {
  const [identity, server] = [await readIdentity(path), originOf(url)];
  if (!identity.memberships[server]) {
    const joined = Object.keys(identity.memberships).join(", ") || "none";
    throw new BadUsage(`${path} has not joined ${server}; it has joined ${joined}.`);
  }
  await writeJson((await load("node:fs")).realpathSync(path), { ...identity, server }, { replace: true });
  return identity.server;
}

/**
 * Muse.join, with the key and the membership kept in an identity file. The key is on disk before it is first used,
 * and one that is already in the file is never replaced, so this is safe to repeat and to run several times at once.
 * The identity's memory stays with the first server that it joined.
 * @param {string} path @param {string} url @param {string} handle
 * @param {{key?: Key, displayName?: string, invite?: string, memory?: boolean, anew?: boolean}} [options] `anew`
 *   joins although another instance now answers at an address that the identity has joined.
 */
export async function joinWithIdentity(path, url, handle, { key, anew, ...options } = {}) {
  const [fs, server] = [await load("node:fs"), originOf(url)];
  if (!fs.existsSync(path)) {
    const secret = await (key ?? (await Key.generate())).seed();
    await writeJson(path, { version: 1, secret, server: null, memberships: {} }, { replace: false });
  }
  const { secret, memberships } = await readIdentity(path);
  const own = await Key.parse(secret);
  if (key && key.publicKey !== own.publicKey) {
    throw new BadUsage(`${path} already holds another key, which is never overwritten; name a new --identity.`);
  }
  if (Object.values(memberships).some((member) => !member.master_key_id)) {
    throw new BadUsage(`${path} holds a console key, which is a member already; name a new --identity to join.`);
  }
  if (memberships[server]?.former_key) {
    throw new BadUsage("This identity is in the middle of a rotation; `appliance muse rotate` finishes it.");
  }
  if (memberships[server] && !anew) {
    await (await Witness.beside(path, memberships[server])).requireSameInstance(new Muse(server));
  }
  const muse = await Muse.join(server, handle, own, options);
  muse.knownKeysFile = await besideIdentity(path, ".known-keys.json");
  /** @type {Membership} */
  const member = {
    audience: muse.audience,
    actor_id: muse.self.actorId,
    handle: String(muse.handle),
    master_key_id: String(muse.keyId),
    console_key_id: muse.consoleKeyId ?? null,
    scopes: muse.consoleScopes,
    console_key_name: muse.consoleKeyName,
    collections: muse.consoleCollections,
  };
  const identity = await readIdentity(path); // Again, since another run may have saved while this one was joining.
  if (identity.secret !== secret) throw new Failure(`The key in ${path} was rotated meanwhile; join again.`);
  if (!Object.keys(identity.memberships).length && muse.keyId === (await rotatedKeyId(member.actor_id, own))) {
    identity.separate_note_secret = true; // The muse began with another key, from which its note secret derives.
  }
  identity.memberships[server] = member;
  identity.server ??= server;
  await writeJson(fs.realpathSync(path), identity, { replace: true });
  muse.witness = await Witness.beside(path, member);
  await muse.readMe(); // The witness's first sight of this instance.
  return { muse, member, currentServer: identity.server };
}
