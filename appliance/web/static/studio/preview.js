// A live preview: asks the server once the typing pauses, and draws only the newest answer.
import { pause, showNotice, whenChanged } from "../owner/forms.js";
import { explain, isPassing } from "./api.js";
import { state, subscribe } from "./state.js";

const TYPING_PAUSE_MS = 300;
const RETRY_MS = 4000;

/** `select` gives {key, text}, or undefined for nothing. `ask` takes the text, and `draw` its answer or undefined. */
export function mountPreview(desk, { select, ask, draw }) {
  const pane = desk.querySelector(".pane");
  let newest;
  let drawnKey;

  // A fault in a field is shown in the save bar, which is in view beside the form on a phone too.
  function complain(error) {
    const words = error && explain(error);
    showNotice(desk.querySelector(".field-problem"), error?.status === 400 ? words : "");
    showNotice(desk.querySelector(".preview-problem"), error && `The preview is out of date. ${words}`);
  }

  async function update([keyId, selected]) {
    const call = (newest = Symbol());
    if (selected && selected.key === drawnKey) {
      await pause(TYPING_PAUSE_MS);
    } else {
      drawnKey = selected?.key;
      complain(undefined);
      draw(undefined);
    }
    while (call === newest && keyId && selected) {
      const answer = await ask(selected.text).catch((error) => error);
      if (call !== newest) return;
      if (!(answer instanceof Error)) {
        complain(undefined);
        return draw(answer);
      }
      complain(answer);
      if (!isPassing(answer)) return;
      await pause(RETRY_MS);
    }
  }

  pane.onclick = (event) => event.target.closest("a") && event.preventDefault();
  subscribe(whenChanged(() => [state.session?.keyId, select()], update));
}
