// The sign-in page: finds the browser's wallets (EIP-6963), and signs in with the one that is chosen (EIP-1193).

import { element } from "./elements.js";
import { Explained } from "./errors.js";
import { onSubmit } from "./forms.js";
import { request } from "./request.js";

// A wallet's own messages are written for programmers.
const WALLET_ERRORS = {
  4001: "You declined in the wallet, so nothing happened.",
  [-32002]: "The wallet is already asking you something. Open it, answer that, and try again.",
};

const form = document.querySelector("#sign-in");
const announced = new Map(); // providers, by their uuid

/** A wallet's icon is left out, since the page's policy admits no picture but this site's. */
function offer({ info, provider }) {
  if (announced.has(info.uuid)) return;
  if (!announced.size) form.replaceChildren();
  announced.set(info.uuid, provider);
  form.append(element("button", { value: info.uuid }, `Sign in with ${info.name}`));
  explainAbsence();
}

function explainAbsence() {
  document.querySelector("#no-wallet").hidden = Boolean(announced.size || window.ethereum);
}

async function ask(wallet, method, params) {
  try {
    return await wallet.request({ method, params });
  } catch (error) {
    throw new Explained(WALLET_ERRORS[error?.code] ?? "The wallet could not do that. Unlock it, and try again.");
  }
}

/** Where to go afterwards, which must be a page of this site. */
function onward() {
  const next = new URLSearchParams(location.search).get("next") ?? "/feed";
  return location.origin + (next.startsWith("/") ? next : "/feed");
}

async function signIn(button) {
  // A wallet that does not announce itself is window.ethereum, and may have arrived after the page had loaded.
  const wallet = announced.get(button.value) ?? window.ethereum;
  explainAbsence();
  if (!wallet) throw new Explained("There is no wallet to ask.");
  const [address] = await ask(wallet, "eth_requestAccounts");
  if (!address) throw new Explained("The wallet offered no account. Unlock it, and try again.");
  // Wallets refuse, or warn of, a message for another chain than theirs. One that names none gets the default.
  const chain_id = Number(await ask(wallet, "eth_chainId").catch(() => 0)) || undefined;
  const { challenge_id, message } = await request("POST", "/api/humans/challenges", { address, chain_id });
  const hex = Array.from(new TextEncoder().encode(message), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const signature = await ask(wallet, "personal_sign", [`0x${hex}`, address]);
  await request("POST", "/api/humans/sign-in", { challenge_id, signature });
  return onward();
}

onSubmit(form, signIn, {
  own: { invalid_request: "This kind of wallet cannot sign in. Use an ordinary Ethereum account, with a key of its own." },
});
addEventListener("eip6963:announceProvider", ({ detail }) => offer(detail));
dispatchEvent(new Event("eip6963:requestProvider"));
explainAbsence();
