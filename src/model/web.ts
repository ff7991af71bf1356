// What Anthropic's web tools add to a request. After each use the model reads the whole prompt again.
import type { ContentBlockParam, ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import { countPages } from "../bridge/pdf.ts";
import type { Usage } from "../core/facts.ts";
import { NO_USAGE, promptTokens } from "../core/state.ts";
import { BYTES_PER_TOKEN, jsonBytes, roughTokens } from "./size.ts";

/** What one search adds, going by recorded replies, until a run has met a larger one. */
const SEARCH_TOKENS = 40_000;
/** The low end of what the API's docs give, so that no reply is thrown away on a guess that is too high. */
const PDF_PAGE_TOKENS = 1500;
/** The API calls its cap on a page approximate. */
const PAGE_SLACK = 1.1;

/** Caps on the uses of each web tool in one request, and on the tokens of a fetched page. */
export interface WebCaps {
  uses: number;
  pageTokens: number;
}

const DEFAULT_WEB_CAPS: WebCaps = { uses: 5, pageTokens: 100_000 };

export interface WebUse {
  tokens: number;
  search: boolean;
}

/** The uses of a stream that broke, at their estimates, and the usage of its first pass. */
export interface Unmeasured {
  first: Usage;
  uses: WebUse[];
}

export type WebTool = ToolUnion & { max_uses?: number | null; max_content_tokens?: number | null };

const isWeb = (tool: ToolUnion): tool is WebTool => tool.type?.startsWith("web_") === true;
const isFetch = (tool: ToolUnion) => tool.type?.startsWith("web_fetch") === true;

export const webToolsOf = (tools: ToolUnion[]): WebTool[] => tools.filter(isWeb);

export const withDefaultCaps = (tool: ToolUnion) => cappedAt({ uses: Infinity, pageTokens: Infinity }, tool);

/** The largest caps that any of them has. */
export function capsOf(tools: WebTool[]): WebCaps {
  const pages = tools.filter(isFetch).map((tool) => tool.max_content_tokens ?? DEFAULT_WEB_CAPS.pageTokens);
  return {
    uses: Math.max(0, ...tools.map((tool) => tool.max_uses ?? DEFAULT_WEB_CAPS.uses)),
    pageTokens: Math.max(0, ...pages),
  };
}

export function cappedAt(caps: WebCaps, tool: ToolUnion): ToolUnion {
  if (!isWeb(tool)) return tool;
  const own = capsOf([tool]);
  return {
    ...tool,
    max_uses: Math.min(own.uses, caps.uses),
    ...(isFetch(tool) && { max_content_tokens: Math.min(own.pageTokens, caps.pageTokens) }),
  } as ToolUnion;
}

/** Every use that these tools allow, in the order that costs most. */
export function allowedUses(tools: WebTool[], largestSearch: number): WebUse[] {
  const searchTokens = Math.max(SEARCH_TOKENS, largestSearch);
  return tools
    .flatMap((tool) => {
      const { uses, pageTokens } = capsOf([tool]);
      const search = !isFetch(tool);
      return Array<WebUse>(uses).fill({ search, tokens: search ? searchTokens : pageTokens * PAGE_SLACK });
    })
    .sort((a, b) => b.tokens - a.tokens);
}

/** The use that a reply's block is the result of, if any. */
export function useShownBy(block: ContentBlockParam): WebUse | undefined {
  if (block.type === "web_search_tool_result")
    return { search: true, tokens: jsonBytes(block.content) / BYTES_PER_TOKEN };
  if (block.type !== "web_fetch_tool_result") return undefined;
  const page = block.content.type === "web_fetch_result" ? block.content.content : undefined;
  return {
    search: false,
    tokens:
      page?.source.type === "base64"
        ? countPages(Buffer.from(page.source.data, "base64")) * PDF_PAGE_TOKENS
        : roughTokens(page ?? ""),
  };
}

/** The usage of a request whose first pass had `first`. The API caches between passes if the request does. */
export function withUses(first: Usage, uses: WebUse[], cached: boolean): Usage {
  const usage = { ...first, webSearches: first.webSearches + uses.filter(({ search }) => search).length };
  let before = promptTokens(first);
  for (const { tokens } of uses) {
    usage[cached ? "cacheRead" : "input"] += before;
    usage[cached ? "cacheWrite" : "input"] += Math.ceil(tokens);
    before += Math.ceil(tokens);
  }
  return usage;
}

/** The sizes that a request's counts hide, given the usage of its `first` pass and of `all` of them. */
export function webSizes(first: Usage, all: Usage, uses: WebUse[], cached: boolean): Usage["web"] {
  const fresh = ({ input, cacheWrite }: Usage) => input + cacheWrite;
  const beyond = Math.max(0, fresh(all) - fresh(withUses(first, uses, cached)));
  // What the estimates leave unexplained is put down to the searches.
  const oneTokenEach = uses.map(({ search }) => ({ search, tokens: search ? 1 : 0 }));
  const timesRead = fresh(withUses(NO_USAGE, oneTokenEach, cached));
  const sizes = uses.map(({ search, tokens }) => Math.ceil(tokens + (search ? beyond / timesRead : 0)));
  return {
    largestSearch: Math.max(0, ...sizes.filter((_, i) => uses[i]?.search)),
    lastPrompt:
      // Some endpoints give the sum over all passes from the start.
      cached && promptTokens(first) === promptTokens(all)
        ? fresh(all) + Math.ceil(all.cacheRead / (uses.length + 1))
        : sizes.reduce((sum, tokens) => sum + tokens, promptTokens(first)),
  };
}
