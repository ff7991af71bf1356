// The Messages API, through the Anthropic SDK.
import type { APIError } from "@anthropic-ai/sdk";
import type { Config } from "../config/types.ts";
import type { Discovered, Provider } from "../core/facts.ts";
import { NO_USAGE } from "../core/state.ts";
import { MALFORMED_CALL } from "../core/stop-reasons.ts";
import { spans } from "../tracing/active.ts";
import type { AnthropicClient, Client } from "./client.ts";
import { discover } from "./discover.ts";
import type { Target } from "./endpoint.ts";
import { failureOf } from "./failures.ts";
import { hasLostCall } from "./lost-calls.ts";
import type { Attempt, Failure, Listeners, Model, ModelRequest } from "./model.ts";
import { countOnOllama } from "./ollama.ts";
import { headersOf, paramsOf } from "./params.ts";
import { rateLimitsIn } from "./rate-limits.ts";
import { ReplyStream } from "./stream.ts";
import { withEstimates } from "./usage.ts";
import { cutShownBy, mustCount, roomAfter, roomByEstimate } from "./window.ts";

/** Stop reasons after which the reply is used as it is, so its calls must be whole. */
const WHOLE = ["tool_use", "end_turn", "stop_sequence", "pause_turn"];
const COUNT_MS = 10_000;
const CANCELLED: Failure = { kind: "aborted", message: "Cancelled." };

export class AnthropicModel implements Model {
  readonly #config: Config;
  readonly #given: AnthropicClient | undefined;
  readonly #clients = new Map<Provider, Promise<Client>>();
  readonly #discovered = new Map<string, Discovered>();

  constructor(config: Config, given?: AnthropicClient) {
    this.#config = config;
    this.#given = given;
  }

  async discover({ model, provider }: Target, signal: AbortSignal) {
    if (this.#given) return { found: { provider: providerOf(this.#given) } };
    try {
      const { fetchJson } = await this.#client(provider);
      if (!fetchJson) return { found: {} };
      const found =
        this.#discovered.get(model) ??
        (await discover((path, body) => fetchJson(path, body, signal), model, this.#hasOwnAddress));
      // A local server may be started anew with another window or model, so each run asks.
      if (!found.local && !signal.aborted) this.#discovered.set(model, found);
      return { found };
    } catch (error) {
      return { failure: this.#failure(error, provider, signal) };
    }
  }

  async send(request: ModelRequest, listeners: Listeners): Promise<Attempt> {
    const attempt = await this.#sendUncut(request, listeners);
    return "reply" in attempt
      ? { ...attempt, usage: withEstimates(attempt.usage, request, attempt.reply) }
      : attempt;
  }

  async #sendUncut(request: ModelRequest, listeners: Listeners): Promise<Attempt> {
    if (request.endpoint.dialect === "claude" && !request.endpoint.local)
      return this.#stream(request, listeners);

    const counted = mustCount(request) ? await this.countTokens(request, listeners.signal) : undefined;
    // A server that has no page for counting is held to an estimate, and then to its usage.
    if (typeof counted === "object" && ![404, 405].includes(counted.status ?? 0))
      return { failure: counted, usage: NO_USAGE };
    const maxTokens = typeof counted === "number" ? roomAfter(counted, request) : roomByEstimate(request);
    if (typeof maxTokens === "object") return { failure: maxTokens, usage: NO_USAGE };

    const attempt = await this.#stream({ ...request, maxTokens }, listeners);
    if ("failure" in attempt) return attempt;
    const { reply, ...spent } = attempt;
    const cut = typeof counted !== "number" && cutShownBy(spent.usage, request);
    if (cut) return { ...spent, failure: cut };
    const full = reply.stop === "max_tokens" && maxTokens < request.maxTokens;
    return full ? { ...spent, reply: { ...reply, stop: "model_context_window_exceeded" } } : attempt;
  }

  async countTokens(request: ModelRequest, signal: AbortSignal): Promise<number | Failure> {
    const { endpoint } = request;
    try {
      const { messages: api, fetchJson } = await this.#client(endpoint.provider);
      if (fetchJson && endpoint.server === "Ollama" && endpoint.local)
        return await countOnOllama(fetchJson, request, signal);
      const { model, system, tools, messages, output_config, thinking } = paramsOf(request);
      const count = await api.countTokens?.(
        { model, system, tools, messages, output_config, thinking },
        { ...(await optionsOf(request, signal)), ...(!endpoint.local && { timeout: COUNT_MS }) },
      );
      return count?.input_tokens ?? { kind: "fatal", status: 404, message: "It cannot count tokens." };
    } catch (error) {
      return this.#failure(error, endpoint.provider, signal);
    }
  }

  async batches() {
    return (await this.#client("anthropic")).batches?.();
  }

  async #stream(request: ModelRequest, listeners: Listeners): Promise<Attempt> {
    const { endpoint } = request;
    const stream = new ReplyStream(listeners, request);
    let ended = false;
    try {
      const [params, options] = [paramsOf(request), await optionsOf(request, listeners.signal)];
      const { messages } = await this.#client(endpoint.provider);
      // The SDK prints a warning for a deprecated id, and a library must print nothing. `body` is what is sent.
      const sent = endpoint.retires
        ? messages.create({ ...params, model: `${params.model} (deprecated)` }, { ...options, body: params })
        : messages.create(params, options);
      const events = await sent.catch((error: Partial<APIError>) => {
        listeners.onLimits?.(rateLimitsIn(error?.headers));
        throw error;
      });
      // A caller's client may be wrapped in something that gives a plain promise.
      listeners.onLimits?.(rateLimitsIn((await sent.asResponse?.())?.headers));
      for await (const event of events) {
        listeners.signal.throwIfAborted();
        stream.add(event);
      }

      const { brokenCall, ...reply } = stream.reply();
      ended = true;
      const { spent, pieces } = stream;
      if (!WHOLE.includes(reply.stop ?? "")) return { reply, ...spent };
      if (endpoint.dialect === "claude") {
        if (brokenCall) throw new Error("The reply held a tool call whose JSON was cut or malformed.");
        return { reply, ...spent };
      }
      // A small model would make the same slip again, so it is told.
      const slipped = brokenCall || hasLostCall(request, reply, pieces, spent.usage.output);
      return { ...spent, reply: slipped ? { ...reply, stop: MALFORMED_CALL } : reply };
    } catch (error) {
      const failure = this.#failure(error, endpoint.provider, listeners.signal);
      // An error event has a body, and is the API's own last word.
      const lost = failure.unanswered && !ended && (failure.status === 504 || !(error as APIError).error);
      const direct = endpoint.provider === "anthropic" && !this.#given && !this.#hasOwnAddress;
      const { spent, unmeasured } = stream;
      return {
        ...spent,
        failure: {
          ...failure,
          ...(lost && !direct && { mayFinish: true }),
          ...(unmeasured && { unmeasured }),
        },
      };
    }
  }

  get #hasOwnAddress(): boolean {
    return this.#config.baseURL !== undefined || Boolean(process.env.ANTHROPIC_BASE_URL);
  }

  #client(provider: Provider): Promise<Client> {
    if (this.#given) return Promise.resolve({ messages: this.#given.messages });
    const client =
      this.#clients.get(provider) ??
      (provider === "anthropic"
        ? import("./own-client.ts").then(({ ownClient }) => ownClient(this.#config))
        : import("./clouds.ts").then(({ cloudClient }) => cloudClient(provider, this.#config)));
    this.#clients.set(provider, client);
    return client;
  }

  #failure(error: unknown, provider: Provider, signal: AbortSignal): Failure {
    return signal.aborted ? CANCELLED : failureOf(error, { provider, baseURL: this.#config.baseURL });
  }
}

/** Retries are the caller's: they must be counted, priced and shared between runs. */
async function optionsOf(request: ModelRequest, signal: AbortSignal) {
  const idleMs = request.endpoint.idleSeconds * 1000;
  return {
    signal,
    maxRetries: 0,
    timeout: idleMs,
    streamIdleTimeout: idleMs,
    headers: headersOf(request),
    ...(await spans())?.modelOptions(request.runId),
  };
}

/** The clouds' clients are told apart by the options that they keep. */
function providerOf(client: AnthropicClient): Provider | undefined {
  if ("awsRegion" in client) return "bedrock";
  if ("projectId" in client) return "vertex";
  return "resource" in client ? "foundry" : undefined;
}
