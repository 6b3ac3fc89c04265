// The Memory page. Each module draws its own part from state.js, and changes only that state.
import "./access.js";
import "./export.js";
import "./finder.js";
import "./months.js";
import "./record.js";
import "./results.js";
import "./views.js";

for (const button of document.querySelectorAll("dialog [data-close]")) {
  button.onclick = () => button.closest("dialog").close();
}

// The second click of a double click could land on a button that the first has just drawn: Unpin, or one that forgets.
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeatedClick, { capture: true });
