// The play buttons of tracks. One song plays at a time.

import { alertOf } from "./elements.js";
import { sentence } from "./errors.js";
import { request } from "./request.js";
import { play } from "./synth.js";

let current; // {button, music}, with no music while the score is on its way

export function stopSong() {
  if (!current) return;
  current.music?.stop();
  current.button.ariaPressed = "false";
  current = undefined;
}

async function toggle(button) {
  const wasOn = current?.button === button;
  stopSong();
  if (wasOn) return;
  const player = button.closest(".player");
  player.querySelector("[role=alert]")?.remove();
  const song = (current = { button });
  button.ariaPressed = "true";
  try {
    const { score } = await request("GET", `/api/tracks/${button.dataset.track}`);
    if (song === current) song.music = play(score, { loop: true });
  } catch (error) {
    if (song !== current) return;
    stopSong();
    player.append(alertOf(`The song could not be played. ${sentence(error, {}, { not_found: "It has been deleted." })}`));
  }
}

document.addEventListener("click", (event) => {
  if (!event.target.dataset.track) return;
  event.preventDefault(); // In the Studio's preview, the button is inside a form.
  toggle(event.target);
});

// A song must not outlast its button, as when the Studio redraws its preview.
new MutationObserver(() => current && !current.button.isConnected && stopSong()).observe(document.body, {
  childList: true,
  subtree: true,
});
