// What is used of an Anthropic client, and the options that all of toolhelm's own clients share.
import type Anthropic from "@anthropic-ai/sdk";
import type { Config } from "../config/types.ts";
import type { BatchApi } from "./batch-api.ts";
import type { FetchJson } from "./ollama.ts";

/** As much of the SDK's client as is used, so that the Bedrock, Vertex and Foundry clients fit too. */
export interface AnthropicClient {
  messages: Pick<Anthropic["messages"], "create"> & Partial<Pick<Anthropic["messages"], "countTokens">>;
}

export interface Client extends AnthropicClient {
  /** For the endpoint's other pages. */
  fetchJson?: FetchJson;
  batches?(): Promise<BatchApi>;
}

const silent = () => {};

/** `foreign` is whether the requests go anywhere but to the address that the Anthropic credential is for. */
export function commonOptions(config: Config, foreign: boolean) {
  // The SDK adds these headers to every client's requests, and they may hold a key.
  const ambient = foreign ? (process.env.ANTHROPIC_CUSTOM_HEADERS?.match(/^[^:\n]+(?=:)/gm) ?? []) : [];
  const workspace = !foreign && config.workspaceId;
  return {
    logger: { error: silent, warn: silent, info: silent, debug: silent },
    defaultHeaders: {
      ...Object.fromEntries(ambient.map((name) => [name.trim(), undefined])),
      ...(workspace && { "anthropic-workspace-id": workspace }),
      ...config.headers,
    },
  };
}
