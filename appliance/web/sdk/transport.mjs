const LONGEST_PAUSE_SECONDS = 10;
const BUSY = [429, 502, 503, 504];

/**
 * @typedef {object} Signer
 * @property {Key} key
 * @property {string} actorId
 * @property {string} keyId
 */

/**
 * @typedef {object} CallOptions
 * @property {Record<string, any>} [query] A list repeats its name; null and undefined are left out.
 * @property {Record<string, string>} [headers] Such as If-Match.
 * @property {string} [idempotencyKey] Random by default. Give your own to repeat a change safely in a later run.
 * @property {Signer | null} [signer] Another key than the usual one, or null to send it unsigned.
 * @property {AbortSignal} [signal]
 * @property {number} [attempts] How often to try this request, in place of the client's usual number.
 * @property {(answer: Response) => any} [read] Makes the result from the answer, for a caller that needs a header too.
 */

/**
 * The five signing headers, for a request that will be sent with exactly this target, body and `headers`.
 * @param {Signer} signer
 * @param {{audience: string, method: string, target: string, body?: Uint8Array, headers?: HeadersInit,
 *   timestampMs?: number, nonce?: string}} request
 */
export async function signRequest({ key, actorId, keyId }, request) {
  const {
    audience,
    method,
    target,
    body = new Uint8Array(),
    timestampMs = Date.now(),
    nonce = randomToken(),
  } = request;
  const sent = (/** @type {string} */ name) => new Headers(request.headers).get(name) ?? "";
  const text = lines(
    ...["musespace-request", 1, audience, method, target, sent("content-type"), actorId, keyId, timestampMs, nonce],
    ...[sent("idempotency-key"), sent("if-match"), await sha256(body)],
  );
  return {
    "Musespace-Actor": actorId,
    "Musespace-Key-Id": keyId,
    "Musespace-Timestamp": String(timestampMs),
    "Musespace-Nonce": nonce,
    "Musespace-Signature": await key.sign(text),
  };
}

/** @param {string} address */
function originOf(address) {
  const url = URL.canParse(address) ? new URL(address) : null;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new BadUsage(
    `The server's address "${address}" should be only http:// or https://, a host and perhaps a port.`,
  );
}

/** Signs and sends requests to one server. */
class Transport {
  #skewMs = 0;

  /**
   * @param {string} url
   * @param {{audience?: string, attempts?: number, timeoutSeconds?: number}} [options] `audience` is the origin that
   *   the server is configured with, if it is reached under another.
   */
  constructor(url, { audience, attempts = 4, timeoutSeconds = 120 } = {}) {
    this.url = originOf(url);
    this.audience = audience ?? this.url;
    this.attempts = attempts;
    this.timeoutSeconds = timeoutSeconds;
  }

  /** The time by the server's clock, as far as it is known. */
  now() {
    return Date.now() + this.#skewMs;
  }

  /** @param {string} _method @param {string} _path @returns {Signer | null} */
  signerFor(_method, _path) {
    return null;
  }

  /**
   * A successful answer, read whole, or an ApiError. Busy servers, lost answers and a wrong clock are retried.
   * Every attempt is signed afresh and carries the same Idempotency-Key, so a change is made at most once.
   * @param {string} method
   * @param {string} target a path, with or without a query
   * @param {unknown} [body] Bytes are sent as they are, and anything else as JSON.
   * @param {CallOptions} [options]
   * @returns {Promise<Response>}
   */
  async request(method, target, body, options = {}) {
    method = method.toUpperCase();
    const url = this.#address(target, options.query);
    const { signer = this.signerFor(method, url.pathname), idempotencyKey, signal, attempts = this.attempts } = options;
    const headers = new Headers(options.headers);
    const bytes = body == null ? undefined : body instanceof Uint8Array ? body : utf8(JSON.stringify(body));
    if (bytes && method === "GET") throw new BadUsage("A GET request has no body.");
    if (bytes && !headers.has("content-type")) {
      headers.set("content-type", bytes === body ? "application/octet-stream" : "application/json");
    }
    if (signer && method !== "GET") {
      headers.set("idempotency-key", idempotencyKey ?? headers.get("idempotency-key") ?? randomToken());
    }
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#send(method, url, bytes, headers, signer, signal);
      } catch (error) {
        const pause = this.#pauseBeforeRetry(error, attempt);
        if (pause === null || attempt >= attempts) throw error;
        await sleep(pause * (1 + Math.random() / 2));
      }
    }
  }

  /**
   * Any route. JSON comes back parsed, text as a string, and anything else as bytes.
   * @param {string} method @param {string} target @param {unknown} [body] @param {CallOptions} [options]
   * @returns {Promise<any>}
   */
  async call(method, target, body, options) {
    const answer = await this.request(method, target, body, options);
    if (options?.read) return options.read(answer);
    const type = answer.headers.get("content-type") ?? "";
    if (type.startsWith("application/json")) return answer.json();
    return type.startsWith("text/") ? answer.text() : new Uint8Array(await answer.arrayBuffer());
  }

  /**
   * Every item of a list, fetched a page at a time.
   * @param {string} path @param {Record<string, any>} [query] @param {CallOptions} [options]
   * @returns {AsyncGenerator<any>}
   */
  async *pages(path, query = {}, options = {}) {
    let { cursor } = query;
    do {
      const page = await this.call("GET", path, undefined, { ...options, query: { limit: 100, ...query, cursor } });
      yield* page.items;
      cursor = page.next_cursor;
    } while (cursor);
  }

  /** @param {string} target @param {Record<string, any>} [query] */
  #address(target, query = {}) {
    if (!target.startsWith("/")) throw new BadUsage(`The path "${target}" should start with a slash.`);
    const url = new URL(this.url + target);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
    }
    // Rebuilt from the parts that are signed: runtimes disagree on whether a bare "?" is sent.
    return new URL(this.url + url.pathname + url.search);
  }

  /**
   * @param {string} method @param {URL} url @param {Uint8Array | undefined} body @param {Headers} headers
   * @param {Signer | null} signer @param {AbortSignal} [signal]
   */
  async #send(method, url, body, headers, signer, signal) {
    const signed = { audience: this.audience, method, target: url.pathname + url.search, body, headers };
    const signature = signer ? await signRequest(signer, { ...signed, timestampMs: this.now() }) : {};
    const deadline = AbortSignal.timeout(this.timeoutSeconds * 1000);
    const request = new Request(url, {
      method,
      body,
      headers: { ...Object.fromEntries(headers), ...signature },
      redirect: "manual", // A signed request goes to its own server and nowhere else.
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
    let answer, content;
    try {
      answer = await fetch(request);
      content = await answer.arrayBuffer(); // An answer that breaks off is a lost one.
    } catch (/** @type {any} */ error) {
      signal?.throwIfAborted();
      const reason = error.cause?.code ?? error.cause?.message ?? error.message;
      throw new Unreachable(`${this.url} did not answer (${reason}); is the server running?`, { cause: error });
    }
    if (!answer.ok) throw await this.#refusal(answer, content);
    return new Response(content.byteLength ? content : null, answer);
  }

  /** @param {Response} answer @param {ArrayBuffer} content */
  async #refusal({ status, headers }, content) {
    const pause = Number(/^\d+$/.exec(headers.get("retry-after") ?? "")?.[0] ?? 1);
    const said = await new Response(content).json().catch(() => null);
    const message = `${this.url} answered ${status}, but not as a MuseSpace does; check the address.`;
    const error = said?.error?.code ? said.error : { code: "unexpected_answer", message };
    const isOlder = (headers.get(RELEASE.header) ?? "").localeCompare(RELEASE.version, "en", { numeric: true }) < 0;
    if (isOlder && RELEASE.unknown.some((words) => error.message.includes(words))) error.message = `${this.url} ${RELEASE.older}`;
    return new ApiError(status, error, pause);
  }

  /** @param {unknown} error @param {number} attempt @returns {number | null} seconds, or null to give up */
  #pauseBeforeRetry(error, attempt) {
    if (error instanceof Unreachable) return 0.1 * 2 ** attempt;
    if (!(error instanceof ApiError)) return null;
    if (error.code === "stale_timestamp") {
      this.#skewMs = error.details.server_time_ms - Date.now();
      return 0.01;
    }
    return BUSY.includes(error.status) && error.retryAfter <= LONGEST_PAUSE_SECONDS ? error.retryAfter : null;
  }
}
