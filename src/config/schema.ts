// Every setting, explained where it is declared. The JSON Schema for editors is made from this.
import * as z from "zod";

const strings = z.array(z.string());
const stringMap = z.record(z.string(), z.string());
const count = z.number().int().positive();
// Timers overflow at 2^31 ms.
const seconds = z.number().positive().max(2_000_000);
const dollars = z.number().nonnegative();

const oauth = z.strictObject({
  clientId: z.string().optional().describe("A client registered beforehand."),
  clientSecret: z.string().optional(),
  clientMetadataUrl: z.string().optional().describe("The HTTPS address of a client metadata document."),
  grant: z
    .enum(["authorization_code", "client_credentials"])
    .optional()
    .describe("client_credentials needs no browser, so it suits cron."),
  scopes: strings.optional(),
  callbackPort: count.max(65535).optional().describe("For clients registered with a fixed redirect port."),
});

const sandbox = z.strictObject({
  read: strings.default([]).describe("Folders and files that the server may read."),
  write: strings.default([]).describe("Folders and files that the server may read and write."),
  network: strings.default([]).describe("Hosts that the server may reach."),
});

export const serverSchema = z.strictObject({
  command: z.string().min(1).optional().describe("A program that speaks MCP on stdio."),
  module: z.string().min(1).optional().describe("A TypeScript file whose exports are tools."),
  builtin: z.enum(["files", "memory"]).optional().describe("A server that ships with toolhelm."),
  url: z.string().min(1).optional().describe("A server reached over HTTP."),
  type: z.enum(["stdio", "http", "sse"]).optional().describe("The transport. Found by itself when left out."),
  args: strings.default([]),
  env: stringMap.default({}).describe("Added to a small basic environment."),
  envFile: z.string().optional().describe("A file of variables to add to env."),
  cwd: z.string().optional().describe("Where the server runs. The default is the config's folder."),
  sandbox: sandbox.optional().describe("Confines a stdio server."),
  headers: stringMap.default({}),
  oauth: oauth.optional(),
  trust: z.boolean().default(false).describe("Believe its annotations: read-only tools need no approval."),
  required: z.boolean().default(false).describe("Exit 3 if it does not start."),
  shared: z.boolean().default(false).describe("In a batch or under serve, one process serves every run."),
  disabled: z.boolean().default(false),
  includeTools: strings.optional().describe("Offer only the tools that match."),
  excludeTools: strings.default([]).describe("Never offer the tools that match."),
  alwaysLoad: z
    .union([z.boolean(), strings])
    .default(false)
    .describe("Keep all its tools, or those that match, in the prompt when the rest are deferred."),
  roots: strings.optional().describe("Folders to offer as MCP roots."),
  startSeconds: seconds.default(60).describe("How long it may take to start."),
  timeoutSeconds: seconds.default(60).describe("How long a call may go without an answer or progress."),
  maxCallSeconds: seconds.default(1800).describe("How long a call may take in all."),
});

const price = z.strictObject({
  input: dollars,
  output: dollars,
  cacheWrite: dollars.optional().describe("The default is 1.25 times input."),
  cacheRead: dollars.optional().describe("The default is a tenth of input."),
});

export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  model: z.string().min(1).default("claude-sonnet-5-6"),
  system: z.string().optional().describe("What the agent is for, and how it should work."),
  effort: z.enum(["low", "medium", "high", "xhigh", "max"]).optional(),
  maxTokens: count.default(32_000).describe("The longest reply. Raised once if a tool call is cut."),
  baseURL: z.string().optional().describe("Another endpoint. The Anthropic credential is never sent to it."),
  apiKey: z.string().optional().describe("The key for baseURL."),
  plain: z.boolean().default(false).describe("Use only what Ollama, llama.cpp and vLLM understand."),
  serverTools: z
    .array(z.looseObject({ type: z.string(), name: z.string(), max_uses: count.optional() }))
    .default([])
    .describe("Tools that Anthropic runs, such as web search, as the API takes them."),
  prices: z.record(z.string(), price).default({}).describe("Dollars per million tokens, by model."),
  webSearchUsd: dollars.optional().describe("The price of one web search."),
  mcpServers: z.record(z.string().min(1), serverSchema).default({}),
  permissions: z
    .strictObject({ allow: strings.default([]), ask: strings.default([]), deny: strings.default([]) })
    .prefault({})
    .describe("Rules such as files.* or files.write(path=notes/*). deny beats ask beats allow."),
  limits: z
    .strictObject({
      maxTurns: count.default(50),
      maxCostUsd: z.number().positive().default(5),
      maxSeconds: seconds.default(1800).describe("Active time: waiting for a person does not count."),
      maxRepeats: count.min(2).max(100).default(3).describe("Identical rounds before the model is warned."),
    })
    .prefault({}),
  context: z
    .strictObject({
      windowTokens: count.optional().describe("The model's context window, if toolhelm does not know it."),
      compactAtTokens: count.optional().describe("The default is three quarters of the window."),
      deferAboveTokens: z
        .number()
        .int()
        .nonnegative()
        .default(5000)
        .describe("Past this, tools are searched."),
      storeAboveBytes: count.min(8192).default(16_384).describe("Larger results are stored and previewed."),
      codeMode: z.boolean().default(true).describe("Offer run_code."),
    })
    .prefault({}),
  retry: z
    .strictObject({
      attempts: count.default(6).describe("Tries at one model request."),
      idleSeconds: seconds.default(300).describe("How long a reply's stream may be silent."),
    })
    .prefault({}),
});

/** A config as people write it. */
export type ConfigInput = z.input<typeof configSchema>;
export type Settings = z.output<typeof configSchema>;
export type ServerSettings = z.output<typeof serverSchema>;
