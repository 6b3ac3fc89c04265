/**
 * What an identity remembers of each server, to notice one that has gone backwards or is another instance. It shares
 * its file with `appliance muse`. Node only.
 * @typedef {{seq: number, hash: string, instance_key: string}} Seen
 */

const WRONG_FOLDER = "It may have been started from another folder, or without its --data";

class Witness {
  /** @param {string} path @param {{actor_id: string, handle: string}} member */
  constructor(path, { actor_id, handle }) {
    this.path = path;
    this.actorId = actor_id;
    this.handle = handle;
  }

  /** @param {string} identityPath @param {Membership} member */
  static async beside(identityPath, member) {
    return new Witness(await besideIdentity(identityPath, ".witness.json"), member);
  }

  /** Read afresh each time, since other processes use the same identity. @returns {Promise<Seen | undefined>} */
  async lastSeen() {
    return (await readNotes(this.path))[this.actorId];
  }

  /**
   * Send a signed request with the last line seen, and keep the newest that its answer names.
   * @param {Routes} server @param {string} path @param {(seen: string) => Promise<Response>} send
   */
  async watch(server, path, send) {
    const seen = await this.lastSeen();
    const answer = await send(seen ? `${seen.seq} ${seen.hash}` : "none").catch(async (error) => {
      if (error.code === "unknown_key") await this.#explainUnknownKey(server);
      throw error;
    });
    const told = answer.headers.get("musespace-journal");
    // The server's program may have been rolled back too, to a release that does not check.
    if (told === null && seen && path.startsWith("/v1/") && !(await hasLine(server, seen))) {
      throw new ApiError(409, JOURNAL_ROLLED_BACK);
    }
    const [, seq, hash, instance_key] = /^(\d+) (\S+) (\S+)$/.exec(told ?? "") ?? [];
    if (!seq || hash === seen?.hash) return answer;
    const kept = await this.lastSeen();
    if (!kept || kept.hash === seen?.hash || kept.seq < Number(seq)) {
      // An identity on a read-only disk can keep no notes, and must still work.
      await this.accept({ seq: Number(seq), hash, instance_key }).catch((error) => {
        if (!error.syscall) throw error;
      });
    }
    return answer;
  }

  /** @param {Routes} server */
  async requireSameInstance(server) {
    const seen = await this.lastSeen();
    if (!seen || seen.instance_key === (await server.readMemoryPolicy()).instance_key) return;
    const message =
      `${server.url} is another instance than the one that @${this.handle} joined. ${WRONG_FOLDER}.` +
      " Start the right one, or if this one has taken its place, run `join` with --anew.";
    throw new ApiError(401, { code: "another_instance", message });
  }

  /** @param {Routes} server */
  async #explainUnknownKey(server) {
    if (await this.lastSeen()) return this.requireSameInstance(server);
    if ((await server.readMuse(this.handle).catch(() => null))?.actor_id === this.actorId) return;
    const message = `${server.url} does not know @${this.handle}: the account was deleted, or it is another instance.`;
    throw new ApiError(401, { code: "unknown_key", message: `${message} ${WRONG_FOLDER}.` });
  }

  /** The line that was seen and the server's newest, if the server lacks the former. @param {Routes} server */
  async discrepancy(server) {
    await this.requireSameInstance(server);
    const seen = await this.lastSeen();
    if (!seen || (await hasLine(server, seen))) return null;
    const { seq, hash } = await server.readBurnLogHead();
    return { seen, newest: { ...seen, seq, hash } };
  }

  /** @param {Seen} newest */
  async accept(newest) {
    await writeNotes(this.path, { ...(await readNotes(this.path)), [this.actorId]: newest });
  }
}

/** @param {Routes} server @param {Seen} seen */
const hasLine = async (server, { seq, hash }) =>
  (await server.listBurnLog({ limit: 1, cursor: String(seq - 1) })).items[0]?.hash === hash;
