// Starts the Studio, and shows either the pairing form or one of the tabs. The scripts beside this one:
//
//   state, draft           all the state, and the rules for editing and merging a draft
//   stored                 the unsaved drafts that the browser keeps
//   saving, loading, api   the traffic with the server
//   the rest               views, which draw from the state
import { say, showNotice, whenChanged } from "../owner/forms.js";
import { followLinks } from "../owner/link.js";
import { muse } from "../owner/session.js";
import { $ } from "../site/elements.js";
import { stopSong } from "../site/songs.js";
import { mountConsole } from "./console.js";
import { mountHome } from "./home.js";
import { mountJournal } from "./journal.js";
import { startLoading } from "./loading.js";
import { mountPairing } from "./pairing.js";
import { startSaving } from "./saving.js";
import { hasUnstored, moveTo, setSession, state, subscribe } from "./state.js";

const TAB_LOCK = "musespace-studio/tab";
const tabs = document.querySelectorAll("#tabs button");
const panelOf = (tab) => $(`#${tab.getAttribute("aria-controls")}`);

function showSession(session) {
  $("#workshop").hidden = !session;
  Object.assign($("#whose"), { textContent: session ? `@${session.handle}` : "", href: `/u/${session?.handle ?? ""}` });
  if (!session) return;
  $("#until").textContent =
    `Paired until ${new Date(session.expiresAt).toLocaleTimeString([], { timeStyle: "short" })}`;
}

function showTab(id) {
  stopSong();
  for (const tab of tabs) {
    tab.ariaExpanded = String(panelOf(tab).id === id);
    panelOf(tab).hidden = panelOf(tab).id !== id;
  }
  if (id) $(`#${id}`).dispatchEvent(new Event("shown"));
}

/** Each tab of the browser holds a shared lock for as long as it is open. */
async function isOnlyBrowserTab() {
  const { held } = await navigator.locks.query();
  navigator.locks.request(TAB_LOCK, { mode: "shared" }, () => new Promise(() => {}));
  return !held.some(({ name }) => name === TAB_LOCK);
}

async function start() {
  // A second browser tab starts on a new post, and leaves the first one's post to it.
  const resume = await isOnlyBrowserTab();
  await muse.start();
  mountConsole();
  subscribe(() => ($("#door").hidden = Boolean(state.session || state.opening)));
  subscribe(whenChanged(() => state.session, showSession));
  subscribe(whenChanged(() => state.session && state.place.tab, showTab));
  subscribe(() => showNotice($("#trouble"), state.trouble));
  mountHome();
  mountJournal();
  startLoading();
  startSaving();
  await mountPairing();
  muse.onChange((session, ending) => setSession(session, ending, { resume }));

  for (const tab of tabs) tab.onclick = () => moveTo({ tab: panelOf(tab).id });
  addEventListener("beforeunload", (event) => hasUnstored() && event.preventDefault());
  // A page that Back revives has missed what other tabs did. Everything is stored, so it starts afresh.
  addEventListener("pageshow", ({ persisted }) => persisted && !hasUnstored() && location.reload());
  await followLinks((error) => say($("#pair"), error));
}

if (isSecureContext) await start();
else say($("#pair"), "Browsers make keys only on https or localhost. Open the Studio at such an address.", "bad");
$("#starting").remove();
