// Sorts what the SDK throws by what can be done about it.
import type { APIError } from "@anthropic-ai/sdk";
import { messageOf } from "../core/errors.ts";
import type { Failure } from "./model.ts";

const SET_KEY =
  "Get a key at https://platform.claude.com/settings/keys, then `export ANTHROPIC_API_KEY=…` or put that line in a .env file beside the config. `toolhelm demo` needs no key.";

/** The status that an error in mid-stream would have had at its start. */
const STATUS_OF: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
};

// Anthropic's words, then those of vLLM and llama.cpp.
const TOO_LONG = /prompt is too long|maximum context length|exceeds? (the )?(available )?context/i;

/** A caller's client may come from another copy of the SDK, so errors are known by shape and not by class. */
export function failureOf(thrown: unknown, ownEndpoint: boolean): Failure {
  const error = thrown as Partial<APIError>;
  const words = error.apiMessage ?? causes(thrown);
  const setKey = ownEndpoint ? 'Check "apiKey" in the config.' : SET_KEY;
  if (error.name === "CredentialsError")
    return { kind: "credentials", message: `No Anthropic API key is set. ${setKey}` };

  const status = error.status ?? STATUS_OF[error.type ?? ""];
  const message = status ? `The API answered ${status}: ${words}` : words;
  if (status === 401) return { kind: "credentials", message: `${message}\n${setKey}` };
  if (status === 403) return { kind: "credentials", message };
  if (status === 413 || (status !== 429 && TOO_LONG.test(words))) return { kind: "too_long", message };
  if (status === 400)
    return { kind: "rejected", message: error.errorCode ? `${message} (${error.errorCode})` : message };
  if (status === 404)
    return { kind: "fatal", message: `${message}\nCheck the model's name and the endpoint.` };

  const passing = status === undefined || status >= 500 || [408, 409, 429].includes(status);
  const spendCap = /spend.limit/i.test(`${error.errorCode} ${words}`);
  if (!passing || spendCap || error.headers?.get("x-should-retry") === "false")
    return { kind: "fatal", message };
  return {
    kind: status === 429 ? "rate_limit" : "transient",
    message,
    retryAfterMs: retryAfter(error.headers),
  };
}

function causes(error: unknown): string {
  let root = error;
  while (root instanceof Error && root.cause) root = root.cause;
  return root === error ? messageOf(error) : `${messageOf(error)} (${messageOf(root)})`;
}

function retryAfter(headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const ms = Number(headers?.get("retry-after-ms")) || Number(after) * 1000 || Date.parse(after) - Date.now();
  return ms > 0 ? ms : undefined;
}
