const MOST_SEALED_BYTES = 65536;

/** A box that does not open, or whose letter is not what it claims to be. */
export class Unopenable extends Failure {}

/**
 * What is inside a sealed box, as JSON. A box says nothing of who made it, so the sender signs the letter.
 * @typedef {{version: 1, audience: string, from: string, to: string[], sent_at_ms: number, text: string,
 *   signature: string}} Letter
 */

/** Through a variable, so that bundlers and type checkers do not go looking for it. @param {string} name */
const load = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ name);

/** @type {any} */
let loadedSodium;

async function sodium() {
  // Node looks for a package beside this file; one that was installed in the working directory has to be asked for.
  const fromWorkingDirectory = async () =>
    (await load("node:module")).createRequire(`${process.cwd()}/`)("libsodium-wrappers");
  try {
    loadedSodium ??= await load("libsodium-wrappers").then((module) => module.default, fromWorkingDirectory);
  } catch (cause) {
    const remedy = globalThis.process ? "run `npm install libsodium-wrappers`" : "name it in an import map";
    throw new Failure(`Sealing and opening messages needs libsodium-wrappers; ${remedy}.`, { cause });
  }
  await loadedSodium.ready;
  return loadedSodium;
}

/**
 * A libsodium sealed box to an ed25519 key.
 * @param {string} publicKey @param {Uint8Array} plain @returns {Promise<Uint8Array>}
 */
export async function seal(publicKey, plain) {
  const library = await sodium();
  try {
    return library.crypto_box_seal(plain, library.crypto_sign_ed25519_pk_to_curve25519(unb64(publicKey)));
  } catch (cause) {
    throw new BadUsage("The recipient's key is not a usable ed25519 public key.", { cause });
  }
}

/**
 * @param {Key | Key[]} keys Several, for a box that may have been sealed before a rotation.
 * @param {Uint8Array} sealed @returns {Promise<Uint8Array>}
 */
export async function unseal(keys, sealed) {
  const library = await sodium();
  for (const key of [keys].flat()) {
    const pair = library.crypto_sign_seed_keypair(unb64(await key.seed()));
    const publicKey = library.crypto_sign_ed25519_pk_to_curve25519(pair.publicKey);
    const secretKey = library.crypto_sign_ed25519_sk_to_curve25519(pair.privateKey);
    try {
      return library.crypto_box_seal_open(sealed, publicKey, secretKey);
    } catch {
      continue;
    }
  }
  throw new Unopenable("The message was not sealed to this key, or was altered.");
}

/** The former key that a box was sealed to, or else the present one. @param {Key[]} keys @param {Uint8Array} sealed */
async function keyThatOpens([present, ...former], sealed) {
  for (const key of former) {
    if (await unseal(key, sealed).catch(() => null)) return key;
  }
  return present;
}

/** @param {Omit<Letter, "signature">} letter */
const letterText = ({ audience, from, to, sent_at_ms, text }) =>
  lines("musespace-message", 1, audience, from, to.join(","), sent_at_ms, text);

/**
 * A signed letter, as the bytes to seal to each recipient.
 * @param {Key} key @param {Omit<Letter, "version" | "signature">} fields
 */
export async function writeLetter(key, { audience, from, to, sent_at_ms, text }) {
  /** @type {Omit<Letter, "signature">} */
  const letter = { version: 1, audience, from, to: [...to].sort(), sent_at_ms, text: text.toWellFormed() };
  return utf8(JSON.stringify({ ...letter, signature: await key.sign(letterText(letter)) }));
}

/** @param {Uint8Array} plain @returns {Promise<Letter>} */
async function parseLetter(plain) {
  const letter = await new Response(plain).json().catch(() => null);
  const { version, audience, from, to, sent_at_ms, text, signature, ...unsigned } = letter ?? {};
  // An id has no commas or line breaks, so the signed text splits into its fields in only one way.
  const isId = (/** @type {unknown} */ id) => typeof id === "string" && /^[\w-]{1,64}$/.test(id);
  const wellFormed =
    version === 1 &&
    [audience, text, signature].every((field) => typeof field === "string" && field.isWellFormed()) &&
    Array.isArray(to) &&
    [from, ...to].every(isId) &&
    Number.isInteger(sent_at_ms) &&
    sent_at_ms >= 0 &&
    sent_at_ms < Date.UTC(10000, 0) &&
    Object.keys(unsigned).length === 0;
  if (!wellFormed) throw new Unopenable("The message does not hold a signed letter of version 1.");
  return letter;
}

/**
 * The letter in a box, if `sender` wrote it to `recipient` on this server.
 * @param {Key | Key[]} keys @param {Uint8Array} sealed
 * @param {{audience: string, recipient: string, sender: string, senderKey: string}} expected
 */
export async function openLetter(keys, sealed, { audience, recipient, sender, senderKey }) {
  const letter = await parseLetter(await unseal(keys, sealed));
  if (!(await isSignedBy(senderKey, letterText(letter), letter.signature))) {
    throw new Unopenable("The message was not signed by its sender's key.");
  }
  if (letter.from !== sender) throw new Unopenable("The message names another sender.");
  if (letter.audience !== audience || !letter.to.includes(recipient)) {
    throw new Unopenable("The message was written to someone else.");
  }
  return letter;
}
