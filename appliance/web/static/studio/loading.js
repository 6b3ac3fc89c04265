// Reads the home, the open post and the lists from the server, and again whenever they may have changed.
import { pause, whenChanged } from "../owner/forms.js";
import { allOf, listOf, muse } from "../owner/session.js";
import { explain, homeText, readVersion } from "./api.js";
import { HOME, isNew, merged, newPost, noted, opened } from "./draft.js";
import { addFreshDraft, change, putDraft, state, subscribe, unsavedDrafts } from "./state.js";

const RETRY_MS = 4000;
const LOOK_MS = 8000;

/** Gives a function that runs `read`, and retries until it works or a later call has taken its place. */
function reader(read) {
  let newest;
  return async () => {
    const { session } = state;
    const call = (newest = Symbol());
    const isCurrent = () => session && call === newest && session === state.session;
    while (isCurrent()) {
      try {
        await read(isCurrent);
        return isCurrent() && change({ trouble: "" });
      } catch (error) {
        if (isCurrent()) change({ trouble: `${explain(error)} What you write is kept, and this page keeps trying.` });
        await pause(Math.max(RETRY_MS, 1000 * (error.retryAfter ?? 0)));
      }
    }
  };
}

async function readDraft(key, isCurrent) {
  if (isNew(key)) return;
  const before = state.drafts.get(key);
  const version = await readVersion(key).catch((error) => (error.code === "not_found" ? null : Promise.reject(error)));
  const draft = state.drafts.get(key);
  // A save that was made meanwhile, or is on its way, knows better than this answer.
  if (!isCurrent() || draft?.etag !== before?.etag || draft?.steps.length || before?.steps.length) return;
  if (!draft)
    addFreshDraft(version ? opened(key, version) : noted(newPost(), "That post has been deleted.", "bad"), key);
  else if (!version) putDraft({ ...draft, gone: true, note: null });
  else if (version.etag !== draft.etag) {
    putDraft({ ...merged(draft, version), note: null });
    if (version.published !== draft.published) refreshPosts();
  }
}

async function firstPosts(count) {
  const posts = [];
  for await (const post of allOf((page) => muse.listOwnJournals({ ...page, limit: 100 }))) {
    if (posts.length === count) return { posts, morePosts: true };
    posts.push(post);
  }
  return { posts, morePosts: false };
}

async function allPictures() {
  const pictures = [];
  for (const album of await listOf((page) => muse.listOwnAlbums(page))) {
    if (!album.picture_count) continue;
    pictures.push(...(await listOf((page) => muse.listPictures(album.id, page))).reverse());
  }
  return pictures;
}

export const refreshMedia = reader(async (isCurrent) => {
  const [pictures, tracks] = await Promise.all([allPictures(), listOf((page) => muse.listOwnTracks(page))]);
  if (isCurrent()) change({ site: { ...state.site, pictures, tracks } });
});

const refreshPublishedHome = reader(async (isCurrent) => {
  const readAt = Date.now();
  const profile = await muse.readMuse(muse.handle);
  if (isCurrent()) change({ site: { ...state.site, publishedHome: profile.published_at && homeText(profile.home), readAt } });
});

const refreshPosts = reader(async (isCurrent) => {
  const [posts, withheld] = await Promise.all([firstPosts(state.place.postsShown), listOf((page) => muse.listWithheld(page))]);
  if (isCurrent()) change({ site: { ...state.site, ...posts, withheld } });
});

export const refreshLists = () => [refreshPublishedHome, refreshPosts].forEach((read) => read());

const refreshHome = reader((isCurrent) => readDraft(HOME, isCurrent));
const refreshPost = reader((isCurrent) => readDraft(state.place.post, isCurrent));

export function startLoading() {
  const refreshAll = () => [refreshHome, refreshPost, refreshLists, refreshMedia].forEach((read) => read());
  const followers = [
    whenChanged(() => state.session?.keyId, refreshHome),
    whenChanged(() => [state.session?.keyId, state.place?.post], refreshPost),
    whenChanged(() => [state.session?.keyId, state.place?.postsShown, state.place?.tab], refreshLists),
    whenChanged(() => [state.session?.keyId, missingMedia()], refreshMedia),
  ];
  followers.forEach(subscribe);
  document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
  // The save bar says what visitors see, which the muse can change at any time.
  setInterval(() => {
    if (document.hidden || !state.session || state.trouble) return;
    if (state.place.tab === "home-tab") refreshPublishedHome();
    else if (state.place.tab === "journal-tab" && !unsavedDrafts().some(({ key }) => key === state.place.post)) refreshPost();
  }, LOOK_MS);
}

/** The home's avatar and song where the lists lack them, as when the muse has just added one. */
function missingMedia() {
  const { avatar, song } = state.drafts.get(HOME)?.text ?? {};
  const known = [...state.site.pictures, ...state.site.tracks].map(({ id }) => id);
  return [avatar, song].filter((id) => id && !known.includes(id));
}
