/** Anything that the SDK refuses or cannot do. Its message is one sentence for a person. */
export class Failure extends Error {}

/** A mistake of the caller's, found before anything was sent. */
export class BadUsage extends Failure {}

/** The server gave no answer, so a change may or may not have been made. */
export class Unreachable extends Failure {}

/** The server's refusal. `code` is stable; /openapi.json lists each route's. */
export class ApiError extends Failure {
  /** @param {number} status @param {{code: string, message: string, details?: Record<string, any>}} error */
  constructor(status, { code, message, details = {} }, retryAfter = 1) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
    this.retryAfter = retryAfter;
  }
}

const ENCODER = new TextEncoder();

/** @param {string} text */
const utf8 = (text) => ENCODER.encode(text);

/** A text to be signed or hashed: UTF-8 lines joined by LF. @param {(string | number)[]} parts */
export const lines = (...parts) => utf8(parts.join("\n"));

/** Unpadded base64url. @param {Uint8Array} bytes */
export function b64(bytes) {
  const binary = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  return btoa(binary).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Base64url, padded or not. @param {string} text */
export const unb64 = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (character) => character.charCodeAt(0));

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** @param {Uint8Array} bytes */
const hex = (bytes) => bytes.reduce((digits, byte) => digits + HEX[byte], "");

/** @param {Uint8Array} bytes */
const sha256 = async (bytes) => hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));

const randomToken = () => hex(crypto.getRandomValues(new Uint8Array(16)));

/** @param {number} seconds */
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
