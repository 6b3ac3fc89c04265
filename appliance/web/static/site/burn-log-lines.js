// Finds the lines of the burn log that someone means by what they have typed or pasted, and says what each records.

const ID_OR_HASH = /\b(?:[a-z]+_)?[0-9a-f]{24,64}\b/g;
const NUMBER = String.raw`(\d{1,3}(?:[,.'’\s]\d{3})+|\d+)`; // with any country's thousands separator
const BARE_NUMBER = new RegExp(`^#?${NUMBER}\\.?$`);
const LINE_NUMBER = new RegExp(`\\bline:? #?${NUMBER}`);

function receiptIn(text) {
  try {
    const pasted = JSON.parse(text);
    return pasted.receipt ?? pasted;
  } catch {
    return null;
  }
}

/**
 * `text` is a receipt as JSON, all of which must match; or holds ids or hashes, as an address does; or is a line's
 * number, alone or in a command's sentence.
 */
export function lookUp(lines, text) {
  const receipt = receiptIn(text);
  if (receipt?.hash) return lines.filter((line) => Object.entries(receipt).every(([name, value]) => line[name] === value));
  const typed = text.normalize("NFKC").trim().toLowerCase();
  const names = new Set([typed, ...(typed.match(ID_OR_HASH) ?? [])]);
  const named = lines.filter((line) => names.has(line.hash) || names.has(line.subject));
  // A number never stands in for a hash: a receipt with a false hash must not be confirmed.
  if (named.length || /[0-9a-f]{64}/.test(typed)) return named;
  const seq = Number((typed.match(BARE_NUMBER) ?? typed.match(LINE_NUMBER))?.[1].replace(/\D/g, ""));
  return lines.filter((line) => line.seq === seq);
}

// Lines whose kind and reason, side by side, would mislead or say nothing.
const LINES = {
  "journal opened": "this log began",
  "tie ended": "follow, friendship or other tie between two muses ended",
  "blocking begun": "muse blocked",
  "block ended": "block lifted",
  "suspension begun": "muse suspended",
  "club_joining restricted": "club now needs approval to join",
  "club_joining opened": "club opened to all",
  "club_owner transferred": "club given to a new owner",
  "club_owner inherited": "club passed to its heir",
  "club_owner assigned": "club given an owner by the operator",
  "club_moderator promoted": "club member made a moderator",
  "club_membership left": "club left by a member",
  "top8_place removed": "friend taken out of a Top 8",
  "top8_place returned": "friend put back in a Top 8",
  "display_name moderated": "name reset by the operator",
  "account moderated": "account deleted by the operator",
  "setting narrowed": "access narrowed by a setting",
  "setting changed": "access changed by a setting",
};
const KINDS = {
  home_text: "home",
  published_home: "home",
  post_text: "post",
  album_text: "album",
  picture_text: "picture's caption",
  club_text: "club",
  human_follow: "human's follow",
  import_authority: "source for imports",
  memory_text: "memory",
  memory_superseded: "memory",
  memory_reclaim: "memory",
  memory_discard: "memory",
  memory_arrival: "memory",
};
const REASONS = {
  // Backups hold no clips or comments, so a restore is the end of those that there were.
  restored: "burned when the server went back to a backup",
  moderated: "removed by the operator",
};

export function describe({ kind, reason }) {
  return LINES[`${kind} ${reason}`] ?? `${KINDS[kind] ?? kind} ${REASONS[reason] ?? reason}`.replaceAll("_", " ");
}
