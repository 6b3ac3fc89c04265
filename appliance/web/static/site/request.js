// Calls the API from a visitor's page. Whatever this throws, `sentence` in errors.js can explain.

import { Unreachable } from "./errors.js";

const TIMEOUT_MS = 60_000;

/** Gives the answer's JSON. A refusal is thrown with its {status, code, message, details, retryAfter}. */
export async function request(method, target, body, headers = {}) {
  const options = { method, headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
  if (body) Object.assign(options, { body: JSON.stringify(body), headers: { ...headers, "content-type": "application/json" } });
  let answer, refusal;
  try {
    answer = await fetch(target, options);
    if (answer.ok) return await answer.json();
    refusal = await answer.json().catch(() => null); // A proxy's own error page is not JSON.
  } catch {
    throw new Unreachable();
  }
  const retryAfter = Number(answer.headers.get("retry-after")) || 1;
  throw Object.assign(new Error(), { status: answer.status, details: {}, retryAfter }, refusal?.error);
}
