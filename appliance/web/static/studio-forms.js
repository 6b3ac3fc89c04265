// What the Studio's forms have in common.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Shows a sentence or an error under a form. An empty one clears it. */
export function say(form, outcome, tone = outcome instanceof Error ? "bad" : "good") {
  if (outcome?.code === "unknown_key") return void document.dispatchEvent(new Event("studio-key-ended"));
  const line = form.querySelector(".outcome");
  line.textContent = outcome?.message ?? outcome ?? "";
  line.className = outcome ? `outcome notice ${tone}` : "outcome";
}

/** `work` gets the value of the button that was pressed, and returns what to say. One runs at a time if `once`. */
export function onSubmit(form, work, { once = false } = {}) {
  let busy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = once;
    say(form, "");
    const outcome = await work(event.submitter?.value).catch((error) => error);
    if (outcome) say(form, outcome);
    busy = false;
  };
}

/** Returns a function that asks for a preview once the typing pauses, and draws only the newest answer. */
export function previewer(form, ask, draw) {
  let timer;
  let newest = 0;
  let complained = false;
  return () => {
    const turn = ++newest;
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const answer = await ask().catch((error) => error);
      if (turn !== newest) return;
      const failed = answer instanceof Error;
      if (failed || complained) say(form, failed ? answer : "");
      if (!failed) draw(answer);
      complained = failed;
    }, 300);
  };
}

/** Shows a pairing's code until the muse answers. Gives the approved pairing, or null if a newer code took over. */
export async function approval(muse, form, pairing) {
  const box = form.querySelector(".approval");
  const code = box.querySelector(".code");
  code.textContent = pairing.code;
  box.querySelector("code").textContent = `appliance muse approve ${pairing.code}`;
  box.hidden = false;
  const current = () => code.textContent === pairing.code;
  try {
    while (pairing.status === "pending" && current()) {
      await new Promise((resolve) => setTimeout(resolve, 1000));
      if (current()) pairing = await muse.call("GET", `/api/pairings/${pairing.id}`, undefined, { signer: null });
    }
  } finally {
    if (current()) box.hidden = true;
  }
  if (pairing.status === "declined") throw new Error("Your muse declined. Nothing has changed.");
  return pairing.status === "approved" ? pairing : null;
}

/** The browser asks before leaving a page with unsaved work. */
export function guard(isUnsaved) {
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
}

/** Says in `notice` why a restore withheld the thing with this id, or hides the notice if it is not withheld. */
export async function explainWithheld(muse, notice, id) {
  const found = id && (await Array.fromAsync(muse.pages("/api/me/withheld"))).find((text) => text.id === id);
  Object.assign(notice, { hidden: !found, textContent: found ? found.reason : "" });
}
