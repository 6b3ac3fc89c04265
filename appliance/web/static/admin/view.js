// Keeps <main> up to date with its view, without disturbing what the operator has opened, typed or focused.

import { element } from "../site/elements.js";
import { Refusal, fetchView, sentence } from "./requests.js";

const RETRY_MS = 3_000;

const main = document.querySelector("main");
const stale = document.getElementById("stale");
const sources = new WeakMap(); // Each part's markup as it came from the server.
let timer;
let latestRequest = 0;

/** Fetches and shows the view. Fires "signedout" on the document if there is no session. */
export async function refresh() {
  stop();
  const request = latestRequest;
  const view = await fetchView(document.body.dataset.tab, location.search).catch((error) => error);
  if (request !== latestRequest) return;
  if (view instanceof Refusal) return showFailure(view);
  stale.hidden = true;
  document.body.classList.add("signed-in");
  document.getElementById("waiting").textContent = view.dataset.waiting;
  showParts([...view.children]);
  refreshAfter(Number(view.dataset.pollMs));
}

export function clear() {
  stop();
  stale.hidden = true;
  document.body.classList.remove("signed-in");
  main.replaceChildren();
}

function stop() {
  clearTimeout(timer);
  latestRequest++;
}

/** A hidden tab asks for nothing, so that its session can go idle. page.js refreshes it when it is shown again. */
function refreshAfter(ms) {
  timer = setTimeout(() => document.hidden || refresh(), ms);
}

function showFailure(refusal) {
  if (refusal.status === 401) {
    document.dispatchEvent(new Event("signedout"));
  } else if (refusal.status === 400) {
    document.body.classList.add("signed-in");
    main.replaceChildren(element("p", { className: "card empty" }, sentence(refusal)));
  } else {
    stale.hidden = false;
    refreshAfter(RETRY_MS);
  }
}

function showParts(parts) {
  const focusedId = document.activeElement?.id;
  const ids = new Set(parts.map((part) => part.id));
  for (const old of [...main.children]) if (!ids.has(old.id)) old.remove();
  let previous = null;
  for (const part of parts) {
    sources.set(part, part.outerHTML);
    const old = document.getElementById(part.id);
    if (old && sources.get(old) === sources.get(part)) {
      previous = old;
      continue;
    }
    if (old) {
      keepFolds(old, part);
      keepFields(old, part);
      old.replaceWith(part);
    } else if (previous) {
      previous.after(part);
    } else {
      main.prepend(part);
    }
    previous = part;
  }
  if (focusedId && document.activeElement === document.body) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

function keepFolds(old, part) {
  const foldsOf = (root) => [root, ...root.querySelectorAll("details")].filter((one) => one.matches("details"));
  const wasOpen = new Map(foldsOf(old).map((fold) => [fold.id, fold.open]));
  for (const fold of foldsOf(part)) fold.open = wasOpen.get(fold.id) ?? fold.open;
}

/** The old fields take the place of the new, and bring along what was typed in them and where the caret is. */
function keepFields(old, part) {
  for (const field of old.querySelectorAll("input[id]")) part.querySelector(`#${CSS.escape(field.id)}`)?.replaceWith(field);
}
