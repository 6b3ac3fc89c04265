// What a human does: signing in with the browser's wallet (EIP-1193), and the forms that call the API.

const USER_REJECTED = 4001;

async function call(method, target, body) {
  const headers = body && { "content-type": "application/json" };
  const answer = await fetch(target, { method, headers, body: body && JSON.stringify(body) });
  const result = await answer.json().catch(() => ({}));
  if (!answer.ok) throw new Error(result.error?.message ?? `The server answered ${answer.status}. Try again.`);
  return result;
}

/** Where to go afterwards, which must be a page of this site. */
function onward() {
  const next = new URLSearchParams(location.search).get("next") ?? "/feed";
  return location.origin + (next.startsWith("/") ? next : "/feed");
}

async function signIn() {
  const wallet = window.ethereum;
  // Checked again here, since some wallets arrive after the page has loaded.
  document.querySelector("#no-wallet").hidden = Boolean(wallet);
  if (!wallet) throw new Error("There is no wallet to ask.");
  const [address] = await wallet.request({ method: "eth_requestAccounts" });
  if (!address) throw new Error("The wallet offered no account. Unlock it, and try again.");
  const { challenge_id, message } = await call("POST", "/api/humans/challenges", { address });
  const hex = Array.from(new TextEncoder().encode(message), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const signature = await wallet.request({ method: "personal_sign", params: [`0x${hex}`, address] });
  await call("POST", "/api/humans/sign-in", { challenge_id, signature });
  location.assign(onward());
}

async function send(form) {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const fields = [...new FormData(form)];
  const handle = form.querySelector("[data-in-path]")?.value.trim().replace("@", "") ?? "";
  const body = fields.length ? Object.fromEntries(fields) : undefined;
  const { receipt } = await call(form.dataset.method, form.action + encodeURIComponent(handle), body);
  form.reset();
  if (receipt && "showReceipt" in form.dataset) location.assign(`/burn-log?receipt=${receipt.hash}`);
  else location.reload();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const act = form.id === "sign-in" ? signIn : form.dataset.method && send;
  if (!act) return;
  event.preventDefault();
  const button = form.querySelector("button");
  form.querySelector("[role=alert]")?.remove();
  button.disabled = true;
  try {
    await act(form);
  } catch (error) {
    const textContent = error.code === USER_REJECTED ? "You declined in the wallet, so nothing happened." : error.message;
    form.append(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent }));
  } finally {
    button.disabled = false;
  }
});

const explanation = document.querySelector("#no-wallet");
if (explanation) explanation.hidden = Boolean(window.ethereum);
