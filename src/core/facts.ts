// The facts that a journal holds. Everything else about a run is worked out from them.
import type {
  ContentBlockParam,
  DocumentBlockParam,
  ImageBlockParam,
  TextBlockParam,
  ToolReferenceBlockParam,
  ToolUnion,
} from "@anthropic-ai/sdk/resources/messages";
import type { JsonObject } from "./json.ts";

export const JOURNAL_VERSION = 2;
/** Who decided a call, when it was `resume --allow` or `--deny`. */
export const BY_RESUME = "resume";

export const PROVIDERS = ["anthropic", "bedrock", "vertex", "foundry"] as const;
export type Provider = (typeof PROVIDERS)[number];
export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

/** A program's own checks. The journal cannot hold them, so it holds that they were there. */
export const GUARDS = ["beforeCall", "afterCall", "outputSchema"] as const;
export type Guard = (typeof GUARDS)[number];

export interface Limits {
  maxTurns: number;
  maxCostUsd: number;
  maxSeconds: number;
  maxRepeats: number;
  /** Format 1 had none. */
  maxDiskMb?: number;
}

/** What one run sets over its config. A resumed run keeps them. */
export interface Flags extends Partial<Limits> {
  model?: string;
  provider?: Provider;
  allow?: string[];
  deny?: string[];
  /** Run only what is trusted to be read-only, and list the rest. */
  dryRun?: boolean;
}

export interface Usage {
  /** Prompt tokens that were neither read from the cache nor written to it. */
  input: number;
  output: number;
  cacheWrite: number;
  cacheRead: number;
  webSearches: number;
  /** Of one reply that used web tools: estimates, in tokens, of its largest search and of its last pass's prompt. */
  web?: { largestSearch: number; lastPrompt: number };
}

export interface Totals {
  turns: number;
  calls: number;
  costUsd: number;
  activeMs: number;
  usage: Usage;
}

export interface PendingCall {
  id: string;
  /** The run_code call whose script was stopped at this one. */
  parent?: string;
  server: string;
  tool: string;
  args: JsonObject;
  /** Of the tool's definition, which is part of what is approved. */
  hash: string;
  /** Why it needs approval. */
  why: string;
  /** How its definition differs from the one that was approved. */
  changes?: string;
  /** What a call to a built-in server would change: a unified diff, or a line in brackets. */
  diff?: string;
  /** A digest of where it leads and what it would do. An approval holds only while that stays the same. */
  effect?: string;
}

/** Why a run failed or is incomplete, for programs. `reason` says it for people. */
export type Cause =
  | "shared_budget" // a limit: the dollars that several runs share
  | "overloaded"
  | "rate_limit"
  | "connection"
  | "billing"
  | "forbidden" // this request, where the key itself may be good
  | "not_found" // the model or the endpoint
  | "bad_request"
  | "unsupported" // by this endpoint
  | "context_window"
  | "max_tokens"
  | "output_schema"
  | "no_answer"
  | "malformed_call"
  | "call_not_made" // it was denied or never started, or its outcome is unknown
  | "reported_failure"; // by the model

export type Ending =
  | { outcome: "done" }
  | {
      outcome: "limit";
      limit: "turns" | "cost" | "time" | "repeats" | "disk";
      cause?: "shared_budget";
      reason: string;
    }
  | { outcome: "paused"; pending: PendingCall[]; reason: string }
  | {
      outcome: "failed" | "unauthorized" | "unavailable" | "refused" | "incomplete" | "interrupted";
      cause?: Cause;
      reason: string;
    };

export type Next = "ask" | "calls" | "confirm" | "compact" | Ending;

/** A tool under the name that the model knows it by. The host's and Anthropic's have no `source`. */
export interface NamedTool {
  name: string;
  source?: { server: string; tool: string; hash: string };
  /** Left out until the tool is first sent to the API. */
  definition?: ToolUnion;
  gone?: boolean;
}

/** What an endpoint said of itself and its model. */
export interface Discovered {
  server?: "llama.cpp" | "Ollama" | "vLLM" | "LM Studio" | "LiteLLM";
  /** The cloud of a client that the caller made. */
  provider?: Provider;
  /** The user's own machine runs the model. */
  local?: boolean;
  /** The one model that it has, when that is not the one asked for. */
  serves?: string;
  /** The models that it lists, when the one asked for is not among them. */
  offers?: string[];
  windowTokens?: number;
  maxTokens?: number;
  /** Dollars per million tokens. */
  prices?: { input: number; output: number };
  abilities?: { tools?: boolean; images?: boolean; structuredOutput?: boolean; efforts?: Effort[] };
}

/** What is left out of later requests, because the API refused it. */
export interface Repair {
  drop: "thinking" | "blanks" | "media" | "tool" | "parameter";
  /** Of the tool or parameter. */
  name?: string;
  /** The media at fault. Without it, all that follows the last reply. */
  paths?: string[];
}

/** The prompt's prefix, fixed when the run starts. */
export interface Setup {
  model: string;
  system: string;
  /** What is true of this run alone. It follows the cached part of the system prompt. */
  situation: string;
  tools: NamedTool[];
  /** The servers have more tools than are put in a prompt. */
  defers?: boolean;
}

export type CallStatus =
  | "ok"
  | "error" // it ran, or the server turned it down
  | "invalid" // no such tool, or bad arguments
  | "denied"
  | "skipped" // by a dry run
  | "not_started"
  | "unknown"; // it started, and nobody knows how it ended

export type ResultBlock = TextBlockParam | ImageBlockParam | DocumentBlockParam | ToolReferenceBlockParam;

/** Where a run's servers point. */
export interface Targets {
  /** Tells which store's key the digests were made with. */
  key: string;
  /** By server and setting, a digest of the value less its secrets. */
  servers: Record<string, Record<string, string>>;
}

export interface Header {
  type: "run";
  version: number;
  id: string;
  /** The task's first line. */
  title: string;
  dir: string;
  config?: string;
  /** The folder in which the run was handed to Temporal's workers. */
  submittedIn?: string;
  /** A digest of the config's fingerprint, where its path does not tell agents apart. */
  agent?: string;
  user?: string;
  /** The names of the config's variables that were set in place of their defaults. */
  variables?: string[];
  /** For the answer to the first message, and to later ones until an `open` says otherwise. */
  outputSchema?: JsonObject;
}

export interface ReplyFact {
  type: "reply";
  model: string;
  content: ContentBlockParam[];
  stop: string | null;
  container?: string;
  usage: Usage;
  costUsd: number;
  /** Whether the reply enters the conversation. */
  keep: boolean;
  /** What the caller's own check found wrong with the answer. */
  misfit?: string;
  /** The calls whose arguments `content` could not keep as they were written. They are refused. */
  flaws?: { id: string; flaw: string }[];
  /** What the host says to the model in return. */
  note?: string;
  next: Next;
}

/** A request as an entry of a Message Batch. */
export interface Batched {
  id: string;
  /** A digest of what it asks. */
  key: string;
  model: string;
  /** Set when a dollar limit lowered max_tokens. */
  short?: Ending;
}

export interface ResultFact {
  type: "result";
  id: string;
  /** The run_code call that made this one. */
  parent?: string;
  tool: string;
  status: CallStatus;
  /** Only for a call that has no intent to hold them. */
  args?: JsonObject;
  /** The rule or person that turned it down. */
  by?: string;
  /** Whether its tool says that it changes nothing. Missing where that is not known. */
  readOnly?: boolean;
  content: ResultBlock[];
  /** The whole text is a stored result, and `content` previews it. */
  stored?: boolean;
  /** It is a part of a stored result, and so long that any other result would have been stored. */
  long?: boolean;
  /** By SHA-256, the keys of the texts that were stored for it and equal no earlier one. */
  kept?: Record<string, string>;
  /** What those texts, its arguments and its content take in the store. */
  bytes?: number;
  /** Of the user's script: what it returned or threw, without its log. */
  output?: string;
  /** The calls for whose approval a script was stopped. They get their results once that is decided. */
  pending?: PendingCall[];
  /** The host's name for the process or HTTP session that the call went to. */
  session?: string;
  tookMs: number;
  /** Of the tool, its arguments and its whole result. */
  digest: string;
}

export type FactBody =
  | Header
  | {
      type: "open";
      flags: Flags;
      limits: Limits;
      /** For the answers from here on. Null for none. */
      outputSchema?: JsonObject | null;
      /** The names of the servers that the session brought. */
      servers?: string[];
      guards?: Guard[];
      /** Only when they differ from the last on record. */
      targets?: Targets;
    }
  /** A batch's flags have changed. What the earlier ones allowed, and has not started, is allowed no more. */
  | { type: "flags"; flags: Flags; limits: Limits }
  | { type: "user"; content: ContentBlockParam[] }
  /** The user's own script, as a round of one run_code call. `again` is its second try, after it was stopped. */
  | { type: "script"; id: string; code: string; again?: true }
  | { type: "endpoint"; found: Discovered }
  | ({ type: "setup" } & Setup)
  | { type: "tools"; tools: NamedTool[] }
  | { type: "missing"; servers: string[] }
  | {
      type: "request";
      /** The most that it can cost, in case its end is never recorded. */
      promptUsd: number;
      outputUsd: number;
      usdPerSecond: number;
      batched?: Batched;
    }
  | ReplyFact
  | {
      type: "spent";
      on: string;
      usage: Usage;
      costUsd: number;
      /** The most that it may have been billed, where no answer came. It counts toward the limits. */
      lostUsd?: number;
      /** Its id in a Message Batch. */
      entry?: string;
    }
  /** The model's word on whether the task was done, though a call failed or a limit was near. */
  | {
      type: "confirmation";
      said: "yes" | "no" | "neither" | "nothing";
      next: Ending;
      usage: Usage;
      costUsd: number;
    }
  | {
      type: "decision";
      id: string;
      tool: string;
      hash: string;
      /** That of the call as it was shown. */
      effect?: string;
      choice: "once" | "run" | "always" | "deny";
      by: string;
      reason?: string;
      /** The same call, which a restart held back, that the person allowed. */
      from?: string;
    }
  | {
      type: "intent";
      id: string;
      parent?: string;
      tool: string;
      args: JsonObject;
      by: string;
      /** "kept" by a built-in server, "needless" for a read. Left out, the call cannot be taken back. */
      undo?: "kept" | "needless";
    }
  | ResultFact
  | {
      type: "note";
      text: string;
      sessionsEnded?: string[];
      /** It warns of this limit. An answer after it may be an account of unfinished work. */
      nearing?: Ending;
      /** The call of the script that it reports on. */
      script?: string;
    }
  /** With `next`, the user's script has given the run's answer. */
  | { type: "answer"; digest: string; next?: Ending; misfit?: string }
  | ({ type: "repair"; reason: string } & Repair)
  | { type: "compaction"; content: ContentBlockParam[] }
  | {
      type: "end";
      ending: Ending;
      totals: Totals;
      /** Of a run that failed: the time that the API's faults took, which it gets back. */
      stalledMs?: number;
    };

export type Fact = FactBody & {
  /** Its place in the journal, from 0. */
  n: number;
  /** When, in milliseconds since 1970. */
  at: number;
  /** Active time since the fact before. */
  ms: number;
};

export type FactOf<Type extends Fact["type"]> = Extract<Fact, { type: Type }>;
