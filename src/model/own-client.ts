// The Anthropic client that toolhelm makes for itself, lean enough to start quickly and stay small.
import http from "node:http";
import https from "node:https";
import { BaseAnthropic, type ClientOptions } from "@anthropic-ai/sdk/client";
import { Messages } from "@anthropic-ai/sdk/resources/messages/messages";
import { Minipass } from "minipass";
import lightFetch from "minipass-fetch";
import type { Config } from "../config/types.ts";
import { proxyFetch } from "../platform/proxy.ts";
import type { AnthropicClient } from "./anthropic.ts";
import { bodyOf } from "./body.ts";

export function ownClient(config: Config): AnthropicClient {
  const silent = () => {};
  const logger = { error: silent, warn: silent, info: silent, debug: silent };
  // Only the Messages resource is taken, which leaves most of the SDK out of the bundle.
  const messages = new Messages(new BaseAnthropic({ ...endpoint(config), logger, fetch: send }));
  const create: Messages["create"] = (params, options) => {
    // The SDK would serialize the whole conversation again, so the body goes past it to `send`.
    const ready = {
      body: "{}",
      headers: { "content-type": "application/json" },
      fetchOptions: { parts: bodyOf(params) },
    };
    return messages.create(params, { ...options, ...(ready as object) }) as never;
  };
  return { messages: { create, countTokens: (params, options) => messages.countTokens(params, options) } };
}

function endpoint({ baseURL, apiKey, anthropicKey }: Config): ClientOptions {
  if (baseURL === undefined) return { apiKey: anthropicKey };
  // An explicit key stops the SDK from looking for the Anthropic one, and its extra headers may hold one too.
  const extra = process.env.ANTHROPIC_CUSTOM_HEADERS?.match(/^[^:\n]+(?=:)/gm) ?? [];
  const defaultHeaders = Object.fromEntries(extra.map((name) => [name.trim(), undefined]));
  return { baseURL, apiKey: apiKey ?? "none", defaultHeaders };
}

/** Node's own fetch compiles a WebAssembly parser, which costs start-up time and tens of megabytes. */
async function send(
  url: string | URL | Request,
  { parts, ...init }: RequestInit & { parts?: Buffer[] } = {},
) {
  const proxied = await proxyFetch();
  if (proxied) return proxied(url, parts ? { ...init, body: Buffer.concat(parts) } : init);
  const agent = String(url).startsWith("https:") ? https.globalAgent : http.globalAgent;
  if (!parts) return lightFetch(url, { ...init, agent });
  const body = new Minipass();
  for (const part of parts) body.write(part);
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const headers = [...(init.headers as Headers), ["content-length", String(length)]];
  return lightFetch(url, { ...init, agent, headers, body: body.end() });
}
