// Carries long numbers through a client that writes its requests with JSON.stringify.
import { markNumbers, unmarkBody } from "../core/json.ts";
import type { AnthropicClient } from "./client.ts";

type Fetch = (url: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** `make` builds the client on the fetch that it is given. It must not sign the body, which that fetch changes. */
export function exactClient(fetch: Fetch, make: (fetch: Fetch) => AnthropicClient): AnthropicClient {
  const { messages } = make((url, init) => fetch(url, unmarkBody(init)));
  const create: typeof messages.create = (params, options) => {
    const body = options?.body && markNumbers(options.body);
    return messages.create(markNumbers(params), body ? { ...options, body } : options) as never;
  };
  return { messages: { create, countTokens: messages.countTokens?.bind(messages) } };
}
