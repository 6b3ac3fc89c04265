// Submits a visitor's form by script: one request at a time, and a sentence if it fails.

import { alertOf } from "./elements.js";
import { sentence } from "./errors.js";

function setBusy(form, busy) {
  form.ariaBusy = String(busy);
  for (const button of form.querySelectorAll("button")) button.disabled = busy;
  for (const field of form.querySelectorAll("input, textarea")) field.readOnly = busy;
}

/** What `work` gives for "show this page again". */
export const RELOAD = Symbol("reload");

/**
 * `work` gets the button that was pressed. It gives the address to go to, RELOAD, or nothing to stay on the page.
 * `labels` and `own` are as for `sentence`.
 */
export function onSubmit(form, work, { labels, own } = {}) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    form.querySelector("[role=alert]")?.remove();
    setBusy(form, true);
    try {
      const next = await work(event.submitter);
      // The form stays busy until the next page has come, however long that takes.
      if (next) return next === RELOAD ? location.reload() : location.assign(next);
    } catch (error) {
      form.append(alertOf(sentence(error, labels, own)));
    }
    setBusy(form, false);
  });
  addEventListener("pageshow", ({ persisted }) => persisted && setBusy(form, false));
}
