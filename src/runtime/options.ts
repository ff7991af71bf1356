// What a caller may pass to an agent and its sessions, and the check that nothing else is.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { requirePlain } from "../config/plain.ts";
import type { ConfigInput } from "../config/schema.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { AgentEvent, Approval, ApprovalRequest, ToolCall, ToolResult } from "../core/events.ts";
import type { Flags } from "../core/facts.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import type { Outcome } from "../core/outcomes.ts";
import { didYouMean } from "../core/text.ts";
import type { Answer, Question } from "../mcp/types.ts";
import type { AnthropicClient } from "../model/client.ts";
import type { Seat } from "../rounds/rounds.ts";
import type { Ledger } from "../store/batches.ts";
import type { Store } from "../store/store.ts";
import type { OutputSchema } from "./output.ts";

export type UserMessage = string | ContentBlockParam[];

type Awaitable<T> = T | Promise<T>;

/** The caller's side of a run. */
export interface CallerHooks {
  /** Interrupts the run. */
  signal?: AbortSignal;
  /** Decides a call that needs approval. Without it, the run pauses. */
  approve?: (request: ApprovalRequest, signal: AbortSignal) => Awaitable<Approval>;
  /** Answers a server's question. Without it, the question is declined. */
  elicit?: (question: Question, signal: AbortSignal) => Awaitable<Answer>;
  /** Has the last word on each call to a server that the rules or a person have allowed. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing.
  beforeCall?: (call: ToolCall) => Awaitable<{ deny: string } | false | void>;
  /** May give a text for the model, and its scripts, to see in place of the whole result. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing.
  afterCall?: (call: ToolCall, result: ToolResult) => Awaitable<{ text: string } | void>;
  onEvent?: (event: AgentEvent) => void;
}

export type CallHooks = Pick<CallerHooks, "beforeCall" | "afterCall">;

export interface AgentOptions extends CallerHooks {
  /** Where runs, approvals and logins are kept. The default is the command's state folder. */
  store?: Store;
  /** Your own Anthropic client, in place of the one that the config describes. */
  client?: AnthropicClient;
  /** The folder that relative paths in a config object start from. The default is the working directory. */
  dir?: string;
}

export interface SessionOptions {
  /** A run to go on with, or a name for a new one. */
  id?: string;
  /** Whose run it is, and whose approvals, logins and built-in memory it has. */
  user?: string;
  /** Added to the agent's servers, or in place of those with the same name. No variable is filled in. */
  mcpServers?: ConfigInput["mcpServers"];
}

/** For this message, `beforeCall` and `afterCall` run after the agent's own, and other hooks in place of them. */
export interface RunOptions<Output = unknown> extends Flags, CallerHooks {
  /** Data to attach to the message, marked off from it. */
  input?: string;
  /** JavaScript to run ahead of the model, with a run's first message. If it returns, that is the answer. */
  script?: string;
  /** What the answer must fit: a JSON Schema, or a Standard Schema such as zod's. */
  outputSchema?: OutputSchema<Output>;
  /** Go on although a server's settings have changed since the run last did. */
  acceptChanges?: boolean;
}

/** What starts or resumes a run, as plain JSON. */
export interface Opening extends Flags {
  message?: UserMessage;
  input?: string;
  script?: string;
  /** In a replay, the id that the script's call has in the journal. */
  scriptId?: string;
  /** For the answer to `message`. Left out, the run's stays; null takes it away. */
  outputSchema?: JsonObject | null;
  acceptChanges?: boolean;
  submittedIn?: string;
}

/** With what only the commands use. */
export interface Hooks extends CallerHooks {
  /** A dollar limit that this run shares with others. */
  budget?: Ledger;
  /** Its place in the rounds of --batch-api. */
  seat?: Seat;
  /** A worker's own limits and dry run, which nobody can lift. */
  ceilings?: Flags;
  /** Sent as `_meta` with each of the run's calls. */
  meta?: JsonObject;
  /** What is wrong with an answer that fits the JSON Schema, if anything. */
  checkAnswer?: (value: unknown) => Promise<string | undefined>;
  /** By the id of a call that was waiting when this message came, the hooks of its own message. */
  waiting?: Map<string, CallHooks>;
  /** In a replay, the outcome of a call that is not to be made again. */
  recorded?: (id: string) => Outcome | undefined;
  /** For a recording of version 1, in which a script's call that needed approval threw. */
  scriptsNeverPause?: boolean;
}

export const CALLER_HOOKS = ["signal", "approve", "elicit", "beforeCall", "afterCall", "onEvent"] as const;
export const AGENT_OPTIONS = [...CALLER_HOOKS, "store", "client", "dir"];
export const SESSION_OPTIONS = ["id", "user", "mcpServers"];
export const RUN_OPTIONS = [
  ...CALLER_HOOKS,
  ...["model", "provider", "maxTurns", "maxCostUsd", "maxSeconds", "maxRepeats"],
  ...["allow", "deny", "dryRun", "input", "script", "outputSchema", "acceptChanges"],
];

/** A limit or rule under a wrong name would otherwise simply not hold. */
export function checkOptions(given: unknown, known: string[], method: string): void {
  if (!isObject(given)) throw new ToolhelmError("usage", `The options of ${method} must be an object.`);
  requirePlain(given, `The options of ${method}`, 0);
  const stray = Object.keys(given).find((key) => !known.includes(key));
  if (stray !== undefined) {
    const advice = didYouMean(stray, known) || ` It takes ${known.join(", ")}.`;
    throw new ToolhelmError("usage", `${method} has no option "${stray}".${advice}`);
  }
  const wrong = (key: string, wanted: string) =>
    new ToolhelmError("usage", `The option "${key}" must be ${wanted}.`);
  const inherited = known.find((key) => key in given && !Object.hasOwn(given, key));
  if (inherited) throw wrong(inherited, "the object's own, and not a method or getter of its class");
  for (const [key, value] of Object.entries(given)) {
    if (value === undefined) continue;
    if (
      ["allow", "deny"].includes(key) &&
      !(Array.isArray(value) && value.every((it) => typeof it === "string"))
    )
      throw wrong(key, "a list of strings");
    if (["dryRun", "acceptChanges"].includes(key) && typeof value !== "boolean")
      throw wrong(key, "true or false");
    if (["id", "user", "model"].includes(key) && !(typeof value === "string" && value))
      throw wrong(key, "a string that is not empty");
    if (["input", "script"].includes(key) && typeof value !== "string") throw wrong(key, "a string");
    if (key !== "signal" && CALLER_HOOKS.some((hook) => hook === key) && typeof value !== "function")
      throw wrong(key, "a function");
  }
}
