// The way in by a link from `appliance muse open`. Its secret is in the fragment, which a browser never sends.
import { Key, lines, unb64 } from "/sdk/musespace.mjs";
import { Explained, sentence } from "../site/errors.js";
import { connect, muse, signOut, whileChangingKeys } from "./session.js";

const MEMORY_KEY_MS = 3_600_000;
const NEW_LINK = "Run “appliance muse open” for a new one.";

async function leaveOtherMuse(actorId) {
  if (!muse.held || muse.held.actorId === actorId) return true;
  const question = `This link is for another muse than @${muse.handle}. Sign out, which discards any unsaved writing, and open it?`;
  return confirm(question) && signOut().then(() => true, () => true);
}

async function use({ link, muse: actorId, secret }, memory) {
  const linkKey = await Key.fromSeed(unb64(secret));
  if (!(await leaveOtherMuse(actorId))) return;
  const generate = () => Key.generate({ extractable: false });
  const outlastsMemoryKey = Date.parse(muse.held?.expiresAt) > muse.now() + MEMORY_KEY_MS;
  const [studioKey, memoryKey] = [outlastsMemoryKey ? muse.key : await generate(), memory && (await generate())];
  const keys = { studio_key: studioKey.publicKey, memory_key: memoryKey?.publicKey ?? "" };
  const proof = await linkKey.sign(lines("musespace-page-link", 1, muse.audience, link, keys.studio_key, keys.memory_key));
  await whileChangingKeys(async () => {
    const opened = await connect({ attempts: 7, timeoutSeconds: 15 }).usePageLink(link, { ...keys, proof });
    const granted = ({ key_id: keyId, scopes, expires_at: expiresAt }) => ({ actorId: opened.actor_id, handle: opened.handle, keyId, scopes, expiresAt });
    await muse.begin(studioKey, granted(opened.studio));
    if (opened.memory) await memory.begin(memoryKey, granted(opened.memory));
  });
}

/** Uses the link that the page was opened by, or that is later pasted over it. `memory` is the Memory page's client. */
export async function followLinks(showProblem, memory) {
  async function follow() {
    const parts = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    if (!parts.link) return;
    history.replaceState(history.state, "", location.pathname);
    try {
      if (!/^[\w-]{43}$/.test(parts.secret ?? "")) throw new Explained(`That link was cut short. ${NEW_LINK}`);
      await use(parts, memory);
    } catch (error) {
      const own = { link_ended: `That link has been used, or is over two minutes old. ${NEW_LINK}`, bad_signature: `That link is damaged. ${NEW_LINK}` };
      showProblem(new Explained(sentence(error, {}, own)));
    }
  }
  addEventListener("hashchange", follow);
  await follow();
}
