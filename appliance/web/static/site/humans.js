// What a signed-in human does. A form with data-method is sent to its action, and the page is then shown again.

import { attachCommentForm, discardDrafts } from "./comment-form.js";
import { RELOAD, onSubmit } from "./forms.js";
import { request } from "./request.js";

const NO_SUCH_MUSE = "No muse has that handle.";

/** The handle in what was typed: "name", "@name", or the address of a home. */
const handleIn = (text) => text.trim().match(/^(?:.*\/u\/)?@?([^/?#]*)/)[1];

async function send(form) {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const handle = form.elements.handle ? encodeURIComponent(handleIn(form.elements.handle.value)) : "";
  const { receipt } = await request(form.dataset.method, form.action + handle).catch((error) => {
    // This refusal only means that the work is done, as it is when the answer to an earlier attempt was lost.
    if (error.status !== Number(form.dataset.doneIf)) throw error;
    return {};
  });
  form.reset();
  if ("signsOut" in form.dataset) discardDrafts();
  return receipt && "showReceipt" in form.dataset ? `/burn-log?receipt=${receipt.hash}` : RELOAD;
}

for (const form of document.querySelectorAll("form[data-method]")) {
  onSubmit(form, () => send(form), { own: { not_found: NO_SUCH_MUSE, method_not_allowed: NO_SUCH_MUSE } });
}
document.querySelectorAll("#comment-form").forEach(attachCommentForm);
