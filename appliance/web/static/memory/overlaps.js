// Pairs of records that seem to say the same, or of which one seems to have outdated the other.
import { button, part } from "../site/elements.js";
import { memory } from "./api.js";
import { changeButton, counted, empty, openButton } from "./parts.js";
import { may, noteChange } from "./state.js";
import { selection } from "./views.js";

const WHY = { duplicate: "These seem to say the same", changed: "The newer one may have outdated the older" };
const MOST_KEPT = 1000;

// The ids of the pairs that the person has said are both right. No text is stored.
const keptName = () => `musespace-memory/1/both-kept/${memory.actorId}`;
const keptPairs = () => JSON.parse(localStorage.getItem(keptName())) ?? [];

function side(label, summary) {
  const open = openButton(summary);
  open.querySelector("time").prepend(`${label}: `);
  return open;
}

function row({ why, older, newer }) {
  const keepButton = (label, kept, other) => {
    const superseding = { expected_revision: other.revision, by: { id: kept.id, revision: kept.revision } };
    return may("write") && changeButton(label, (options) => memory.supersedeRecord(other.id, superseding, options));
  };
  const keepBoth = () => {
    localStorage.setItem(keptName(), JSON.stringify([...keptPairs(), [older.id, newer.id]].slice(-MOST_KEPT)));
    noteChange();
  };
  const choices = [keepButton("Keep the newer", newer, older), keepButton("Keep the older", older, newer), button("Keep both", keepBoth)];
  return part("li", "", part("h3", "", WHY[why]), side("Newer", newer), side("Older", older), part("div", "actions", ...choices));
}

export async function drawOverlaps(signal) {
  const { items, compared, truncated } = await memory.listOverlaps({ ...selection(), exclude: keptPairs() }, { signal });
  return [
    part("div", "list-head", part("h2", "", "Duplicates and outdated facts")),
    part("p", "meta", "These pairs share most of their words. The one that you keep supersedes the other, which stays as history."),
    !items.length && empty("No two records look alike."),
    part("ul", "cards", ...items.map(row)),
    truncated && part("p", "meta", `The newest ${counted(compared, "record")} were compared. Set a filter to compare older ones.`),
  ];
}
