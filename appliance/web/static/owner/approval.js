// Shows a pairing's code until the muse answers it. Only the server's word ends the wait, so an outage does not.
import { Explained } from "../site/errors.js";
import { pause, setText } from "./forms.js";
import { connect } from "./session.js";

const POLL_MS = 1000;
const visitor = connect({ attempts: 1, timeoutSeconds: 10 });
const newestWait = new WeakMap(); // By box, so that a wait that ends late cannot hide the next one's code.

async function decision(pairing, signal, showProgress) {
  while (!signal.aborted) {
    let waitMs = POLL_MS;
    try {
      const latest = await visitor.readPairing(pairing.id, { signal });
      if (latest.status !== "pending") return latest;
      showProgress("Waiting for its answer…");
    } catch (error) {
      if (signal.aborted) break;
      if (error.code === "not_found") throw new Explained("The code has expired. Ask for a new one.");
      showProgress("The site is not answering just now. The code is still good, and this page keeps waiting.");
      waitMs *= error.retryAfter ?? 1;
    }
    await pause(waitMs, signal);
  }
  return null;
}

/** What an approved pairing grants, as a HeldKey keeps it. */
export const grantedBy = ({ actor_id: actorId, handle, key_id: keyId, key_expires_at: expiresAt }) => ({ actorId, handle, keyId, expiresAt });

/** Makes a code unusable. If the site cannot be reached, the code lasts out its ten minutes. */
const withdraw = (pairing) => connect().withdrawPairing(pairing.id).catch(() => {});

/**
 * `box` is made by the template macro `approval`. Gives the approved pairing, and throws if the code is declined or
 * expires. If `signal` aborts or the person cancels, it withdraws the code and gives null.
 */
export async function awaitApproval(box, pairing, { signal } = {}) {
  const cancelling = new AbortController();
  const showProgress = (text) => setText(box.querySelector(".progress"), text);
  newestWait.set(box, cancelling);
  box.querySelector(".code").textContent = pairing.code;
  box.querySelector("code").textContent = `appliance muse approve ${pairing.code}`;
  box.querySelector("[data-copy]").textContent = "Copy";
  box.querySelector(".cancel").onclick = () => cancelling.abort();
  showProgress("Waiting for its answer…");
  box.hidden = false;
  try {
    const answered = await decision(pairing, AbortSignal.any([cancelling.signal, signal].filter(Boolean)), showProgress);
    if (!answered) withdraw(pairing);
    if (answered?.status === "declined") throw new Explained("Your muse declined. Nothing has changed.");
    return answered;
  } finally {
    if (newestWait.get(box) === cancelling) box.hidden = true;
  }
}
