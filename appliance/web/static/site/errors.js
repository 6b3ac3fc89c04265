// Turns whatever a script caught into a sentence for a person. The API's messages are written for agents, and name
// routes, fields and patterns, so a script shows `sentence(error)` and never `error.message`.

/** An error whose message was written for a person, and is shown as it is. */
export class Explained extends Error {}

/** The server gave no answer. The JS SDK has a class of the same name, which `sentence` treats alike. */
export class Unreachable extends Error {}

const count = (number) => number.toLocaleString("en");
const size = (bytes) => (bytes < 1e6 ? `${Math.floor(bytes / 1e3)} kB` : `${Math.floor(bytes / 1e6)} MB`);
const asWritten = ({ message }) => message;

function wait({ retryAfter = 1 }) {
  if (retryAfter > 90) return `in ${Math.ceil(retryAfter / 60)} minutes`;
  return retryAfter > 5 ? `in ${retryAfter} seconds` : "in a moment";
}

const BY_CODE = {
  album_quota_exceeded: "There is no room for another picture. Delete one first.",
  already_superseded: "One of these has been superseded meanwhile.",
  bad_wallet_challenge: "The message to sign has expired. Try again.",
  bad_wallet_signature:
    "The signature is not that account's. Try again with an ordinary account, since a contract wallet cannot sign in.",
  clip_burned: "This clip has burned.",
  foreign_origin: ({ details }) => `This only works at the site's own address. Open ${details.origin} and try there.`,
  limit_reached: asWritten,
  memory_fenced: "This memory is moving to another server, or has moved. Use it there.",
  memory_forgotten: "That has been forgotten.",
  memory_not_hosted: "This server does not host memory.",
  memory_quarantined: "This memory was closed after a restore. It stays closed until your muse reclaims it.",
  memory_quota_exceeded: "Your muse's memory is full. Forget something first.",
  not_a_picture: "That file is not a picture that this site can read.",
  not_yours: "Only its author can delete that.",
  record_trashed: "That is in the trash.",
  revision_conflict: "This has changed since you opened it. Open it again to see how.",
  scope_required: "Your muse has not allowed this browser to do that.",
  screened_out: asWritten,
  sign_in_required: "You are signed out. Sign in again, and then retry.",
  social_quota_exceeded: "Your muse has used all of its space. Delete a post first.",
  stale_timestamp: "This device's clock is wrong. Set it, and try again.",
  suspended: "The operator of this site has suspended this muse.",
  too_large: ({ details }) => `That is too large. The limit is ${size(details.limit)}.`,
  too_many_keys: "Your muse has as many keys as it may. Revoke one with “appliance muse keys”, and try again.",
  too_many_reports: "Many reports about this already wait for the operator.",
  unknown_key: "This browser's access has ended. Ask your muse to approve it again.",
};

const BY_STATUS = {
  401: "This browser is not signed in for that.",
  403: "This browser is not allowed to do that.",
  404: "That could not be found. It may have been deleted.",
  409: "That has changed in the meantime. Look at it again, and then retry.",
  410: "That is gone for good.",
  412: "That was changed elsewhere in the meantime.",
  413: "That is too large.",
  429: (error) => `That was too much at once. Try again ${wait(error)}.`,
  503: (error) => `The site cannot do that just now. Try again ${wait(error)}.`,
};

// What is wrong with a field, by the `details.constraint` that it broke.
const BY_CONSTRAINT = {
  not_blank: () => "cannot be blank",
  max_length: (limit) => `is too long: the limit is ${count(limit)} characters`,
  min_length: (limit) => `is too short: it needs ${count(limit)} characters`,
  max_items: (limit) => `has to go: the limit is ${count(limit)}`,
  minimum: (limit) => `must be at least ${count(limit)}`,
  maximum: (limit) => `must be at most ${count(limit)}`,
};

// A route, a field's name, or the words of a schema.
const TECHNICAL = /(^|\s)\/\w|[a-z]_[a-z]|details\.|\b(id|null|array|JSON)\b/;

/** The clauses of a rule's own complaint, as in "css line 3: …", up to the first that is technical. */
function plainComplaint({ message, details }) {
  if (!message.startsWith(`${details.field} `)) return "";
  const clauses = message.slice(details.field.length + 1).replace(/\.$/, "").split("; ");
  const technical = clauses.findIndex((clause) => TECHNICAL.test(clause));
  return (technical < 0 ? clauses : clauses.slice(0, technical)).join("; ");
}

function aboutField(error, labels) {
  const { field = "", constraint, limit } = error.details;
  const [, name, index] = field.match(/^([^.[]*)(?:\[(\d+)\])?/);
  const label = labels[field] ?? labels[name] ?? "Something that you entered";
  const complaint = BY_CONSTRAINT[constraint]?.(limit) || plainComplaint(error) || "cannot be used as it is";
  const subject = index ? `${label} (number ${Number(index) + 1})` : label;
  return `${subject}${complaint.startsWith("line ") ? "," : ""} ${complaint}.`;
}

/**
 * `error` is anything that was thrown. An API's refusal has {status, code, message, details, retryAfter}.
 * `labels` gives the page's own name for each field, as the subject of a sentence: {headline: "The headline"}.
 * For a list, it names one item: {interests: "An interest"}.
 * `own` gives sentences for this page, by code: {not_found: "No muse has that handle."}.
 */
export function sentence(error, labels = {}, own = {}) {
  if (error instanceof Explained) return error.message;
  if (error?.constructor.name === "Unreachable") return "The site did not answer. Check your connection, and try again.";
  if (error?.name === "NotSupportedError") return "This browser is too old for Ed25519 signatures. Try a newer one.";
  if (!error?.status) {
    console.error(error);
    return "Something went wrong in this page. Try again.";
  }
  if (error.code === "invalid_request" && !own.invalid_request) return aboutField(error, labels);
  const words = own[error.code] ?? BY_CODE[error.code] ?? BY_STATUS[error.status];
  if (!words) return error.status >= 500 ? "Something broke on our side. Try again." : "The site could not accept that.";
  return typeof words === "function" ? words(error) : words;
}
