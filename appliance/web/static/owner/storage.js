// What the owner's pages keep in the browser. IndexedDB can hold a key that no script can read, and all tabs share it.
//
// The store "session" has the records "current" (the Studio's key), "memory" (the Memory page's) and "waiting" (a key
// whose code is not yet answered). All else is in localStorage or sessionStorage, under a name that has its muse's id.

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("musespace-studio", 1);
opening.onupgradeneeded = () => opening.result.createObjectStore("session");
const database = settled(opening);

const channel = new BroadcastChannel("musespace-studio");
const listeners = new Map(); // By the name of a record.
const tell = async (name) => listeners.get(name)?.(await read(name));
channel.onmessage = ({ data: name }) => tell(name);
// A page that was frozen, or that Back revives, has missed messages.
document.addEventListener("visibilitychange", () => [...listeners.keys()].forEach(tell));

export async function read(name) {
  return (await settled((await database).transaction("session").objectStore("session").get(name))) ?? null;
}

/** Replaces a record with `change(record)` in one transaction, so that tabs cannot undo each other. Null deletes it. */
export async function update(name, change) {
  const transaction = (await database).transaction("session", "readwrite");
  const store = transaction.objectStore("session");
  const record = change((await settled(store.get(name))) ?? null);
  if (record) store.put(record, name);
  else store.delete(name);
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  channel.postMessage(name);
  await tell(name);
}

/** Calls `listener` with the record, at once and whenever any tab changes it. */
export async function watch(name, listener) {
  listeners.set(name, listener);
  await tell(name);
}

/** Removes a muse's unsaved writing, and whatever else this tab or any other has noted about it. */
export function discardStored(actorId) {
  for (const storage of [localStorage, sessionStorage]) {
    for (const name of Object.keys(storage)) if (name.includes(`/${actorId}`)) storage.removeItem(name);
  }
}
