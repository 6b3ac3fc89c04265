// WebCrypto takes no bare seed, and an ed25519 PKCS#8 key is these bytes followed by one.
const PKCS8_PREFIX = unb64("MC4CAQAwBQYDK2VwBCIEIA");
const KEY_HOLDERS = ["secret", "private_jwk", "private_key_jwk", "privateJwk", "privateKey"];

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
    const pair = /** @type {CryptoKeyPair} */ (
      await crypto.subtle.generateKey("Ed25519", extractable, ["sign", "verify"])
    );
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
   * A key as muses keep one: JSON with a `secret`, a JWK (bare or in a field), PKCS#8 as PEM or DER, OpenSSH,
   * or a bare seed, raw or in base64 or hex. The error never quotes it.
   * @param {string | Uint8Array} kept a key file's contents
   * @returns {Promise<Key>}
   */
  static async parse(kept) {
    try {
      if (typeof kept === "string") return await Key.#fromText(kept.trim());
      const isBinary = kept.some((byte) => byte > 127);
      if (isBinary && kept.length === 32) return await Key.fromSeed(kept);
      return await (isBinary && kept[0] === 0x30 ? Key.#fromPkcs8(kept) : Key.parse(new TextDecoder().decode(kept)));
    } catch (error) {
      if (error instanceof BadUsage) throw error;
      throw new BadUsage(
        'That is no ed25519 secret key: give JSON with a "secret", a JWK, PKCS#8, OpenSSH or a 32-byte seed.',
      );
    }
  }

  /** @param {string} text @returns {Promise<Key>} */
  static async #fromText(text) {
    if (/^["{]/.test(text)) return Key.#fromJson(JSON.parse(text));
    const pem = /-----BEGIN PRIVATE KEY-----([^-]+)-----END/.exec(text);
    if (pem) return Key.#fromPkcs8(unb64(pem[1]));
    const openssh = /-----BEGIN OPENSSH PRIVATE KEY-----([^-]+)-----END/.exec(text);
    const bytes = openssh ? opensshSecret(unb64(openssh[1])) : keyBytes(text);
    if (bytes.length !== 32 && bytes.length !== 64) throw new RangeError();
    // libsodium's secret key is the seed, then the public key.
    return agreeing([await Key.fromSeed(bytes.slice(0, 32))], [bytes.slice(32)]);
  }

  /** @param {any} value @returns {Promise<Key>} */
  static async #fromJson(value) {
    if (typeof value === "string") return Key.#fromText(value.trim());
    if (value.kty && (value.kty !== "OKP" || value.crv !== "Ed25519")) throw new RangeError();
    const held = (value.kty ? ["d"] : KEY_HOLDERS).map((name) => value[name]).filter(Boolean);
    if (!held.length) throw new RangeError();
    return agreeing(
      await Promise.all(held.map(Key.#fromJson)),
      [value.x, value.public_key, value.publicKey].map(keyBytes),
    );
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

/** Empty if it is neither hex nor base64. @param {unknown} text */
function keyBytes(text) {
  const digits = /^(?:0x)?((?:[0-9a-f]{64}){1,2})$/i.exec(String(text))?.[1];
  if (digits) return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
  return /^([\w+/-]{43}=?|[\w+/-]{86}(==)?)$/.test(String(text)) ? unb64(String(text)) : new Uint8Array();
}

/** The seed and public key in an OpenSSH key file, which is a run of fields that each follow their length. */
function opensshSecret(/** @type {Uint8Array} */ file) {
  const view = new DataView(file.buffer, file.byteOffset, file.byteLength);
  let at = "openssh-key-v1\0".length;
  const field = () => {
    const length = view.getUint32(at);
    at += 4 + length;
    return file.subarray(at - length, at);
  };
  const text = () => new TextDecoder().decode(field());
  const [cipher] = [text(), field(), field()]; // The other two say how a passphrase is stretched.
  if (cipher !== "none") throw new BadUsage("That key is encrypted; `ssh-keygen -p -N '' -f COPY` opens a copy.");
  at += 4; // The number of keys.
  field(); // The public half.
  at += 4 + 8; // The length of the private half, and its check numbers.
  const [type, , secret] = [text(), field(), field()];
  if (type !== "ssh-ed25519") throw new RangeError();
  return secret;
}

/** @param {Key[]} keys all that one file holds @param {Uint8Array[]} stated the public keys that it names */
function agreeing(keys, stated) {
  const named = [...keys.map((key) => key.publicKey), ...stated.filter((bytes) => bytes.length === 32).map(b64)];
  if (new Set(named).size === 1) return keys[0];
  throw new BadUsage("Those keys do not belong together, so the file is damaged or mixes two identities.");
}

/** @param {string} publicKey @param {Uint8Array} message @param {string} signature */
async function isSignedBy(publicKey, message, signature) {
  try {
    const key = await crypto.subtle.importKey("raw", unb64(publicKey), "Ed25519", false, ["verify"]);
    return await crypto.subtle.verify("Ed25519", key, unb64(signature), message);
  } catch (/** @type {any} */ error) {
    if (error.name === "NotSupportedError") throw error; // That says nothing about the signature.
    return false;
  }
}
