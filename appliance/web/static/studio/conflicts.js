// Shows both texts of each field that the person and the muse both changed, until the person chooses.
import { singleClick, whenChanged } from "../owner/forms.js";
import { element } from "../site/elements.js";
import { labelOf } from "./api.js";
import { resolved } from "./draft.js";
import { putDraft, state, subscribe } from "./state.js";

function inWords(name, value) {
  if (name === "avatar")
    return value ? (state.site.pictures.find(({ id }) => id === value)?.alt ?? "A picture") : "Generated";
  if (name === "song") return value ? (state.site.tracks.find(({ id }) => id === value)?.title ?? "A song") : "None";
  return [value].flat().join("\n") || "(nothing)";
}

function joined(theirs, mine, control) {
  if (Array.isArray(mine)) return [...new Set([...theirs, ...mine])];
  return [theirs, mine].filter(Boolean).join(control.matches("textarea") ? "\n\n" : " / ");
}

export function mountConflicts(box, form, currentDraft) {
  function row({ name, theirs, mine }) {
    const control = form.elements[name];
    const choice = (words, value) => {
      const onclick = singleClick(() => putDraft(resolved(currentDraft(), name, value)));
      return element("button", { type: "button", className: "quiet", onclick }, words);
    };
    const side = (whose, value) =>
      element(
        "div",
        {},
        element("b", {}, whose),
        element("p", { className: "text", tabIndex: 0 }, inWords(name, value)),
      );
    const choices = [choice("Use my muse's", theirs), choice("Replace it with mine", mine)];
    if (control?.dataset?.limit) choices.unshift(choice("Keep both", joined(theirs, mine, control)));
    return element(
      "li",
      {},
      element("h3", {}, labelOf(name)),
      element("div", { className: "sides" }, side("Your muse's", theirs), side("Yours", mine)),
      element("div", { className: "actions" }, ...choices),
    );
  }

  function conflicts() {
    const draft = currentDraft();
    if (!draft || draft.gone) return [];
    return draft.conflicts.map((name) => ({ name, theirs: draft.base[name], mine: draft.text[name] }));
  }

  subscribe(
    whenChanged(conflicts, (shown) => {
      box.hidden = !shown.length;
      box.querySelector("ul").replaceChildren(...shown.map(row));
    }),
  );
}
