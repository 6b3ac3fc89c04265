// Checks a burn log without taking the server's word. client/burn_log.py makes the same checks in a terminal.

import { Explained } from "./errors.js";
import { request } from "./request.js";

const GENESIS = "0".repeat(64);
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const utf8 = new TextEncoder();

/** The log is false, which is different from its being out of reach. `harm` is altered, cut or replaced. */
export class Broken extends Error {
  constructor(harm, message) {
    super(message);
    this.harm = harm;
  }
}

async function get(target, attempts = 5) {
  try {
    return await request("GET", target);
  } catch (error) {
    if (error.status !== 429 || attempts === 1) throw error;
    await new Promise((resume) => setTimeout(resume, 1000 * error.retryAfter));
    return get(target, attempts - 1);
  }
}

const unb64 = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

async function hashOf({ seq, at_ms, kind, reason, subject, prev }) {
  const text = ["musespace-burn", 1, seq, at_ms, kind, reason, subject, prev].join("\n");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", utf8.encode(text)));
  return digest.reduce((hex, byte) => hex + HEX[byte], "");
}

async function isSigned({ version, journal_id, seq, at_ms, hash, public_key, signature }) {
  const text = ["musespace-burn-head", version, journal_id, seq, at_ms, hash].join("\n");
  try {
    const key = await crypto.subtle.importKey("raw", unb64(public_key), "Ed25519", false, ["verify"]);
    return await crypto.subtle.verify("Ed25519", key, unb64(signature), utf8.encode(text));
  } catch (error) {
    if (error.name === "NotSupportedError") throw new Explained("This browser is too old to check Ed25519 signatures.");
    return false;
  }
}

async function checkHead(head, earlier) {
  if (!(await isSigned(head))) throw new Broken("altered", "The head's signature does not hold.");
  if (earlier && (head.public_key !== earlier.public_key || head.journal_id !== earlier.journal_id)) {
    throw new Broken("replaced", "This is another log, or has another key, than the one that you saw before.");
  }
  if (earlier && head.seq < earlier.seq) {
    throw new Broken("cut", `The log had reached line ${earlier.seq}, and now ends at ${head.seq}.`);
  }
}

/**
 * Walks the chain up to the signed head, and returns {head, lines}. `earlier` is the head from a past visit, if any.
 * `verified` are the lines that an earlier call returned, which are not fetched again.
 * `onprogress` is given the number of lines checked, and the number that there are.
 */
export async function verify(earlier, verified, onprogress) {
  if (!crypto.subtle) throw new Explained("Browsers check hashes only on HTTPS and on localhost, and this page is on neither.");
  const head = await get("/api/burn-log/head");
  await checkHead(head, earlier);
  const lines = [...verified];
  let last = lines.at(-1) ?? { seq: 0, at_ms: 0, hash: GENESIS };
  while (last.seq < head.seq) {
    onprogress(last.seq, head.seq);
    // Lines written since the head was signed are left for the next visit.
    const page = (await get(`/api/burn-log?bulk=true&cursor=${last.seq}`)).items.slice(0, head.seq - last.seq);
    if (!page.length) throw new Broken("cut", `The signed head is line ${head.seq}, and the log ends at ${last.seq}.`);
    const hashes = await Promise.all(page.map(hashOf));
    for (const [index, line] of page.entries()) {
      if (line.seq !== last.seq + 1) throw new Broken("altered", `Line ${last.seq} is followed by line ${line.seq}.`);
      if (line.prev !== last.hash || line.hash !== hashes[index]) {
        throw new Broken("altered", `Line ${line.seq} does not match its hash or the line before it.`);
      }
      if (line.seq === earlier?.seq && line.hash !== earlier.hash) {
        throw new Broken("altered", `Line ${line.seq} is not the one that you saw before.`);
      }
      lines.push((last = line));
    }
  }
  if (last.hash !== head.hash || last.at_ms !== head.at_ms) {
    throw new Broken("altered", `Line ${last.seq} is not the one that the head signs.`);
  }
  return { head, lines };
}
