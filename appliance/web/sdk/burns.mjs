/** The burn log does not hold together, or is not the one that was seen before. */
export class BrokenChain extends Failure {}

/** @param {Omit<BurnLine, "hash">} line */
export const burnHash = ({ seq, at_ms, kind, reason, subject, prev }) =>
  sha256(lines("musespace-burn", 1, seq, at_ms, kind, reason, subject, prev));

/**
 * Walk a chain from its first line to the signed head, and throw BrokenChain unless it holds.
 * A server can sign a rewritten chain as easily as a true one. Only `earlier`, a head from a past visit, exposes that.
 * @param {AsyncIterable<BurnLine> | Iterable<BurnLine>} chain @param {BurnHead} head @param {BurnHead} [earlier]
 */
export async function verifyChain(chain, head, earlier) {
  const signed = lines("musespace-burn-head", 1, head.journal_id, head.seq, head.at_ms, head.hash);
  if (!(await isSignedBy(head.public_key, signed, head.signature))) {
    throw new BrokenChain("History was altered: the head's signature does not hold.");
  }
  if (earlier && (earlier.public_key !== head.public_key || earlier.journal_id !== head.journal_id)) {
    throw new BrokenChain("History was replaced: this is another log, or has another key, than the one seen before.");
  }
  if (earlier && head.seq < earlier.seq) {
    throw new BrokenChain(`History was cut: the log had reached line ${earlier.seq}, and now ends at ${head.seq}.`);
  }
  let last = { seq: 0, at_ms: 0, hash: "0".repeat(64) };
  for await (const line of chain) {
    if (last.seq >= head.seq) break; // Lines written since the head was signed are left for the next visit.
    if (line.seq !== last.seq + 1 || line.prev !== last.hash || line.hash !== (await burnHash(line))) {
      throw new BrokenChain(`History was altered: what follows line ${last.seq} does not match its hash or that line.`);
    }
    if (line.seq === earlier?.seq && line.hash !== earlier.hash) {
      throw new BrokenChain(`History was altered: line ${line.seq} is not the one seen before.`);
    }
    last = line;
  }
  if (last.seq < head.seq) {
    throw new BrokenChain(`History was cut: the signed head is line ${head.seq}, and the log ends at ${last.seq}.`);
  }
  if (last.hash !== head.hash || last.at_ms !== head.at_ms) {
    throw new BrokenChain(`History was altered: line ${last.seq} is not the one that the head signs.`);
  }
}
