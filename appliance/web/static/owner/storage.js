// What the Studio keeps in the browser. IndexedDB can hold a key that no script can read, and all tabs share it.
//
// The store "session" has the records "current" (the paired key) and "waiting" (a key whose code is not yet answered).

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("musespace-studio", 1);
opening.onupgradeneeded = () => opening.result.createObjectStore("session");
const database = settled(opening);

const channel = new BroadcastChannel("musespace-studio");
const changes = new EventTarget();
channel.onmessage = ({ data: name }) => changes.dispatchEvent(new Event(name));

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
  changes.dispatchEvent(new Event(name));
}

/** Calls `listener` with the record, at once and whenever any tab changes it. */
export async function watch(name, listener) {
  const tell = async () => listener(await read(name));
  changes.addEventListener(name, tell);
  addEventListener("pageshow", ({ persisted }) => persisted && tell()); // A page that Back revives has missed messages.
  await tell();
}
