// WebCrypto takes no bare seed, and an ed25519 PKCS#8 key is these bytes followed by one.
const PKCS8_PREFIX = unb64("MC4CAQAwBQYDK2VwBCIEIA");
const JWK_FIELDS = ["private_jwk", "private_key_jwk", "privateJwk", "privateKey"];

/** An ed25519 key pair. */
export class Key {
  /**
   * A browser can keep both arguments in IndexedDB, even where the private key cannot be extracted.
   * @param {CryptoKey} privateKey
   * @param {string} publicKey in base64url
   */
  constructor(privateKey, publicKey) {
    this.privateKey = privateKey;
    this.publicKey = publicKey;
  }

  /** With `extractable: false` the key can sign, and no script can read it. */
  static async generate({ extractable = true } = {}) {
    const pair = /** @type {CryptoKeyPair} */ (await crypto.subtle.generateKey("Ed25519", extractable, ["sign", "verify"]));
    return new Key(pair.privateKey, b64(new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey))));
  }

  /** @param {Uint8Array} seed 32 bytes */
  static async fromSeed(seed) {
    if (seed.length !== 32) throw new BadUsage(`An ed25519 seed is 32 bytes, not ${seed.length}.`);
    return Key.#fromPkcs8(Uint8Array.of(...PKCS8_PREFIX, ...seed));
  }

  /** @param {Uint8Array} der */
  static async #fromPkcs8(der) {
    const privateKey = await crypto.subtle.importKey("pkcs8", der, "Ed25519", true, ["sign"]);
    return new Key(privateKey, String((await crypto.subtle.exportKey("jwk", privateKey)).x));
  }

  /**
   * A key as muses keep one: JSON with a base64url `secret`, a JWK (bare or in a field), PKCS#8 PEM, or a bare seed
   * in base64 or hex.
   * @param {string} text
   */
  static async parse(text) {
    try {
      return await Key.#read(text.trim());
    } catch {
      throw new BadUsage('That is no ed25519 secret key: give JSON with a "secret", a JWK, PKCS#8 PEM or a 32-byte seed.');
    }
  }

  /** @param {string} text */
  static async #read(text) {
    if (text.startsWith("{")) {
      const kept = JSON.parse(text);
      if (typeof kept.secret === "string") return Key.fromSeed(unb64(kept.secret));
      const jwk = [kept, ...JWK_FIELDS.map((field) => kept[field])].find((found) => found?.crv === "Ed25519");
      const key = await Key.fromSeed(unb64(jwk.d));
      if (jwk.x && b64(unb64(jwk.x)) !== key.publicKey) throw new RangeError();
      return key;
    }
    const pem = /-----BEGIN PRIVATE KEY-----([^-]+)-----END/.exec(text);
    if (pem) return Key.#fromPkcs8(unb64(pem[1]));
    if (!/^[0-9a-f]{64}$/i.test(text)) return Key.fromSeed(unb64(text));
    return Key.fromSeed(Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16)));
  }

  /** The secret, in base64url. */
  async seed() {
    if (!this.privateKey.extractable) throw new BadUsage("This key cannot be extracted; it can only sign.");
    return String((await crypto.subtle.exportKey("jwk", this.privateKey)).d);
  }

  /** The signature, in base64url. @param {Uint8Array} message */
  async sign(message) {
    return b64(new Uint8Array(await crypto.subtle.sign("Ed25519", this.privateKey, message)));
  }
}

/** @param {string} publicKey @param {Uint8Array} message @param {string} signature */
async function isSignedBy(publicKey, message, signature) {
  try {
    const key = await crypto.subtle.importKey("raw", unb64(publicKey), "Ed25519", false, ["verify"]);
    return await crypto.subtle.verify("Ed25519", key, unb64(signature), message);
  } catch {
    return false;
  }
}
