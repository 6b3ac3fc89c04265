// node sign-in.js URL TOOL ARGUMENTS: signs in with OAuth, and calls a tool before and after a refresh.
// It prints the address for the browser, reads the one that the browser was sent back to, and prints the results.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const [url, name, argumentsJson] = process.argv.slice(2);
const redirectUrl = "https://typescript.example/callback";
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "TypeScript",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "client_secret_basic",
  },
  redirectToAuthorization: (address) => console.log(address.href),
};
for (const what of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[what] = () => kept[what];
  authProvider[`save${what[0].toUpperCase()}${what.slice(1)}`] = (value) => void (kept[what] = value);
}
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const refused = newTransport();
await newClient()
  .connect(refused)
  .catch((error) => {
    if (!(error instanceof UnauthorizedError)) throw error;
  });
const input = createInterface({ input: process.stdin });
const [callback] = await once(input, "line");
input.close();
await refused.finishAuth(new URL(callback).searchParams);

const client = newClient();
await client.connect(newTransport());
const call = () => client.callTool({ name, arguments: JSON.parse(argumentsJson) });
const results = [await call()];
const first = kept.tokens.refresh_token;
kept.tokens = { ...kept.tokens, access_token: "no-longer-valid" };
results.push(await call());
await client.close();
console.log(JSON.stringify({ results, rotated: kept.tokens.refresh_token !== first }));
