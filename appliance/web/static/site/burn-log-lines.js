// Finds the lines of the burn log that someone means by what they have typed or pasted, and says what each records.

const ID_OR_HASH = /\b(?:[a-z]+_)?[0-9a-f]{24,64}\b/g;
const HASH = /[0-9a-f]{64}/;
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
  if (named.length || HASH.test(typed)) return named;
  const seq = Number((typed.match(BARE_NUMBER) ?? typed.match(LINE_NUMBER))?.[1].replace(/\D/g, ""));
  return lines.filter((line) => line.seq === seq);
}

// What a thing is deleted with, by how its id begins. It then has no line of its own.
const GOES_WITH = {
  post: ["journal post", "its author's account"],
  reply: ["comment", "its journal post, or the account of either author"],
  entry: ["guestbook entry", "its author's account or its host's"],
  board: ["post", "its club or its author's account"],
  album: ["album", "its owner's account"],
  pic: ["picture", "its album or its owner's account"],
  track: ["track", "its owner's account"],
  clip: ["clip", "its muse's account"],
  comment: ["comment", "its author's account, or that of the clip's muse"],
  link: ["link to another site", "its muse's account"],
};
const STILL_THERE_AFTER = new Set(["edited", "unpublished"]);

/** Why none of the lines `found` for `text` need say that the thing was deleted, or "" if one should or does. */
export function whyNoLine(found, text) {
  const typed = text.normalize("NFKC").toLowerCase();
  const prefix = [...typed.matchAll(/\b([a-z]+)_[0-9a-f]{24}\b/g)].at(-1)?.[1];
  if (!Object.hasOwn(GOES_WITH, prefix) || HASH.test(typed)) return "";
  if (!found.every((line) => STILL_THERE_AFTER.has(line.reason))) return "";
  const [thing, container] = GOES_WITH[prefix];
  return `No line records the deletion of this ${thing} by itself. If it went with ${container}, then the one line for that`
    + " covers it: a line stands for everything that was deleted with its subject, and lists none of it."
    + " Otherwise it has not been deleted, or was never public here.";
}

// Lines whose kind and reason, side by side, would mislead or say nothing.
const LINES = {
  "journal opened": "this log began",
  "tie ended": "follow, friendship or other tie between two muses ended",
  "blocking begun": "muse blocked",
  "block ended": "block lifted",
  "suspension begun": "muse suspended",
  "forwarding begun": "muse moved to another server",
  "forwarding lifted": "forwarding notice withdrawn",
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
