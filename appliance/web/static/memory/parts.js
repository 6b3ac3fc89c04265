// Pieces that several parts of the Memory page are drawn from. Memory enters the document only as text nodes.
import { named, paragraphs } from "../owner/direction.js";
import { alertOf, button, element, part } from "../site/elements.js";
import { sentence } from "../site/errors.js";
import { follow, noteChange, state, update } from "./state.js";

// The page's words for what the server calls by other names.
export const KINDS = {
  episode: "Episode",
  claim: "Claim",
  relationship: "Relationship",
  intention: "Intention",
  self_model: "About itself",
  procedure: "Procedure",
  reflection: "Reflection",
};

export const ASSERTIONS = {
  observed_fact: "Something it observed",
  participant_claim: "Something it was told",
  interpretation: "Its own interpretation",
  verified_result: "Something it checked",
};

export const STATUSES = { active: "Open", paused: "Paused", completed: "Done", abandoned: "Abandoned" };

export const isPageKey = (name) => /^Memory page [0-9a-f]{6}$/.test(name);

export const counted = (number, one) => `${number.toLocaleString("en")} ${one}${number === 1 ? "" : "s"}`;

function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (at) => format.format(new Date(at));
}

export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
export const monthAndYear = formatter({ month: "long", year: "numeric" });
export const shortMonth = formatter({ month: "short" });

/** A payload as its `text`, if it has one, and whatever else it holds as JSON. Either may be empty. */
export function partsOf(payload) {
  const { text, ...rest } = payload;
  const hasText = typeof text === "string";
  const data = hasText ? rest : payload;
  return { hasText, text: hasText ? text : "", data: Object.keys(data).length ? JSON.stringify(data, null, 2) : "" };
}

export const empty = (words) => part("p", "empty", words);

export function badges(record) {
  return part(
    "span",
    "badges",
    record.kind && part("span", `kind ${record.kind}`, KINDS[record.kind]),
    record.collection && record.collection !== "general" && named("badge collection", record.collection),
    record.status && part("span", "badge", STATUSES[record.status]),
    record.pinned && part("span", "badge pinned", "Pinned"),
    record.superseded_at && part("span", "badge", "Superseded"),
    record.state === "invalidated" && part("span", "badge warning", record.damaged ? "Damaged" : "Needs correcting"),
    record.untrusted && part("span", "badge warning", "Imported"),
  );
}

/** The contents of a row, for a summary or a search's hit. */
export function summaryParts(summary) {
  const subject = summary.subject && named("subject", summary.subject);
  return [
    part("span", "row-head", badges(summary), subject, part("time", "", day(summary.at))),
    paragraphs("span", "text excerpt", summary.excerpt || "(no text)"),
  ];
}

export const openButton = (summary) =>
  element("button", { className: "row", name: summary.id, onclick: () => update({ recordId: summary.id }) }, ...summaryParts(summary));

/**
 * A button that makes one change, once however often it is pressed. `send` takes the call's options, and `own` is as for
 * `sentence`. After a refusal it offers to show how things stand now.
 */
export function changeButton(label, send, own = {}, name = label) {
  const options = { idempotencyKey: crypto.randomUUID() };
  let problem;
  const made = button(label, async () => {
    if (made.ariaBusy === "true") return;
    made.ariaBusy = "true"; // Until it is drawn again, as a button that knows the new state.
    problem?.remove();
    try {
      await send(options);
      noteChange();
    } catch (error) {
      made.ariaBusy = "false";
      if (state.access) made.parentNode?.append((problem = alertOf(sentence(error, {}, own), " ", button("Look again", () => noteChange()))));
    }
  }, { name });
  return made;
}

export function payloadParts(payload) {
  const { text, data } = partsOf(payload);
  return [text && paragraphs("p", "text", text), data && part("pre", "text", data)].filter(Boolean);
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

/** The `nextPage` for a list by cursor. `list` takes the cursor, and `draw` makes an element of each item. */
export function byCursor(list, draw) {
  let cursor;
  return async () => {
    const page = await list(cursor);
    cursor = page.next_cursor;
    return { items: page.items.map(draw), more: Boolean(cursor) };
  };
}

/**
 * Appends at least `atLeast` elements to `list`, if there are so many, and gives a button that appends more.
 * `nextPage()` gives {items, more}, and may be called again after it fails.
 */
export async function paged(list, nextPage, signal, atLeast = 1, label = "Show more") {
  const problem = part("div", "");
  const more = button(label, async () => {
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
