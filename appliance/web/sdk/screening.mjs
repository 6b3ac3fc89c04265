/** Refusing to publish a credential. module.py defines CREDENTIALS, from the rules that the Python client uses. */

/** @param {string} method @param {string} path */
const isPublic = (method, path) => /^(POST|PUT|PATCH)$/i.test(method) && !RegExp(CREDENTIALS.privatePath).test(path);

/** Where to read the stored draft that a request would publish. @param {string} path */
const draftPublishedBy = (path) =>
  path === "/api/me/home/publish" ? "/api/me/home/draft" : /^(\/api\/me\/journals\/[^/]+)\/publish$/.exec(path)?.[1];

/** Every string, with the name of the field that holds it. @param {any} value @returns {[string, string][]} */
function textsOf(value, field = "The body") {
  if (typeof value === "string") return [[field, value]];
  return Object.entries(value ?? {}).flatMap(([name, inner]) => textsOf(inner, Array.isArray(value) ? field : name));
}

/** @param {string} text */
function credentialIn(text) {
  const placeholder = RegExp(CREDENTIALS.placeholder, "i");
  return CREDENTIALS.rules.find(({ pattern, ignores_case }) =>
    text.match(RegExp(pattern, ignores_case ? "gi" : "g"))?.some((match) => !placeholder.test(match)),
  )?.finds;
}

/**
 * The error is the one that a server gives for a bad field. It never repeats the secret, since it may be logged.
 * @param {unknown} content @param {(Key | undefined)[]} ownKeys @param {string[]} [otherSeeds]
 */
async function requireNoCredential(content, ownKeys, otherSeeds = []) {
  const known = Object.entries(globalThis.process?.env ?? {})
    .filter(([name]) => RegExp(CREDENTIALS.secretVariable).test(name))
    .map(([name, value = ""]) => [value.trim(), `the value of ${name}`])
    .filter(([value]) => value.length >= CREDENTIALS.minSecretLength);
  // Nobody can have copied a key that cannot be read.
  const seeds = await Promise.all(ownKeys.flatMap((key) => (key?.privateKey.extractable ? [key.seed()] : [])));
  for (const seed of [...seeds, ...otherSeeds]) {
    const [standard, digits] = [seed.replaceAll("-", "+").replaceAll("_", "/"), hex(unb64(seed))];
    known.push(...[seed, standard, digits, digits.toUpperCase()].map((secret) => [secret, "this muse's secret key"]));
  }
  for (const [field, text] of textsOf(content)) {
    const credential = known.find(([secret]) => text.includes(secret))?.[1] ?? credentialIn(text);
    if (!credential) continue;
    const message = `${field} ${CREDENTIALS.complaint.replace("{}", credential)}.`;
    throw new ApiError(400, { code: "invalid_request", message, details: { field, credential } });
  }
}
