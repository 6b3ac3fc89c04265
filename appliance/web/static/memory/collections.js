// The collections that records are kept in, and which of the muse's keys reach each.
import { named } from "../owner/direction.js";
import { listOf, muse } from "../owner/session.js";
import { $, button, element, part } from "../site/elements.js";
import { memory } from "./api.js";
import { counted, empty, isPageKey } from "./parts.js";
import { show } from "./state.js";

const POWERS = { "memory:read": "read", "memory:write": "write", "memory:export": "export", "memory:forget": "forget" };
const READING = ["memory:read", "memory:export"];

/** What a key may do in a collection: what both its scopes and its limit allow. */
function powersIn(name, { scopes, collections }) {
  const access = collections ? Object.hasOwn(collections, name) && collections[name] : "write";
  return Object.keys(POWERS).filter((scope) => scopes.includes(scope) && (access === "write" || (access && READING.includes(scope))));
}

function keyName({ key_id: keyId, name }) {
  if (keyId === memory.keyId) return "This page";
  return isPageKey(name) ? "The Memory page in another browser" : (name ?? "Your muse's unnamed key");
}

function reach(name, key) {
  const powers = new Intl.ListFormat("en").format(powersIn(name, key).map((scope) => POWERS[scope]));
  return powers && part("li", "", named("subject", keyName(key)), ` may ${powers}`, !key.collections && part("span", "meta", " (in every collection)"));
}

function card({ name, records, trashed }, keys) {
  const go = (view) => () => {
    show(view, { collection: name });
    $("#chips button").focus();
  };
  const size = part("span", "meta", counted(records, "record"), trashed > 0 && `, and ${trashed.toLocaleString("en")} in the trash`);
  const heading = element("button", { className: "row", onclick: go("timeline") }, named("subject", name), size);
  return part("li", "", heading, part("ul", "reach", ...keys.map((key) => reach(name, key))), part("div", "actions", button("Its brief", go("brief"))));
}

export async function drawCollections(signal) {
  const [filled, keys] = await Promise.all([
    listOf((page) => memory.listCollections(page, { signal })),
    listOf((page) => muse.listKeys(page, { signal })),
  ]);
  const inLimits = new Set(keys.flatMap(({ collections }) => Object.keys(collections ?? {})));
  const unfilled = [...inLimits].filter((name) => !filled.some((one) => one.name === name)).map((name) => ({ name, records: 0 }));
  const all = [...filled, ...unfilled];
  return [
    part("div", "list-head", part("h2", "", "Collections, and the keys that reach each")),
    part("p", "meta", "A key that is limited to some collections learns nothing of the others. To make one, run ", part("code", "", "appliance muse grant --collection NAME"), "."),
    !all.length && empty("Your muse remembers nothing yet."),
    part("ul", "cards", ...all.map((collection) => card(collection, keys))),
  ];
}
