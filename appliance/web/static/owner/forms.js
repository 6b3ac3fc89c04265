// Small helpers that the Studio and the Memory page share.
import { sentence } from "../site/errors.js";

/** Leaves the same text alone, since a screen reader announces every change to a status line. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Shows `text` in a notice, and hides the notice if there is none. */
export function showNotice(notice, text = "") {
  setText(notice, text);
  notice.hidden = !text;
}

/** Shows a sentence or an error under a form. An empty one clears it. */
export function say(form, outcome, tone = outcome instanceof Error ? "bad" : "good") {
  const line = form.querySelector(".outcome");
  line.textContent = outcome instanceof Error ? sentence(outcome) : outcome;
  line.className = outcome ? `outcome notice ${tone}` : "outcome";
}

/** `work` gets the value of the button that was pressed, and returns what to say. One runs at a time. */
export function onSubmit(form, work) {
  let busy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    say(form, "");
    const outcome = await work(event.submitter?.value).catch((error) => error);
    if (outcome && outcome.name !== "AbortError") say(form, outcome);
    busy = false;
  };
}

/** Puts empty fields in place of those in `root`. Nothing else makes a browser forget what Undo would bring back. */
export function renewFields(root) {
  for (const field of root.querySelectorAll("textarea, input:not([type]), input[type=search]")) {
    field.value = field.defaultValue;
    field.replaceWith(field.cloneNode());
  }
}

/** Leaves nothing of one person's in the page's forms and dialogs for the next. */
export function clearPage() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const form of document.forms) form.reset();
  for (const line of document.querySelectorAll(".outcome")) say(line.parentNode, "");
  renewFields(document);
}

// The second click of a double click could land on a button that the first has just drawn: Unpin, or one that forgets.
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeatedClick, { capture: true });

/** Gives a function that calls `act` with what `select` gives, but only when that differs from the time before. */
export function whenChanged(select, act) {
  let last;
  return () => {
    const selected = select();
    const json = JSON.stringify([selected]);
    if (json === last) return;
    last = json;
    act(selected);
  };
}

/** Waits before a retry. The wait ends early when the network or the person comes back, or if `signal` aborts. */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      removeEventListener("online", end);
      document.removeEventListener("visibilitychange", end);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    addEventListener("online", end);
    document.addEventListener("visibilitychange", end);
    signal?.addEventListener("abort", end);
  });
}
