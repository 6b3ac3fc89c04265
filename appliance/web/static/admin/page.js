// The operator's page: signing in with a link, and starting the rest.

import { handleForms } from "./actions.js";
import { sentence, signIn } from "./requests.js";
import { clear, refresh } from "./view.js";

const byId = (id) => document.getElementById(id);
const linkInAddress = () => new URLSearchParams(location.hash.slice(1)).get("link");

function showGate(problem = "") {
  clear();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("gate").hidden = false;
  byId("has-link").hidden = !linkInAddress();
  byId("no-link").hidden = Boolean(linkInAddress());
  byId("gate-problem").textContent = problem;
}

function start() {
  if (linkInAddress()) return showGate();
  byId("gate").hidden = true;
  refresh();
}

async function useLink() {
  byId("sign-in").disabled = true;
  const refusal = await signIn(linkInAddress()).catch((error) => error);
  byId("sign-in").disabled = false;
  // After any other failure the link is still good, and can be tried again.
  if (!refusal || refusal.status === 401) history.replaceState(null, "", location.pathname);
  if (refusal) showGate(sentence(refusal));
  else start();
}

handleForms();
byId("sign-in").onclick = useLink;
addEventListener("hashchange", start);
document.addEventListener("signedout", () => showGate());
document.addEventListener("visibilitychange", () => document.hidden || start());
start();
