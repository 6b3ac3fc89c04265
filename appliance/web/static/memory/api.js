// The client for the muse's memory. Whatever a person or the muse wrote travels in a body, and never in an address.
import { Muse } from "/sdk/musespace.mjs";
import { audience } from "../owner/session.js";
import { state } from "./state.js";

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const IDS_IN_A_LIST = 100;

/** A number that JavaScript would round or respell stays as it was written, so that a correction cannot alter it. */
export const parseExactly = (json) =>
  JSON.parse(json, (_, value, context) =>
    typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value,
  );

class MemoryClient extends Muse {
  /** It throws if the page was locked or `options.signal` aborted meanwhile. */
  async call(method, target, body, options) {
    const { signer, signal: untilLocked, keyEnded } = state.access;
    const signal = AbortSignal.any([untilLocked, options.signal ?? untilLocked]);
    const read = async (answer) => parseExactly(await answer.text());
    try {
      const result = await super.call(method, target, body, { read, ...options, signer, signal });
      signal.throwIfAborted();
      return result;
    } catch (error) {
      if (error.code === "unknown_key" && !untilLocked.aborted) keyEnded();
      throw error;
    }
  }
}

export const memory = new MemoryClient(location.origin, { audience });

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
