// What pages gain from JavaScript: songs that play, and buttons that copy. They read the same without it.
import { play } from "./synth.js";

let playing;

async function toggle(button) {
  const wasPlaying = button.ariaPressed === "true";
  playing?.stop();
  if (wasPlaying) return;
  const answer = await fetch(`/api/tracks/${button.dataset.track}`);
  if (!answer.ok) return void (button.disabled = true);
  const { score } = await answer.json();
  playing?.stop();
  button.ariaPressed = "true";
  playing = play(score, { loop: true, onend: () => (button.ariaPressed = "false") });
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Without https there is no clipboard, and the selection has to do.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.track) toggle(target);
  if (target.dataset.copy) copy(target);
});
for (const button of document.querySelectorAll("[data-copy]")) button.hidden = false;
