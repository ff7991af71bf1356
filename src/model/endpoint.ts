// One description of a model at its endpoint: what it costs, how much it takes and what it understands.
// Settings come first, then what the endpoint said of itself, then what is known of Claude and its clouds.
import type { Config } from "../config/types.ts";
import { type Discovered, EFFORTS, type Effort, type Provider } from "../core/facts.ts";
import { clip, didYouMean } from "../core/text.ts";
import { type Claude, claudeIn, idOn } from "./claude.ts";
import {
  FREE,
  HIGHEST,
  MODELS,
  type Price,
  REGIONAL_FACTOR,
  WEB_SEARCH_USD,
  withCacheRates,
} from "./prices.ts";

/** The model that a run asks for, and where. */
export interface Target {
  model: string;
  provider: Provider;
}

interface Abilities {
  /** "plain" is the part of the Messages API that other makers' servers understand. */
  dialect: "claude" | "plain";
  tools: boolean;
  images: boolean;
  documents: boolean;
  serverTools: boolean;
  /** It keeps a deferred tool out of the prompt until a result refers to it. */
  deferral: boolean;
  structuredOutput: boolean;
  cache?: "automatic" | "markers";
  efforts: readonly Effort[];
  /** How thinking is asked for. */
  thinking?: "adaptive" | "budget";
  /** It shows the model's notes between calls, if asked. */
  notes: boolean;
  requestBytes: number;
  headers?: Record<string, string>;
  /** The day on which a deprecated model goes. */
  retires?: string;
}

export interface Endpoint extends Abilities {
  /** For messages to people. */
  name: string;
  provider: Provider;
  /** The model's id as this endpoint takes it. */
  modelId: string;
  /** The program that answers, if it said. */
  server: Discovered["server"];
  /** The user's own machine runs the model. */
  local: boolean;
  price: Price;
  windowTokens: number;
  windowKnown: boolean;
  /** If the model is not among those that the server lists: a sentence that names them. */
  unlisted: string | undefined;
  /** The usual cap on a reply, and the one for a second try after a call was cut. */
  replyTokens: { usual: number; raised: number };
  idleSeconds: number;
  warnings: string[];
}

export const PROVIDER_NAMES: Record<Provider, string> = {
  anthropic: "the Claude API",
  bedrock: "Amazon Bedrock",
  vertex: "Google Vertex AI",
  foundry: "Microsoft Foundry",
};

const ASSUMED_WINDOW = 200_000;
/** No server is started with less by default. */
export const SMALLEST_WINDOW = 2048;
const REPLY_TOKENS = 32_000;
const REPLY_GROWTH = 4;
const IDLE_SECONDS = 300;
/** A processor says nothing while it reads a prompt, which can take many minutes. */
const LOCAL_IDLE_SECONDS = 1800;

const PLAIN: Abilities = {
  dialect: "plain",
  tools: true,
  images: true,
  documents: false,
  serverTools: true,
  deferral: false,
  structuredOutput: false,
  efforts: [],
  notes: false,
  requestBytes: 32_000_000,
};

export function endpointOf(config: Config, target: Target, found: Discovered = {}): Endpoint {
  const { model } = target;
  const { server, local = false } = found;
  const provider = found.provider ?? target.provider;
  const modelId = idOn(provider, model);
  const claude = local ? undefined : claudeIn(model);
  const listed = claude && MODELS.get(claude.name);
  const elsewhere = provider === "anthropic" && (config.baseURL !== undefined || server !== undefined);
  const plain = config.plain ?? (local || (elsewhere && !/claude/i.test(model)));
  const name = server ?? (elsewhere ? "the endpoint" : PROVIDER_NAMES[provider]);

  const priced = [model, claude?.name].find((key) => key !== undefined && Object.hasOwn(config.prices, key));
  const own = priced === undefined ? undefined : config.prices[priced];
  const given = own ?? found.prices;
  const rates = given ? withCacheRates(given) : local ? FREE : listed;
  const factor = !given && isRegional(provider, modelId, config.region) ? REGIONAL_FACTOR : 1;

  // No setting makes a local server's window larger than the one that it was started with.
  const wanted = config.context.windowTokens;
  const real = found.windowTokens ?? listed?.windowTokens;
  const told = local && wanted && real ? Math.min(wanted, real) : (wanted ?? real);
  // These cut a prompt that is too long, where the others refuse it.
  const guessed = told === undefined && local && (server === "Ollama" || server === "LM Studio");
  const window = guessed ? SMALLEST_WINDOW : told;
  const windowTokens = window ?? ASSUMED_WINDOW;
  const longest = found.maxTokens ?? listed?.maxTokens;
  const usual = Math.min(
    config.maxTokens ?? Math.min(REPLY_TOKENS, Math.ceil(windowTokens / 4)),
    longest ?? Infinity,
  );

  const abilities = { ...(plain ? PLAIN : abilitiesOf(claude, provider)), ...found.abilities };
  const example = `"prices": { ${JSON.stringify(model)}: { "input": 2, "output": 10 } }`;
  const unlisted =
    found.offers &&
    `${name} does not list ${model}. It offers ${clip(found.offers.join(", "), 1000) || "none"}.`;
  const warnings = [
    unlisted,
    guessed &&
      `${name} does not tell the window of ${model}, so it is taken as ${SMALLEST_WINDOW} tokens. Set context.windowTokens to its real size.`,
    !rates &&
      `The price of ${model} is unknown, so it is counted at the highest known rate. Set it in the config, in dollars per million tokens: ${example}${didYouMean(model, MODELS.keys())}`,
    wanted !== undefined &&
      wanted > windowTokens &&
      `context.windowTokens is ${wanted}, but ${name} runs ${model} with ${windowTokens}, so that is used.`,
    config.effort &&
      !abilities.efforts.includes(config.effort) &&
      `${model} on ${name} does not take the effort "${config.effort}", so none is sent.`,
    config.thinking &&
      !abilities.thinking &&
      `${name} cannot be asked to think, so "thinking" has no effect.`,
    found.serves && `${name} serves only ${found.serves}, which answers in place of ${model}.`,
    abilities.retires && `${model} is deprecated, and is retired on ${abilities.retires}.`,
  ];
  return {
    ...abilities,
    ...(local && { serverTools: false }),
    name,
    provider,
    modelId,
    server,
    local,
    price: {
      ...(rates ?? HIGHEST),
      webSearchUsd: config.webSearchUsd ?? WEB_SEARCH_USD,
      factor,
      // A workspace may keep its requests in one region, which only a reply tells.
      worstFactor: provider === "anthropic" && !plain ? REGIONAL_FACTOR : factor,
    },
    windowTokens,
    windowKnown: window !== undefined,
    unlisted,
    replyTokens: {
      usual,
      raised: Math.min(usual * REPLY_GROWTH, longest ?? (own && !local ? usual : usual * 2)),
    },
    idleSeconds: config.retry.idleSeconds ?? (local ? LOCAL_IDLE_SECONDS : IDLE_SECONDS),
    warnings: warnings.filter((warning) => typeof warning === "string"),
  };
}

/** A model that is not known is taken to be a new one. */
function abilitiesOf(claude: Claude | undefined, provider: Provider): Abilities {
  const { version = Infinity, efforts = EFFORTS, writesNotes = false, retires } = claude ?? {};
  const current: Abilities = {
    ...PLAIN,
    dialect: "claude",
    documents: true,
    deferral: true,
    structuredOutput: true,
    cache: "automatic",
    efforts,
    thinking: version < 4.6 ? "budget" : "adaptive",
    notes: writesNotes && provider === "anthropic",
    retires,
  };
  if (provider === "vertex") return { ...current, requestBytes: 30_000_000 };
  if (provider !== "bedrock") return current;
  const bedrock = { ...current, serverTools: false, requestBytes: 20_000_000 };
  if (version > 4.6) return bedrock;
  // Bedrock serves its older models through an older version of the API.
  const headers = { "anthropic-version": "bedrock-2023-05-31" };
  return { ...bedrock, deferral: false, cache: "markers", headers };
}

export function vertexRegion(setting: string | undefined): string {
  return setting ?? (process.env.CLOUD_ML_REGION?.trim() || "global");
}

function isRegional(provider: Provider, modelId: string, region: string | undefined): boolean {
  if (provider === "bedrock") return !/(^|\/)global\./.test(modelId);
  return provider === "vertex" && vertexRegion(region) !== "global";
}

export function takes(endpoint: Endpoint, media: { type: "image" | "document" }): boolean {
  return media.type === "image" ? endpoint.images : endpoint.documents;
}

/** Why the endpoint cannot do this config's work on a message with these attachments, if it cannot. */
export function unfitFor(
  endpoint: Endpoint,
  config: Config,
  media: { type: "image" | "document" }[] = [],
): string | undefined {
  const subject = `${endpoint.modelId} on ${endpoint.name}`;
  if (!endpoint.tools && config.servers.length > 0) {
    const fix =
      endpoint.server === "llama.cpp" ? ", or give it a template that does with --chat-template-file" : "";
    return `${subject} cannot call tools. Use a model that can${fix}.`;
  }
  if (!endpoint.serverTools && config.serverTools.length > 0)
    return `${subject} runs no tools of its own. Take "serverTools" out of the config, and use an MCP server for that work.`;
  const unseen = media.find((block) => !takes(endpoint, block));
  return (
    unseen &&
    `${subject} takes no ${unseen.type === "image" ? "images" : "PDFs"}, and the message holds one. Use another model, or send it as text.`
  );
}
