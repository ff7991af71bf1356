// The Anthropic client that toolhelm makes for itself, lean enough to start quickly and stay small.
import http from "node:http";
import https from "node:https";
import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import { type MessageCreateParams, Messages } from "@anthropic-ai/sdk/resources/messages/messages";
import lightFetch from "minipass-fetch";
import type { Config } from "../config/types.ts";
import { proxyFetch } from "../platform/proxy.ts";
import { withBody } from "./body.ts";
import { type Client, commonOptions } from "./client.ts";
import type { FetchJson } from "./ollama.ts";
import { followingRedirects } from "./redirects.ts";

const PAGE_MS = 30_000;
/** A POST loads a model, or has it read a prompt. */
const WORK_MS = 1_800_000;

export function ownClient(config: Config): Client {
  const foreign = config.baseURL !== undefined;
  const base = new BaseAnthropic({
    ...commonOptions(config, foreign),
    // Servers print their address with the /v1 that the SDK adds.
    baseURL: (config.baseURL ?? process.env.ANTHROPIC_BASE_URL)?.trim().replace(/\/v1(\/messages)?\/*$/, ""),
    // An explicit key stops the SDK from looking for the Anthropic one.
    apiKey: foreign ? (config.apiKey ?? "none") : config.anthropicKey,
    fetch: followingRedirects(send),
  });
  // Only the Messages resource is taken, which leaves most of the SDK out of the bundle.
  const messages = new Messages(base);
  const create: Messages["create"] = (params, options) => {
    // The SDK would serialize the whole conversation again, so it is given the bytes.
    const { body: sent = params, headers: given, ...rest } = options ?? {};
    const headers = { "content-type": "application/json", ...given };
    const answer = withBody(sent as MessageCreateParams, (body) =>
      messages.create(params, { body, headers, ...rest }).withResponse(),
    );
    const asResponse = async () => (await answer).response;
    return Object.assign(
      answer.then(({ data }) => data),
      { asResponse },
    ) as never;
  };
  const fetchJson: FetchJson = (path, body, signal) =>
    body
      ? base.post(path, { body, signal, maxRetries: 0, timeout: WORK_MS })
      : base.get(path, { signal, maxRetries: 0, timeout: PAGE_MS });
  return {
    fetchJson,
    batches: async () => (await import("./batch-api.ts")).batchApi(base, messages.batches),
    messages: { create, countTokens: (params, options) => messages.countTokens(params, options) },
  };
}

/** Node's own fetch compiles a WebAssembly parser, which costs start-up time and tens of megabytes. */
async function send(url: string, init: RequestInit) {
  const proxied = await proxyFetch();
  if (proxied) return proxied(url, init);
  return lightFetch(url, { agent: url.startsWith("https:") ? https.globalAgent : http.globalAgent, ...init });
}
