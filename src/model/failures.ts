// Sorts what the SDK throws by what can be done about it.
import type { APIError } from "@anthropic-ai/sdk";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import type { Provider } from "../core/facts.ts";
import { isObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import type { Failure } from "./model.ts";

/** Where a request went, as far as the advice depends on it. */
export interface Destination {
  provider: Provider;
  baseURL: string | undefined;
}

const SIGN_IN: Record<Provider, string> = {
  anthropic:
    "Get a key at https://platform.claude.com/settings/keys, then `export ANTHROPIC_API_KEY=…` or put that line in a .env file beside the config. `toolhelm demo` needs no key.",
  bedrock:
    "Check your AWS credentials (`aws sso login`, AWS_ACCESS_KEY_ID or AWS_BEARER_TOKEN_BEDROCK), and that they may invoke this model.",
  vertex:
    "Check your Google credentials (`gcloud auth application-default login` or GOOGLE_APPLICATION_CREDENTIALS) and ANTHROPIC_VERTEX_PROJECT_ID.",
  foundry: "Check ANTHROPIC_FOUNDRY_API_KEY and ANTHROPIC_FOUNDRY_RESOURCE.",
};
const FIND_MODEL: Record<Provider, string> = {
  anthropic: "Check the model's name and the endpoint.",
  bedrock: "Check the model's id, and that this AWS region offers it.",
  vertex: "Check the model's id and the region, and that the model is enabled in the project's Model Garden.",
  foundry: 'Check that "model" is the name of a deployment in this Foundry resource.',
};
const SET_WORKSPACE =
  "This key belongs to no single workspace. Set ANTHROPIC_WORKSPACE_ID, in the environment or in .env beside the config.";
const TRUST_CERTIFICATE =
  "The endpoint's certificate is not trusted. For a private authority, name its certificate file in NODE_EXTRA_CA_CERTS.";

/** The status that an error in mid-stream would have had at its start: Anthropic's types, then Bedrock's. */
const STATUS_OF: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  overloaded_error: 529,
  validationException: 400,
  throttlingException: 429,
  serviceUnavailableException: 503,
};
const BUSY = [502, 503, 504, 529];

// The words of Anthropic, Bedrock, vLLM, llama.cpp and Ollama.
const TOO_LONG = /(prompt|input) is too long|maximum context length|exceeds? (the )?(available )?context/i;
// The clouds' packages report these as faults of the connection.
const NO_CLOUD_CREDENTIALS =
  /Failed to (resolve AWS|acquire Google OAuth) credentials|No projectId was given/;
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const BAD_CERTIFICATE = /CERT|^UNABLE_TO_(VERIFY|GET_ISSUER)/;

/** A caller's client may come from another copy of the SDK, so errors are known by shape and not by class. */
export function failureOf(thrown: unknown, { provider, baseURL }: Destination): Failure {
  if (thrown instanceof ToolhelmError) return { kind: "credentials", message: thrown.message };
  const error = thrown as Partial<APIError>;
  const status = error.status ?? STATUS_OF[error.type ?? ""];
  const words = clip(wordsOf(error.error) ?? causes(thrown), 2000);
  const marks = [error.errorCode, error.requestID && `request-id ${error.requestID}`].filter(Boolean);
  const said = `${status ? `The API answered ${status}: ` : ""}${words}${marks.length > 0 ? ` (${marks.join(", ")})` : ""}`;
  const failure = (kind: Failure["kind"], advice?: string | false): Failure => ({
    kind,
    status,
    message: advice ? `${said}\n${advice}` : said,
  });

  const signIn = baseURL === undefined ? SIGN_IN[provider] : 'Check "apiKey" in the config.';
  if (error.name === "CredentialsError")
    return { kind: "credentials", message: `No Anthropic API key is set. ${signIn}` };
  if (status === 401 || NO_CLOUD_CREDENTIALS.test(words)) return failure("credentials", signIn);
  if (status === 403)
    return { ...failure("credentials", provider !== "anthropic" && signIn), cause: "forbidden" };
  if (status === 400 && /anthropic-workspace-id/.test(words))
    return failure("credentials", baseURL === undefined ? SET_WORKSPACE : 'Give it under "headers".');
  if (status === 413 || (status !== 429 && TOO_LONG.test(words))) return failure("too_long");
  if (status === 404 || /model identifier is invalid|on-demand throughput/.test(words))
    return { ...failure("fatal", FIND_MODEL[provider]), cause: "not_found" };
  // A spend cap may come as a 400 or a 429, and no wait lifts it.
  if (status === 402 || /spend.limit|credit balance/i.test(`${error.errorCode} ${words}`))
    return { ...failure("fatal"), cause: "billing" };
  if (status === 400) {
    const paths =
      isObject(error.details) && Array.isArray(error.details.paths) ? error.details.paths : undefined;
    return { ...failure("rejected"), code: error.errorCode ?? undefined, paths };
  }
  const moved = status && status < 400 && error.headers?.get("location");
  if (moved) return failure("fatal", `The endpoint has moved to ${moved}. Use its new address.`);
  if (BAD_CERTIFICATE.test(codeOf(thrown)))
    return { ...failure("fatal", TRUST_CERTIFICATE), cause: "connection" };

  const passing = status === undefined || status >= 500 || [408, 409, 429].includes(status);
  if (!passing || error.headers?.get("x-should-retry") === "false") return failure("fatal");
  const kind = status === 429 ? "rate_limit" : BUSY.includes(status ?? 0) ? "overloaded" : "transient";
  const refused = codeOf(thrown) === "ECONNREFUSED" && "Is the model's server running?";
  // The API's own errors have an id, and are not billed. A gateway's timeout has none.
  const unanswered =
    status === undefined ? !NEVER_CONNECTED.test(codeOf(thrown)) : status === 504 && !error.requestID;
  return { ...failure(kind, refused), unanswered, retryAfterMs: retryAfter(error.headers) };
}

/** The message in an error's body: Anthropic and Google nest it, Bedrock does not, and Ollama gives a string. */
function wordsOf(body: unknown): string | undefined {
  const [first] = [body].flat();
  if (typeof first === "string") return first || undefined;
  return isObject(first) ? (wordsOf(first.error) ?? wordsOf(first.message ?? first.Message)) : undefined;
}

function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootOf(error.cause) : error;
}

function codeOf(error: unknown): string {
  return String((rootOf(error) as { code?: unknown } | undefined)?.code ?? "");
}

function causes(error: unknown): string {
  const root = rootOf(error);
  return root === error ? messageOf(error) : `${messageOf(error)} (${messageOf(root)})`;
}

function retryAfter(headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const ms = Number(headers?.get("retry-after-ms")) || Number(after) * 1000 || Date.parse(after) - Date.now();
  return ms > 0 ? ms : undefined;
}
