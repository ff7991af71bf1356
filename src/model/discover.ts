// Asks an endpoint what it is, how large its window is and what its model takes.
import type { APIError } from "@anthropic-ai/sdk";
import type { ModelInfo } from "@anthropic-ai/sdk/resources/models";
import { type Discovered, EFFORTS } from "../core/facts.ts";
import { claudeIn } from "./claude.ts";
import { discoverOllama, type FetchJson } from "./ollama.ts";
import { MODELS } from "./prices.ts";

/** OpenAI's list of models, which every local server gives, with the fields that some add. */
interface Listing {
  object?: string;
  data?: Listed[] | null;
}

interface Listed {
  id: string;
  owned_by?: string;
  /** The model that a LoRA adapter is for. */
  parent?: string | null;
  max_model_len?: number | null;
  context_length?: number;
}

/** `custom` is whether the address is other than Anthropic's own. Throws if the endpoint is down. */
export async function discover(fetchJson: FetchJson, model: string, custom: boolean): Promise<Discovered> {
  /** Undefined if the endpoint has no such page, or keeps it from us. */
  const maybe: FetchJson = (path, body) =>
    fetchJson<never>(path, body).catch((error: Partial<APIError>) => {
      // A server that is starting or loading cannot yet say what it is, and must not pass for an unknown one.
      const down = /^APIConnection/.test(error.name ?? "") || [502, 503].includes(error.status ?? 0);
      if (down && custom) throw error;
      return undefined as never;
    });
  const listing = custom ? await maybe<Listing | undefined>("/v1/models") : undefined;
  const models = Array.isArray(listing?.data) ? listing.data : [];
  const entry = models.find(({ id }) => id === model);
  const servedBy = (owner: string) => models.some(({ owned_by }) => owned_by === owner);

  if (servedBy("llamacpp")) {
    // With one model loaded, it answers to any name.
    const serves = entry || models.length > 1 ? undefined : models[0]?.id.split(/[/\\]/).at(-1);
    return { ...(await llamaCpp(fetchJson, model)), serves };
  }
  if (servedBy("vllm")) return vllm(models, entry);
  if (listing?.object === "list") {
    const isOllama = Array.isArray((await maybe<{ models?: unknown } | undefined>("/api/ps"))?.models);
    const found = isOllama
      ? await discoverOllama(fetchJson, model)
      : ((await lmStudio(maybe, fetchJson, model)) ?? (await liteLlm(maybe, model)));
    if (found) return found;
  }
  if (entry?.context_length) return { windowTokens: entry.context_length };
  const isNew = /^claude-/.test(model) && !MODELS.has(claudeIn(model)?.name ?? "");
  return isNew ? modelsApi(maybe, model) : {};
}

async function llamaCpp(fetchJson: FetchJson, model: string): Promise<Discovered> {
  const props = await fetchJson<{
    default_generation_settings?: { n_ctx?: number };
    chat_template_caps?: { supports_tools?: boolean };
    modalities?: { vision?: boolean };
  }>(`/props?model=${encodeURIComponent(model)}`);
  return {
    server: "llama.cpp",
    local: true,
    windowTokens: props.default_generation_settings?.n_ctx || undefined,
    abilities: {
      tools: props.chat_template_caps?.supports_tools ?? true,
      images: props.modalities?.vision ?? false,
    },
  };
}

function vllm(models: Listed[], entry: Listed | undefined): Discovered {
  // An adapter has its parent's window. One that is loaded on demand is not listed, and a server has one parent.
  const base = models.find(({ id }) => id === entry?.parent) ?? models.find((one) => one.max_model_len);
  return {
    server: "vLLM",
    local: true,
    windowTokens: entry?.max_model_len ?? base?.max_model_len ?? undefined,
    offers: entry ? undefined : models.map(({ id }) => id),
  };
}

async function lmStudio(
  maybe: FetchJson,
  fetchJson: FetchJson,
  model: string,
): Promise<Discovered | undefined> {
  interface Entry {
    key: string;
    type?: string;
    variants?: string[];
    loaded_instances?: { id: string; config?: { context_length?: number } }[];
    capabilities?: { vision?: boolean };
  }
  const list = async () => (await maybe<{ models?: Entry[] } | undefined>("/api/v1/models"))?.models;
  const isOurs = (one: Entry) => one.key === model || one.loaded_instances?.some(({ id }) => id === model);
  let models = await list();
  if (!Array.isArray(models) || !models.some((one) => one.loaded_instances)) return undefined;
  if (!models.find(isOurs)?.loaded_instances?.length) {
    // Only a loaded model has a window. A request loads it as the user has set it up, for as long as they chose.
    await fetchJson("/v1/messages", { model, max_tokens: 1, messages: [{ role: "user", content: "Hi" }] });
    models = (await list()) ?? [];
  }
  // It answers to a name that it does not list with a model that is loaded, so the least of those counts.
  const loaded = models.filter((one) => one.type !== "embedding" && one.loaded_instances?.length);
  const named = loaded.filter((one) => isOurs(one) || one.variants?.includes(model));
  const entries = named.length > 0 ? named : loaded;
  const instances = entries.flatMap((one) => one.loaded_instances ?? []);
  const exact = instances.filter(({ id }) => id === model);
  const windows = (exact.length > 0 ? exact : instances).map(({ config }) => config?.context_length ?? 0);
  return {
    server: "LM Studio",
    local: true,
    serves: named.length === 0 && loaded.length === 1 ? loaded[0]?.key : undefined,
    windowTokens: (windows.length > 0 && Math.min(...windows)) || undefined,
    abilities: { images: entries.length > 0 && entries.every((one) => one.capabilities?.vision) },
  };
}

/** A gateway: it may run on this machine, but its models are not free. */
async function liteLlm(maybe: FetchJson, model: string): Promise<Discovered | undefined> {
  type Entry = { model_group: string } & Partial<
    Record<`max_${"input" | "output"}_tokens` | `${"input" | "output"}_cost_per_token`, number | null>
  >;
  const groups = (await maybe<{ data?: Entry[] } | undefined>("/model_group/info"))?.data;
  if (!Array.isArray(groups)) return undefined;
  const entry = groups.find((one) => one.model_group === model);
  const [input, output] = [entry?.input_cost_per_token, entry?.output_cost_per_token];
  const names = groups.map((one) => one.model_group);
  // A group such as `openai/*` takes names that it does not list.
  const listed =
    entry || names.some((name) => name.includes("*") && model.startsWith(name.split("*")[0] ?? ""));
  return {
    server: "LiteLLM",
    offers: listed ? undefined : names,
    windowTokens: entry?.max_input_tokens ?? undefined,
    maxTokens: entry?.max_output_tokens ?? undefined,
    // It gives zero for a price that it does not know.
    prices: input && output ? { input: input * 1e6, output: output * 1e6 } : undefined,
  };
}

/** For a Claude model that is newer than the price table. */
async function modelsApi(maybe: FetchJson, model: string): Promise<Discovered> {
  const info = await maybe<ModelInfo | undefined>(`/v1/models/${encodeURIComponent(model)}`);
  const can = info?.capabilities;
  return {
    windowTokens: info?.max_input_tokens ?? undefined,
    maxTokens: info?.max_tokens ?? undefined,
    abilities: can
      ? {
          structuredOutput: can.structured_outputs?.supported ?? true,
          efforts: EFFORTS.filter((effort) => can.effort?.[effort]?.supported),
        }
      : undefined,
  };
}
