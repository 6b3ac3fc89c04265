// The operator's page's calls to its server. appliance/admin/sessions.py explains the key.

const KEY = "musespace-admin-key";
const TIMEOUT_MS = 30_000;

// The one place where a string becomes markup: a view, which the server has rendered with everything escaped.
const viewPolicy = globalThis.trustedTypes?.createPolicy("admin-view", { createHTML: (html) => html });

/** A request that failed. `status` is 0 if the server did not answer. */
export class Refusal extends Error {
  constructor(status, code, message) {
    super(message);
    Object.assign(this, { status, code });
  }
}

async function call(address, options = {}) {
  const headers = { [KEY]: localStorage.getItem(KEY) ?? "", ...options.headers };
  let answer, text;
  try {
    answer = await fetch(address, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await answer.text();
  } catch {
    throw new Refusal(0);
  }
  if (answer.ok) return text;
  const isOurs = answer.headers.get("content-type") === "application/json"; // A proxy's error page is not.
  const { code, message } = isOurs ? JSON.parse(text).error : {};
  throw new Refusal(isOurs ? answer.status : 0, code, message);
}

export async function post(address, fields) {
  const headers = { "content-type": "application/json" };
  return JSON.parse(await call(address, { method: "POST", headers, body: JSON.stringify(fields) }));
}

/** The view's <main> element, in a document of its own. */
export async function fetchView(name, query) {
  const html = await call(`/admin/views/${name}${query}`);
  return new DOMParser().parseFromString(viewPolicy?.createHTML(html) ?? html, "text/html").querySelector("main");
}

export async function signIn(link) {
  localStorage.setItem(KEY, (await post("/admin/actions/sign-in", { link })).key);
}

/** What to tell the operator. Other errors' own messages are written for agents, and name routes and fields. */
export function sentence(refusal) {
  if (refusal.code === "admin_refused" || refusal.code === "admin_link_refused") return refusal.message;
  if (refusal.code === "instance_superseded") return "Another copy has taken over, so this one changes nothing.";
  return {
    0: "The server did not answer.",
    400: "Something in that address or form is not valid.",
    403: "That did not come from this page. Reload it, and try again.",
    404: "That is gone already.",
    429: "That was too many requests. Wait a moment, and try again.",
    503: "The server cannot do that just now. Look for a problem under Health.",
  }[refusal.status] ?? "That failed, and the server's log says why.";
}
