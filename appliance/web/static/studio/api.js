// The home and posts on the server, as versions: {id, text, etag, published}, where `text` is flat, by field name.
import { muse } from "../owner/session.js";
import { sentence } from "../site/errors.js";
import { HOME, LABELS, isNew, same } from "./draft.js";

const TIMEOUT_MS = 30_000;

const isBusy = (error) => [429, 503].includes(error.status) || error.code === "stale_timestamp"; // The SDK has set its clock.
// While the server is away, a proxy answers for it with 502 or even 404. Only "too large" is a proxy's own verdict.
const isFromProxy = (error) => error.code === "unexpected_answer" && error.status !== 413;
const isUnanswered = (error) =>
  error.constructor.name === "Unreachable" || error.name === "TimeoutError" || isFromProxy(error);

/** Whether the request may yet succeed, or has succeeded, as it is. */
export const isPassing = (error) => isUnanswered(error) || isBusy(error);

/** For a refusal whose message the server has written for a person. */
export const asWritten = ({ message }) => message;

/** A sentence for a person. For a passing error, the caller adds what happens next. */
export function explain(error, own) {
  if (isUnanswered(error)) return "The site is not answering.";
  if (isBusy(error)) return "The site cannot do that just now.";
  const isOneInterest = error.details?.field?.startsWith("interests[");
  return sentence(error, isOneInterest ? { interests: "An interest" } : LABELS, { home_removed: asWritten, ...own });
}

export function homeText({ colors, fonts, operator_assisted: _, ...fields }) {
  const flat = (group, values, names) => names.map((name) => [`${group}.${name}`, values[name] ?? ""]);
  return Object.fromEntries([
    ...Object.entries(fields).map(([name, value]) => [name, value ?? ""]),
    ...flat("colors", colors, ["page", "panel", "text", "link", "accent"]),
    ...flat("fonts", fonts, ["heading", "body"]),
  ]);
}

export function homeBody(text) {
  const home = { colors: {}, fonts: {} };
  for (const [name, value] of Object.entries(text)) {
    const [group, part] = name.split(".");
    if (part) home[group][part] = value || undefined;
    else home[name] = value;
  }
  return { ...home, avatar: text.avatar || null, song: text.song || null };
}

async function homeVersion(answer) {
  return { id: HOME, text: homeText(await answer.json()), etag: answer.headers.get("etag") };
}

async function postVersion(answer) {
  const { id, title, body, status } = await answer.json();
  return { id, text: { title, body }, etag: answer.headers.get("etag"), published: status === "published" };
}

/**
 * A call's options. `read` makes a version of its answer, and without it the call gives null. The SDK does not retry,
 * since the person may have withdrawn the step by then.
 */
function options({ read = () => null, key, etag }) {
  const headers = etag ? { "If-Match": etag } : {};
  return { read, headers, idempotencyKey: key, attempts: key && 1, signal: AbortSignal.timeout(TIMEOUT_MS) };
}

export const readVersion = (key) =>
  key === HOME ? muse.readHomeDraft(options({ read: homeVersion })) : muse.readOwnJournal(key, options({ read: postVersion }));

const HOME_ACTIONS = {
  save: ({ etag }, { key, text }) => muse.saveHomeDraft(homeBody(text), options({ read: homeVersion, key, etag })),
  publish: ({ etag }, { key }) => muse.publishHome(options({ key, etag })),
  unpublish: (_draft, { key }) => muse.unpublishHome(options({ key })),
  async retract(draft, step) {
    const { published_at: publishedAt, home } = await muse.readMuse(muse.handle);
    return publishedAt && home.operator_assisted && same(homeText(home), draft.base) ? this.unpublish(draft, step) : null;
  },
};

const POST_ACTIONS = {
  save({ key: id, etag }, { key, text }) {
    const how = options({ read: postVersion, key, etag });
    return isNew(id) ? muse.draftJournal(text, how) : muse.editJournal(id, text, how);
  },
  publish: ({ key: id, etag }, { key }) => muse.publishJournal(id, options({ read: postVersion, key, etag })),
  unpublish: ({ key: id }, { key }) => muse.unpublishJournal(id, options({ read: postVersion, key })),
  async retract(draft, step) {
    const version = await readVersion(draft.key);
    return version.published && same(version.text, draft.base) ? this.unpublish(draft, step) : null;
  },
  delete: ({ key: id, etag }, { key }) => muse.deleteJournal(id, options({ key, etag })),
};

/** Sends a step, and gives the version that the answer holds, if any. The same draft and step make the same request. */
export const sendStep = (draft, step) => (draft.key === HOME ? HOME_ACTIONS : POST_ACTIONS)[step.action](draft, step);
