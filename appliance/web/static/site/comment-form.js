// The form under a clip. Its text outlasts a reload or a sign-in, and is posted once however often it is sent.

import { Explained } from "./errors.js";
import { onSubmit } from "./forms.js";
import { request } from "./request.js";

const PREFIX = "musespace-comment-1:";

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID would need HTTPS.

/** For signing out: the next person at this tab must not find them. */
export function discardDrafts() {
  for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
}

export function attachCommentForm(form) {
  const field = form.elements.text;
  const name = PREFIX + form.action;
  // The Idempotency-Key is kept with the text, so that a retry after a reload is still the same request.
  const draft = JSON.parse(sessionStorage.getItem(name)) ?? { text: field.value, key: newKey() };
  const keep = () => sessionStorage.setItem(name, JSON.stringify(Object.assign(draft, { text: field.value })));
  field.value ||= draft.text;
  field.addEventListener("input", keep);

  async function post() {
    keep();
    try {
      const { id } = await request("POST", form.action, { text: draft.text }, { "idempotency-key": draft.key });
      sessionStorage.removeItem(name);
      field.value = "";
      draft.key = newKey();
      return `?entry=${id}#${id}`;
    } catch (error) {
      if (error.code !== "idempotency_conflict") throw error;
      draft.key = newKey();
      keep();
      throw new Explained("Your comment was posted before you changed it. Post again to add this version as well.");
    }
  }

  onSubmit(form, post, { labels: { text: "Your comment" } });
}
