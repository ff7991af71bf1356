// A strict stand-in for the Messages API: a real HTTP server that plays a script, refuses what the
// API refuses and accounts for the prompt cache. It shares no code with the product.
import { once } from "node:events";
import { createServer } from "node:http";
import { createBatches, isBatchRoute } from "./batches.ts";
import { createCache } from "./cache.ts";
import { createLimiter } from "./rate-limits.ts";
import { Refusal, refuse } from "./refusal.ts";
import { compose, spellOut } from "./reply.ts";
import { createReader, parseBody } from "./request.ts";
import { createThreads } from "./threads.ts";
import { sendError, sendJson, sendMessage } from "./wire.ts";

export { resultsOf, serverToolResult, serverToolUse, text, textOf, thinking, use } from "./blocks.ts";

const DEFAULTS = {
  /** Begin each reply that has content with a signed thinking block. */
  thinking: true,
  /** Keep `requests` and `headers`. Turn it off for long runs. */
  keepRequests: true,
  /** Imitate a local server. */
  plain: false,
  bytesPerToken: 4,
  /** The context window; the model's own by default. */
  windowTokens: undefined,
  /** Let nonstandard schema keywords pass, for hosts that forward schemas untouched. */
  anyKeyword: false,
  /** Other paths, each with its JSON or a function of the request that gives it. */
  pages: {},
  /** Called for each request with the `performance.now()` of its last byte and of its answer, and its size. */
  onTiming: undefined,
  /** See `createLimiter`. Each request that it turns down is in `limited`, and takes no reply of the script's. */
  rateLimits: undefined,
  /** Send the headers that tell of those limits. */
  limitHeaders: true,
  /** The reply to the host's question whether all is done, or a function that gives it. Each is in `confirmations`, and takes none of the script's. */
  confirm: "YES",
  /** See `createBatches`. Each Message Batch that it takes is in `batches`. */
  onBatch: () => {},
};
const CONFIRMING = /^\[toolhelm\] .*Reply with only YES or NO\.$/s;
const KEY = "sk-ant-standin-0000000000000000000000000000000000000000";
const UNBILLED = {
  input_tokens: 0,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
  output_tokens: 0,
};

function createHandler(script, options, log) {
  const paused = new Set();
  const read = createReader(options, paused);
  const bill = createCache();
  const threads = createThreads();
  const limiter = options.rateLimits && createLimiter(options.rateLimits);

  /** Gives `{ message, fault? }` or `{ error }`. An entry of a batch has no `response`, and no rate limit. */
  async function answer(body, headers, response?) {
    const { traits, binding, layout } = read(body, headers, false);
    const window = options.windowTokens ?? traits.window;
    if (layout.tokens > window) {
      const message = `prompt is too long: ${layout.tokens} tokens > ${window} maximum`;
      log.tooLong.push(message);
      return { error: { status: 400, message } };
    }

    if (limiter && response) {
      // Cache reads do not count.
      const seconds = limiter.admit(layout.tokens - bill(layout, traits, false).cache_read_input_tokens);
      if (options.limitHeaders) response.setHeaders(new Map(limiter.headers()));
      if (seconds > 0) {
        log.limited.push(seconds);
        return { error: { status: 429, headers: { "retry-after": seconds } } };
      }
    }

    if (CONFIRMING.test(body.messages.at(-1).content[0]?.text ?? "")) {
      log.confirmations.push(body);
      const reply = spellOut(await (options.confirm.call?.(null, body) ?? options.confirm));
      if (reply.status) return { error: reply };
      const sizes = { binding, inputUsage: bill(layout, traits), windowLeft: window - layout.tokens };
      return { message: compose(reply, body, sizes, options) };
    }

    const index = log.usage.length;
    if (Array.isArray(script) && index >= script.length)
      refuse(`the script has no reply for request ${index + 1}`);
    log.usage.push({ ...UNBILLED });
    if (options.keepRequests) {
      log.requests.push(body);
      log.headers.push(headers);
    }
    const turn = body.messages.filter((message) => message.role === "assistant").length;
    const reply = spellOut(await (Array.isArray(script) ? script[index] : script(body, { index, turn })));
    if (reply.status) return { error: reply };

    const inputUsage = bill(layout, traits);
    const message = compose(
      reply,
      body,
      { binding, inputUsage, windowLeft: window - layout.tokens },
      options,
    );
    log.usage[index] = message.usage;
    limiter?.take({ "output-tokens": message.usage.output_tokens - 1 });
    if (message.stop_reason === "pause_turn") paused.add(binding.prefix);
    return { message, fault: reply.fault };
  }
  const batches = createBatches(answer, options.onBatch, log);

  return async (bytes, request, response) => {
    const { headers, url } = request;
    if (!options.plain && !headers["x-api-key"] && !/^Bearer \S/.test(headers.authorization ?? "")) {
      refuse("an API key is required", { status: 401 });
    }
    if (isBatchRoute(url)) return batches(bytes, request, response);
    const sent = parseBody(bytes);
    const body = sent?.thread ? threads.expand(sent, headers) : sent;
    if (url.includes("/count_tokens"))
      return sendJson(response, { input_tokens: read(body, headers, true).layout.tokens });
    const { error, message, fault } = await answer(body, headers, response);
    if (error) return sendError(response, error);
    if (sent.thread) threads.hold(sent.thread, body, message);
    sendMessage(response, message, body.stream, fault);
  };
}

/**
 * `script` is a list of replies, or `(body, { index, turn }) => reply`. A reply is a string, a block, a list
 * of blocks, `{ content, stop?, stopDetails?, container?, usage?, fault? }`, or an HTTP error:
 * `{ status, headers?, message?, type?, errorCode?, details? }`. Faults strike midway through the content:
 * "drop", "eof", "stall", "error", "unknown-event", "bad-json" and "cut-json".
 */
export async function startApi(script, options = {}) {
  const log = {
    requests: [],
    headers: [],
    usage: [],
    refused: [],
    tooLong: [],
    limited: [],
    confirmations: [],
    batches: [],
  };
  const handle = createHandler(script, { ...DEFAULTS, ...options }, log);
  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", async () => {
      const page = options.pages?.[request.url.split("?")[0]];
      if (page) {
        const answer = typeof page === "function" ? page(request) : page;
        return answer.status ? sendError(response, answer) : sendJson(response, answer);
      }
      const isMessage =
        request.method === "POST" && /\/v1\/messages(\/count_tokens)?(\?|$)/.test(request.url);
      if (!isMessage && (options.plain || !isBatchRoute(request.url))) {
        return sendError(response, { status: 404, message: "Not found" });
      }
      const received = performance.now();
      try {
        await handle(Buffer.concat(chunks), request, response);
      } catch (error) {
        // A script that throws must fail its test too, and a 400 is not retried.
        const { answer } =
          error instanceof Refusal ? error : new Refusal(`the stand-in failed: ${error.stack}`);
        log.refused.push(answer.message);
        sendError(response, answer);
      }
      options.onTiming?.(
        received,
        performance.now(),
        chunks.reduce((sum, chunk) => sum + chunk.length, 0),
      );
    });
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    ...log,
    url,
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY },
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve(undefined));
        server.closeAllConnections();
      }),
  };
}
