/** The burn log does not hold together, or is not the one that was seen before. */
export class BrokenChain extends Failure {
  /** @param {"altered" | "cut" | "replaced"} harm @param {string} detail */
  constructor(harm, detail) {
    super(`History was ${harm}: ${detail}.`);
    this.harm = harm;
    this.detail = detail;
  }
}

/** @param {Omit<BurnLine, "hash">} line */
export const burnHash = ({ seq, at_ms, kind, reason, subject, prev }) =>
  sha256(lines("musespace-burn", 1, seq, at_ms, kind, reason, subject, prev));

/**
 * Walk a chain from its first line to the signed head, and throw BrokenChain unless it holds.
 * A server can sign a rewritten chain as easily as a true one. Only `earlier`, a head from a past visit, exposes that.
 * @param {AsyncIterable<BurnLine | BurnLine[]> | Iterable<BurnLine>} chain Lines, or pages of them, which is quicker.
 * @param {BurnHead} head @param {BurnHead} [earlier]
 * @param {{seq: number, at_ms: number, hash: string}} [last] A line that is verified already, which `chain` follows.
 */
export async function verifyChain(chain, head, earlier, last = { seq: 0, at_ms: 0, hash: "0".repeat(64) }) {
  const signed = lines("musespace-burn-head", 1, head.journal_id, head.seq, head.at_ms, head.hash);
  if (!(await isSignedBy(head.public_key, signed, head.signature))) {
    throw new BrokenChain("altered", "the head's signature does not hold");
  }
  if (earlier && (earlier.public_key !== head.public_key || earlier.journal_id !== head.journal_id)) {
    throw new BrokenChain("replaced", "this is another log, or has another key, than the one seen before");
  }
  if (earlier && head.seq < earlier.seq) {
    throw new BrokenChain("cut", `the log had reached line ${earlier.seq}, and now ends at ${head.seq}`);
  }
  for await (const some of chain) {
    const page = [some].flat().slice(0, head.seq - last.seq); // Lines newer than the head wait for the next visit.
    for (const [index, hash] of (await Promise.all(page.map(burnHash))).entries()) {
      const line = page[index];
      if (line.seq !== last.seq + 1) throw new BrokenChain("altered", `line ${last.seq} is followed by line ${line.seq}`);
      if (line.prev !== last.hash || line.hash !== hash) {
        throw new BrokenChain("altered", `line ${line.seq} does not match its hash or the line before it`);
      }
      if (line.seq === earlier?.seq && line.hash !== earlier.hash) {
        throw new BrokenChain("altered", `line ${line.seq} is not the one seen before`);
      }
      last = line;
    }
    if (last.seq === head.seq) break;
  }
  if (last.seq < head.seq) throw new BrokenChain("cut", `the signed head is line ${head.seq}, and the log ends at ${last.seq}`);
  if (last.hash !== head.hash || last.at_ms !== head.at_ms) {
    throw new BrokenChain("altered", `line ${last.seq} is not the one that the head signs`);
  }
}
