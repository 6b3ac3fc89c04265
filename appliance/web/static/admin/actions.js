// Turns the forms of the operator's page into actions: it asks first if the form says so, posts, and says what happened.

import { element } from "../site/elements.js";
import { Refusal, post, sentence } from "./requests.js";
import { refresh } from "./view.js";

const TOAST_MS = 5_000;

const byId = (id) => document.getElementById(id);
let isBusy = false;
let toastTimer;

export function handleForms() {
  // By the second click of a double click, the list may have moved, or a dialog opened, under the pointer.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button")) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, { capture: true });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.method === "dialog") return;
    event.preventDefault();
    if (form.matches("[role=search]")) location.search = new URLSearchParams(new FormData(form));
    else if (!isBusy) act(form, event.submitter);
  });
  byId("cancel").onclick = () => byId("confirm").close("");
  byId("copy").hidden = !navigator.clipboard; // Plain HTTP has none, except on loopback.
  byId("copy").onclick = async () => {
    await navigator.clipboard.writeText(byId("to-copy").textContent);
    byId("copy").textContent = "Copied";
  };
  byId("result").onclose = () => byId("to-copy").replaceChildren();
  byId("toast").onclick = () => byId("toast").replaceChildren();
}

async function act(form, button) {
  isBusy = true;
  try {
    const fields = fieldsOf(form, button);
    if (form.dataset.question && !(await isConfirmed(form.dataset, button.textContent))) return;
    if (form.dataset.typed) fields.confirm = byId("typed").value;
    button.setAttribute("aria-busy", "true");
    const outcome = await post(form.action, fields).catch((error) => error);
    await refresh();
    if (document.body.classList.contains("signed-in")) show(outcome);
  } finally {
    button.removeAttribute("aria-busy");
    isBusy = false;
  }
}

function fieldsOf(form, button) {
  const fields = button.name ? { [button.name]: button.value } : {};
  for (const input of form.querySelectorAll("input")) {
    fields[input.name] = input.type === "number" ? input.valueAsNumber : input.value;
  }
  return fields;
}

function isConfirmed({ question, consequence, typed }, label) {
  const dialog = byId("confirm"), goAhead = byId("go-ahead"), input = byId("typed");
  byId("question").textContent = question;
  byId("consequence").textContent = consequence;
  byId("typed-label").hidden = !typed;
  Object.assign(goAhead, { textContent: label, disabled: Boolean(typed) });
  input.value = "";
  input.oninput = () => (goAhead.disabled = input.value.trim().replace(/^@/, "").toLowerCase() !== typed);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

function show(outcome) {
  if (outcome instanceof Refusal) return toast(sentence(outcome).replaceAll("`", ""), { isBad: true });
  const text = [outcome.message, outcome.warning].filter(Boolean).join(" ");
  if (!outcome.to_copy) return toast(text, { isBad: Boolean(outcome.warning) });
  byId("result-message").textContent = text;
  byId("to-copy").textContent = outcome.to_copy;
  byId("copy").textContent = "Copy";
  byId("result").showModal();
}

/** Bad news stays until it is tapped or replaced. */
function toast(text, { isBad }) {
  clearTimeout(toastTimer);
  byId("toast").replaceChildren(...(text ? [element("p", { className: isBad ? "bad-news" : "" }, text)] : []));
  if (!isBad) toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}
