// Says in plain words what a line of the burn log records, from its kind and its reason.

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
