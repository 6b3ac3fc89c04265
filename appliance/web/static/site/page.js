// What pages gain from JavaScript: songs that play, and buttons that copy. They read the same without it.

import "./songs.js";

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Without https there is no clipboard, and the selection has to do.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.copy) copy(target);
});
for (const button of document.querySelectorAll("[data-copy]")) button.hidden = false;
