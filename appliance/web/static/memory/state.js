// All that the Memory page knows. None of it is stored, so it ends with the page.

export const NO_FILTERS = { query: "", kind: "", subject: "", tag: "", thread: "", collection: "", current: false, linkedTo: null };
export const NO_DATES = { from: "", to: "" };

export const LOCKED = {
  access: null, // The key's facts, while memory may be shown.
  view: "timeline",
  filters: NO_FILTERS,
  dates: NO_DATES, // Apart from the filters, because the chart of months shows what lies outside them too.
  recordId: null,
  selected: new Set(),
  changes: 0, // Raised whenever this page may have changed the memory.
};

/** Change it with `update`. `draft` is what is being written in the editor, and outlasts a key that expires. */
export const state = { ...LOCKED, draft: null };

const followers = [];

export function update(changes) {
  const changed = Object.keys(changes).filter((name) => changes[name] !== state[name]);
  Object.assign(state, changes);
  for (const { names, run } of followers) {
    if (names.some((name) => changed.includes(name))) run(changed);
  }
}

/**
 * Calls `react(signal, changed)` at once, and whenever one of `names` changes. The signal aborts at the next call, so
 * that a slow answer never overtakes a newer one. Returns a function that calls it again.
 */
export function follow(names, react) {
  let running;
  function run(changed = names) {
    running?.abort();
    running = new AbortController();
    react(running.signal, changed);
  }
  followers.push({ names, run });
  run();
  return run;
}

export const noteChange = (changes = {}) => update({ ...changes, changes: state.changes + 1 });

/** Goes to a view, with only these filters. */
export const show = (view, filters = {}) => update({ view, filters: { ...NO_FILTERS, ...filters }, dates: NO_DATES });

export const may = (what) => Boolean(state.access?.scopes.includes(`memory:${what}`));
