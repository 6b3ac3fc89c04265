// Pieces that several parts of the Memory page are drawn from. Memory enters the document only as text nodes.
import { alertOf, element } from "../site/elements.js";
import { sentence } from "../site/errors.js";
import { follow, state } from "./state.js";
import { KINDS, STATUSES, day, partsOf } from "./words.js";

/** An element with a class. Children that are false, null or empty are left out. */
export const part = (tag, className, ...children) => element(tag, { className }, ...children.filter(Boolean));

/** `name` lets the button keep the focus when its region is drawn again. */
export const button = (label, onclick, { className = "quiet", name = label } = {}) =>
  element("button", { type: "button", className, name, onclick }, label);

export const empty = (words) => part("p", "empty", words);

export function badges(record) {
  return part(
    "span",
    "badges",
    part("span", `kind ${record.kind}`, KINDS[record.kind]),
    record.status && part("span", "badge", STATUSES[record.status]),
    record.pinned && part("span", "badge pinned", "Pinned"),
    record.superseded_at && part("span", "badge", "Superseded"),
    record.state === "invalidated" && part("span", "badge warning", record.damaged ? "Damaged" : "Needs correcting"),
    record.untrusted && part("span", "badge warning", "Imported"),
  );
}

/** The contents of a row, for a summary or a search's hit. */
export function summaryParts(summary) {
  const subject = summary.subject && part("bdi", "subject", summary.subject);
  return [
    part("span", "row-head", badges(summary), subject, part("time", "", day(summary.at))),
    part("span", "text excerpt", summary.excerpt || "(no text)"),
  ];
}

export function payloadParts(payload) {
  const { text, data } = partsOf(payload);
  return [text && part("p", "text", text), data && part("pre", "text", data)].filter(Boolean);
}

/**
 * Keeps `container` filled with what `draw(signal, changed)` gives, as the named parts of the state change. Locking
 * empties it. A failure is explained in its place, with a way to try again.
 */
export function region(container, names, draw) {
  const redraw = follow(["access", "changes", ...names], async (signal, changed) => {
    if (!state.access) return container.replaceChildren();
    container.ariaBusy = "true";
    const children = await draw(signal, changed).catch(
      (error) => signal.aborted || [alertOf(sentence(error), " ", button("Try again", () => redraw()))],
    );
    if (signal.aborted) return;
    const focused = container.contains(document.activeElement) && document.activeElement.name;
    container.replaceChildren(...children.filter(Boolean));
    container.ariaBusy = "false";
    if (focused) container.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    container.dispatchEvent(new Event("drawn"));
  });
}

/**
 * Appends at least `atLeast` elements to `list`, if there are so many, and gives a button that appends more.
 * `nextPage()` gives {items, more}, and may be called again after it fails.
 */
export async function paged(list, nextPage, signal, atLeast = 1) {
  const problem = part("div", "");
  const more = button("Show more", async () => {
    if (more.ariaBusy === "true") return;
    more.ariaBusy = "true";
    problem.replaceChildren();
    try {
      (await append(1))[0]?.querySelector("button")?.focus();
    } catch (error) {
      if (!signal.aborted) problem.replaceChildren(alertOf(sentence(error)));
    }
    more.ariaBusy = "false";
  });

  async function append(wanted) {
    const added = [];
    while (added.length < wanted && !more.hidden) {
      const page = await nextPage();
      list.append(...page.items);
      added.push(...page.items);
      more.hidden = !page.more;
    }
    return added;
  }

  await append(atLeast);
  return part("div", "more", problem, more);
}
