// Every setting, explained where it is declared. The JSON Schema for editors is made from this.
import * as z from "zod";
import { EFFORTS, PROVIDERS } from "../core/facts.ts";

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
  redirectUri: z
    .string()
    .regex(
      /^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?(\/[^\s#]*)?$/,
      "It must be on this machine, like http://localhost:8080/callback.",
    )
    .optional()
    .describe("The redirect address that the client was registered with."),
  issuer: z.string().optional().describe("The issuer's name, if the server lists it under another."),
  assumePkce: z.boolean().optional().describe("For an issuer that takes PKCE with S256 and does not say so."),
  authorizationParams: stringMap.optional().describe("Added to the login page's address."),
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
  stateless: z
    .boolean()
    .optional()
    .describe("It keeps nothing in memory between calls, so a restart holds no write back."),
  protocol: z
    .enum(["legacy", "modern"])
    .optional()
    .describe("modern is MCP 2026-07-28, and legacy all before it. Found by itself when left out."),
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
  effort: z.enum(EFFORTS).optional(),
  thinking: z
    .boolean()
    .default(false)
    .describe("Have Claude think, and keep a summary of that with the run."),
  maxTokens: count
    .optional()
    .describe(
      "The longest reply: 32,000, or a quarter of a small window. Raised once if a tool call is cut.",
    ),
  provider: z.enum(PROVIDERS).default("anthropic").describe("Who serves Claude."),
  region: z
    .string()
    .optional()
    .describe("For bedrock and vertex, in place of AWS_REGION or CLOUD_ML_REGION."),
  baseURL: z.string().optional().describe("Another endpoint. The Anthropic credential is never sent to it."),
  apiKey: z.string().optional().describe("The key for baseURL."),
  headers: stringMap.default({}).describe("Sent with each request to the model."),
  plain: z
    .boolean()
    .optional()
    .describe("Use only what other makers' servers understand. Found by itself when left out."),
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
      maxDiskMb: z.number().positive().default(500).describe("Megabytes of calls' arguments and results."),
    })
    .prefault({}),
  context: z
    .strictObject({
      windowTokens: count.optional().describe("The model's context window, if its endpoint does not tell."),
      compactAtTokens: count.optional().describe("The default is three quarters of the window."),
      deferAboveTokens: z
        .number()
        .int()
        .nonnegative()
        .optional()
        .describe("Past this, the largest servers' tools are searched: 1,200 on Claude, else up to 5,000."),
      storeAboveBytes: count
        .min(1024)
        .optional()
        .describe("Larger results are stored and previewed: 16,384, or less in a small window."),
      codeMode: z.boolean().optional().describe("Offer run_code. On, unless the window is 16,384 or less."),
    })
    .prefault({}),
  retry: z
    .strictObject({
      attempts: count
        .optional()
        .describe("Tries at one model request: 6, or ten minutes' worth in an overload."),
      idleSeconds: seconds
        .optional()
        .describe("How long a reply's stream may be silent: 300, or 1,800 on a local server."),
    })
    .prefault({}),
});

/** A config as people write it. */
export type ConfigInput = z.input<typeof configSchema>;
export type Settings = z.output<typeof configSchema>;
export type ServerSettings = z.output<typeof serverSchema>;
