// Tries the key, the endpoint and the model, with requests that cost nothing.

import { sizesOf } from "../host-tools/sizes.ts";
import { type Endpoint, endpointOf, unfitFor } from "../model/endpoint.ts";
import type { Failure, ModelRequest } from "../model/model.ts";
import type { Host } from "../runtime/agent.ts";
import { exitCodeOf } from "../terminal/exit.ts";
import type { AgentFlagOptions } from "./shared/options.ts";

type Options = AgentFlagOptions & { offline?: boolean };

/** The endpoint as a run would find it, or as far as the config describes it. */
export async function endpointFor({ parts: { config, model } }: Host, options: Options) {
  const target = { model: options.model ?? config.model, provider: options.provider ?? config.provider };
  const answer = options.offline ? undefined : await model.discover?.(target, options.signal);
  const { found = {}, failure } = { failure: undefined, found: undefined, ...answer };
  return { name: target.model, endpoint: endpointOf(config, target, found), failure };
}

export async function checkModel(host: Host, options: Options) {
  const { name, endpoint, failure: unreached } = await endpointFor(host, options);
  const { config } = host.parts;
  // What an endpoint that is down would cost or take is anyone's guess.
  const warnings = unreached ? [] : [...endpoint.warnings];
  const verdict = (ok: boolean | undefined, words: string, exitCode = 0) => {
    const { modelId, windowTokens, windowKnown, local, tools, images } = endpoint;
    const facts = { name: endpoint.name, modelId, local, tools, images };
    const report = {
      ok,
      message: words,
      ...(ok && { ...facts, windowTokens: windowKnown ? windowTokens : undefined }),
    };
    if (ok === undefined) warnings.push(words);
    return {
      name,
      warnings,
      report,
      exitCode,
      line: ok === undefined ? undefined : `${ok ? "✓" : "✗"} ${words}`,
    };
  };
  if (options.offline) return verdict(undefined, "The model was not tried.");

  const unfit = !unreached && unfitFor(endpoint, config);
  if (unfit) return verdict(false, unfit, exitCodeOf("failed"));
  // A gateway's count says nothing of a model that it lacks, and a real request would be billed.
  if (endpoint.unlisted && !endpoint.local) {
    warnings.length = 0;
    return verdict(false, endpoint.unlisted, exitCodeOf("failed"));
  }
  const failure =
    unreached ?? (await (endpoint.local ? askModel : tryModel)(host, name, endpoint, options.signal));
  if (!failure) return verdict(true, describe(endpoint));
  if (failure === "untried")
    return verdict(undefined, "The endpoint answers, but does not count tokens, so the model is untried.");
  const { kind, status, message } = failure;
  // A project is often set up before it has a key.
  if (kind === "credentials" && !status && endpoint.provider === "anthropic")
    return verdict(
      undefined,
      "ANTHROPIC_API_KEY is not set, in the environment or in .env beside the config.",
    );
  return verdict(false, message, exitCodeOf(kind === "credentials" ? "unauthorized" : "failed"));
}

function greeting(model: string, endpoint: Endpoint): ModelRequest {
  return {
    runId: "check",
    purpose: "reply",
    model,
    endpoint,
    system: "This is a check.",
    situation: "",
    tools: [],
    messages: [{ role: "user", content: [{ type: "text", text: "Hello." }] }],
    size: { atLeast: 0, likely: 0, atMost: 0 },
    maxTokens: 1,
  };
}

/** A real request, for a server that is free. It has a tool if a run's would, since a server may refuse those. */
async function askModel({ parts }: Host, model: string, endpoint: Endpoint, signal: AbortSignal) {
  const request = greeting(model, endpoint);
  if (parts.config.servers.length > 0 || sizesOf(parts.config, endpoint).codeMode)
    request.tools = [
      { name: "wait", description: "Waits.", input_schema: { type: "object", properties: {} } },
    ];
  const attempt = await parts.model.send(request, { signal });
  return "failure" in attempt ? attempt.failure : undefined;
}

/** Has the model write nothing. */
export async function tryModel(
  { parts }: Host,
  model: string,
  endpoint: Endpoint,
  signal: AbortSignal,
): Promise<Failure | "untried" | undefined> {
  const request = greeting(model, endpoint);
  const counted = await parts.model.countTokens?.(request, signal);
  if (typeof counted !== "object") return undefined;
  // Gateways, and Bedrock for some models, have no way to count.
  const mayLack =
    parts.config.baseURL !== undefined || endpoint.server !== undefined || endpoint.provider === "bedrock";
  // A gateway that the environment names may lack the page, or keep it from this key.
  const lacking = mayLack
    ? [400, 403, 404, 405, 501]
    : process.env.ANTHROPIC_BASE_URL
      ? [403, 404, 405, 501]
      : [];
  const unknownModel = counted.status === 404 && counted.message.includes(endpoint.modelId);
  if (unknownModel || !lacking.includes(counted.status ?? 0)) return counted;
  // Only a Messages API that has taken the key refuses this. One that does not has nothing to read or write.
  const attempt = await parts.model.send({ ...request, system: "", messages: [], maxTokens: 0 }, { signal });
  if ("reply" in attempt) return "untried";
  return attempt.failure.kind === "rejected" || attempt.failure.status === 422 ? "untried" : attempt.failure;
}

function describe({ modelId, name, windowTokens, windowKnown, local, images }: Endpoint): string {
  const facts = [
    windowKnown ? `a window of ${windowTokens} tokens` : "an unknown window",
    ...(images ? [] : ["no images"]),
    ...(local ? ["free"] : []),
  ];
  return `${modelId} answers on ${name}: ${facts.join(", ")}`;
}
