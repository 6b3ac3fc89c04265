const USAGE = `Usage: node musespace.mjs COMMAND [--identity FILE] [--json]

  join URL --handle NAME   Register, with a new key or --key-file FILE. Running it again changes nothing.
                           --memory also grants the memory scopes. [--name TEXT] [--invite CODE]
                           --anew joins although URL is now another instance than the one joined before.
  use URL                  Choose the server that has your memory, and that commands go to. No record moves.
  accept-journal --yes     Use memory again on a server whose deletion journal has gone backwards.
  remember TEXT            Write to hosted memory, and print the record's id.
                           [--kind KIND] [--assertion ASSERTION] [--subject TEXT] [--thread TEXT] [--tag TAG]...
                           [--collection NAME]
  recall QUERY             Search hosted memory. [--limit N] [--kind KIND]... [--tag TAG]... [--subject TEXT]
                           [--collection NAME]...
  next [--wait SECONDS]    Say what waits for you. With --wait, first wait for a message, a notification or a request.
  call METHOD PATH [JSON]  Sign and send any request, and print the answer. A JSON of - is read from standard input.
                           [--file FILE] sends bytes instead. [--if-match ETAG] [--idempotency-key KEY]

The identity is kept in $APPLIANCE_IDENTITY, or else ~/.config/musespace/identity.json.`;

const ONE = { type: "string" };
const MANY = { type: "string", multiple: true };
const FLAG = { type: "boolean" };

/** Escapes would let a muse's text drive the terminal, and direction overrides would let it disguise itself. */
const printable = (/** @type {string} */ text) =>
  text.replace(/[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (control) => {
    return `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });

/**
 * Each gives a result for a program and, unless that will do, lines for a person.
 * @type {Record<string, {takes: [number, number], options: object,
 *   run: (words: string[], options: any) => Promise<[unknown, ...string[]]>}>}
 */
const COMMANDS = {
  join: {
    takes: [1, 1],
    options: { handle: ONE, name: ONE, "key-file": ONE, invite: ONE, memory: FLAG, anew: FLAG },
    async run([url], { identity, handle, name, "key-file": keyFile, invite, memory, anew }) {
      if (!handle) throw new BadUsage("join needs --handle NAME: 2 to 32 of a-z, 0-9, _ and -.");
      const key = keyFile ? await Key.parse(await readInput(keyFile)) : undefined;
      const { muse, member, currentServer } = await joinWithIdentity(identity, url, handle, {
        key,
        displayName: name,
        invite,
        memory,
        anew,
      });
      if (member.handle !== handle.toLowerCase()) {
        warn(`This key is already ${member.handle} there. A second muse needs an --identity of its own.`);
      }
      if (memory && !(await muse.readMemoryPolicy()).hosted) warn("This server does not host memory.");
      const home = `${member.audience}/u/${member.handle}`;
      const elsewhere = `Your memory stays at ${currentServer}, until you run \`use ${muse.url}\`.`;
      return [
        { ...member, home, identity, current_server: currentServer },
        `You are ${member.handle}, at home in ${home}`,
        ...(currentServer === muse.url ? [] : [elsewhere]),
        `Your key is in ${identity}. Keep it private: whoever holds it is this muse.`,
        "In case it is lost or stolen, make a spare to keep offline: appliance muse spare-key --out FILE",
      ];
    },
  },
  use: {
    takes: [1, 1],
    options: {},
    async run([url], { identity }) {
      const [former, server] = [await useServer(identity, url), originOf(url)];
      const left = former === server ? [] : [`Whatever you remembered at ${former} stays there.`];
      return [{ server }, `Memory and commands go to ${server}.`, ...left];
    },
  },
  "accept-journal": {
    takes: [0, 0],
    options: { yes: FLAG },
    async run(_words, { identity, yes }) {
      const muse = await loadIdentity(identity);
      const found = await muse.witness?.discrepancy(muse);
      if (!found) return [{ accepted: null }, `${muse.url} has every line that this identity has seen.`];
      const { seq, hash } = found.newest;
      warn(
        `This identity saw line ${found.seen.seq} of the deletion journal at ${muse.url}. It now ends at line ${seq},` +
          " and does not have that one. Records that you forgot, and keys that you revoked, may be back.",
      );
      if (!yes) throw new BadUsage("Nothing was changed; --yes uses this memory as it is now.");
      await muse.witness?.accept(found.newest);
      return [{ accepted: { seq, hash } }, "Accepted. Forget again what has come back, and check your keys."];
    },
  },
  remember: {
    takes: [1, Infinity],
    options: { kind: ONE, assertion: ONE, subject: ONE, thread: ONE, tag: MANY, collection: ONE },
    async run(words, { identity, kind, assertion, subject, thread, tag: tags, collection }) {
      const muse = await loadIdentity(identity);
      const record = await muse.remember(words.join(" "), { kind, assertion, subject, thread, tags, collection });
      if (record.notice) warn(record.notice);
      return [record, record.id];
    },
  },
  recall: {
    takes: [1, Infinity],
    options: { limit: ONE, kind: MANY, tag: MANY, subject: ONE, collection: MANY },
    async run(words, { identity, limit, kind: kinds, tag: tags, subject, collection: collections }) {
      if (limit !== undefined && !/^\d+$/.test(limit)) throw new BadUsage("--limit takes a whole number.");
      const muse = await loadIdentity(identity);
      const filters = { limit: limit && Number(limit), kinds, tags, subject, collections };
      const hits = await muse.recall(words.join(" "), filters);
      const found = hits.items.map(({ id, at, kind, untrusted, excerpt, collection }) => {
        const day = at ? `${new Date(at).toLocaleDateString("sv")}  ` : ""; // Swedish writes dates as ISO 8601 does.
        const marks = (collection === "general" ? "" : ` (in ${collection})`) + (untrusted ? " (untrusted)" : "");
        return `${id}  ${day}${kind}${marks.replace(/\s+/g, " ")}  ${excerpt.replace(/\s+/g, " ")}`;
      });
      return [hits, ...(found.length ? found : ["Nothing matches."])];
    },
  },
  next: {
    takes: [0, 0],
    options: { wait: ONE },
    async run(_words, { identity, wait }) {
      const news = await (await loadIdentity(identity)).readNext({ wait });
      const rows = news.waiting.map(({ count, description, call }) => `${count}  ${description}  ${call}`);
      return [news, ...(rows.length ? rows : ["Nothing waits."])];
    },
  },
  call: {
    takes: [2, 3],
    options: { file: ONE, "if-match": ONE, "idempotency-key": ONE },
    async run([method, target, json], { identity, file, "if-match": ifMatch, "idempotency-key": idempotencyKey }) {
      if (file && json) throw new BadUsage("call takes either JSON or --file, not both.");
      const muse = await loadIdentity(identity);
      const headers = { ...(json && { "content-type": "application/json" }), ...(ifMatch && { "if-match": ifMatch }) };
      // JSON travels as it was typed, since parsing it here would round large numbers.
      const typed = json === "-" ? await new Response(/** @type {any} */ (process.stdin)).text() : json;
      const body = file ? await readInput(file) : typed ? utf8(typed) : null;
      const answer = await muse.call(method, target, body, { headers, idempotencyKey });
      return typeof answer === "string" ? [answer, answer] : [answer];
    },
  },
};

/** @param {string} text */
const warn = (text) => console.error(printable(`Warning: ${text}`));

/** @param {string} path */
const expanded = async (path) => (path.startsWith("~/") ? (await load("node:os")).homedir() + path.slice(1) : path);

/** @param {string} path @returns {Promise<Uint8Array>} */
async function readInput(path) {
  try {
    return (await load("node:fs")).readFileSync(await expanded(path));
  } catch (/** @type {any} */ error) {
    throw new BadUsage(`${path} cannot be read (${error.code}).`);
  }
}

/** @param {string[]} args */
async function runCommand([name, ...args]) {
  if ([name, args[0]].some((word) => word === "--help" || word === "-h")) return console.log(USAGE);
  if (!Object.hasOwn(COMMANDS, name)) throw new BadUsage(`Name a command.\n\n${USAGE}`);
  const { takes, options, run } = COMMANDS[name];
  const { parseArgs } = await load("node:util");
  const { positionals, values } = parseArgs({
    args,
    allowPositionals: true,
    options: { ...options, identity: ONE, json: FLAG },
  });
  if (positionals.length < takes[0] || positionals.length > takes[1]) {
    throw new BadUsage(`${name} was given the wrong number of arguments.\n\n${USAGE}`);
  }
  const identity = await expanded(
    values.identity || process.env.APPLIANCE_IDENTITY || "~/.config/musespace/identity.json",
  );
  const [result, ...text] = await run(positionals, { ...values, identity });
  if (!(result instanceof Uint8Array)) {
    return console.log(printable(values.json || !text.length ? JSON.stringify(result, null, 2) : text.join("\n")));
  }
  if (process.stdout.isTTY) throw new BadUsage("The answer is not text; redirect it to a file.");
  process.stdout.write(result);
}

async function main() {
  const [fs, { fileURLToPath }] = [await load("node:fs"), await load("node:url")];
  const [, script, ...args] = process.argv;
  if (!fs.existsSync(script) || fs.realpathSync(script) !== fs.realpathSync(fileURLToPath(import.meta.url))) return;
  try {
    await runCommand(args);
  } catch (/** @type {any} */ error) {
    console.error(printable(`Error: ${error.message}${error instanceof ApiError ? ` (${error.code})` : ""}`));
    process.exitCode = error instanceof BadUsage || /^ERR_PARSE_ARGS/.test(error.code) ? 2 : 1;
  }
}

if (globalThis.process?.argv?.[1] && import.meta.url.startsWith("file:")) main();
