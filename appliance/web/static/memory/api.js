// The client for the muse's memory. Whatever a person or the muse wrote travels in a body, and never in an address.
import { HeldKey, MEMORY } from "../owner/session.js";

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const IDS_IN_A_LIST = 100;

/** A number that JavaScript would round or respell stays as it was written, so that a correction cannot alter it. */
export const parseExactly = (json) =>
  JSON.parse(json, (_, value, context) =>
    typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value,
  );

class MemoryClient extends HeldKey {
  call(method, target, body, options) {
    return super.call(method, target, body, { read: async (answer) => parseExactly(await answer.text()), ...options });
  }
}

export const memory = new MemoryClient(MEMORY);

export function* inGroups(items, size) {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** Of those that still exist. */
export async function summariesOf(ids, signal) {
  const summaries = [];
  for (const group of inGroups(ids, IDS_IN_A_LIST)) {
    summaries.push(...(await memory.browseMemory({ ids: group, limit: group.length }, { signal })).items);
  }
  return summaries;
}
