// The agent as one tool. A caller gives a task and nothing else: rules, limits and approvals are the operator's.
import { basename } from "node:path";
import * as z from "zod";
import { Budget } from "../../core/budget.ts";
import type { RunResult } from "../../core/events.ts";
import type { Flags } from "../../core/facts.ts";
import { plural, realName } from "../../core/text.ts";
import { createRules } from "../../policy/rules.ts";
import type { Host } from "../../runtime/agent.ts";
import type { Hooks } from "../../runtime/options.ts";
import { indent, say } from "../../terminal/print.ts";
import { describePending, eventLine, footer, resumeCommand } from "../../terminal/report.ts";
import { defineTool, type ToolContext } from "../../tool-sdk/tool.ts";
import { type AgentFlagOptions, flagsOf } from "../shared/options.ts";
import { Conversations } from "./conversations.ts";
import { progressTo } from "./progress.ts";
import type { Service } from "./serve.ts";

export interface ServedAgentOptions {
  description?: string;
  concurrency?: number;
  maxDepth?: number;
  maxTotalCost?: number;
}

/** In a call's `_meta`: how many served agents it has come through. */
const DEPTH = "toolhelm/depth";
const LONGEST_TASK = 1_000_000;

const input = z.strictObject({
  task: z
    .string()
    .trim()
    .min(1, "The task is empty.")
    .max(LONGEST_TASK)
    .describe("What to do, with all that it needs to know. It sees nothing else of your work."),
  conversation: z
    .string()
    .trim()
    .optional()
    .describe("To go on with an earlier task, the conversation id from its result."),
});
const output = z.object({ answer: z.string(), conversation: z.string(), costUsd: z.number() });

/** No server starts before the first task, so an agent that names itself as a server spawns no chain. */
export function servedAgent(host: Host, options: AgentFlagOptions & ServedAgentOptions) {
  const { config, servers } = host.parts;
  const { concurrency = 4, maxDepth = 3 } = options;
  const flags = flagsOf(options);
  // A malformed rule must fail now, and not in a caller's task.
  createRules(flags);
  for (const warning of config.warnings) say(`! ${warning}`, "yellow");
  const conversations = new Conversations(host.parts, flags);
  const budget = options.maxTotalCost === undefined ? undefined : new Budget(options.maxTotalCost);
  const running = new Map<string, { working: Promise<unknown>; signal: AbortSignal }>();

  // Servers inherit this, so the count also holds across a program that passes no `_meta` on.
  const inherited = depthIn(Number(process.env.TOOLHELM_DEPTH));
  process.env.TOOLHELM_DEPTH = String(inherited + 1);

  async function work(id: string, task: string, isNew: boolean, hooks: Hooks): Promise<RunResult> {
    if (!isNew && !(await conversations.find(id))) {
      throw new Error(
        "This server has no such conversation. Give the whole id from an earlier result, or leave it out to start anew.",
      );
    }
    const kept = conversations.take(id);
    const own = kept ?? servers.fork();
    let result: RunResult | undefined;
    try {
      const given = isNew ? flags : continuing(flags, config.limits);
      result = await host.drive(id, { ...given, ...hooks, message: task, servers: own, budget });
      return result;
    } finally {
      if (kept || result?.calls) conversations.keep(id, own);
      else conversations.drop(own);
    }
  }

  async function run({ task, conversation }: z.output<typeof input>, context: ToolContext) {
    const depth = Math.max(inherited, depthIn(context.meta[DEPTH])) + 1;
    if (depth > maxDepth) {
      throw new Error(
        `Agents are already calling agents ${depth - 1} deep, which is the limit (--max-depth). Nothing was run. Do the task yourself.`,
      );
    }
    // A caller that has just cancelled must not be refused over the task that is still winding up.
    await settled([...running.values()].filter(({ signal }) => signal.aborted));
    const signal = AbortSignal.any([options.signal, context.signal]);
    signal.throwIfAborted();
    const id = conversation || conversations.newId();
    if (running.has(id))
      throw new Error("That conversation is still at work on a task. Wait for its result.");
    if (running.size >= concurrency) {
      throw new Error(
        `The agent is busy with ${plural(running.size, "task")}, which is its limit (--concurrency). Nothing was run. Try again later.`,
      );
    }
    const progress = progressTo(context.progress);
    const working = work(id, task, !conversation, {
      signal,
      meta: { [DEPTH]: depth },
      onEvent(event) {
        progress.onEvent(event);
        const line = event.type === "notice" && config.warnings.includes(event.text) ? "" : eventLine(event);
        if (line) process.stderr.write(`${line}\n`);
      },
    }).finally(() => {
      running.delete(id);
      progress.stop();
    });
    running.set(id, { working, signal });
    const result = await working;
    tellOperator(result);
    if (result.outcome !== "done") throw new Error(whyNotDone(result));
    return { answer: result.answer, conversation: id, costUsd: result.costUsd };
  }

  const name = basename(config.dir);
  const names = config.servers.map((server) => server.name).join(", ");
  const description =
    options.description ??
    `Hands a task to the agent "${name}", which works on it by itself${names && ` with its tools (${names})`} and answers.`;
  const service: Service = { name, tools: { run: defineTool({ description, input, output, run }) } };
  const close = async () => {
    await settled([...running.values()]);
    await conversations.close();
  };
  return { service, close };
}

function settled(tasks: { working: Promise<unknown> }[]): Promise<unknown> {
  return Promise.allSettled(tasks.map(({ working }) => working));
}

function depthIn(value: unknown): number {
  return typeof value === "number" && value > 0 ? Math.ceil(value) : 0;
}

/**
 * The run has its rules on record. Given again, they would count as a person's answer to its pending calls.
 * Its limits are set again, since the operator may have raised them for one resume.
 */
function continuing({ maxTurns, maxCostUsd, maxSeconds }: Flags, limits: Flags): Flags {
  return {
    maxTurns: maxTurns ?? limits.maxTurns,
    maxCostUsd: maxCostUsd ?? limits.maxCostUsd,
    maxSeconds: maxSeconds ?? limits.maxSeconds,
  };
}

function tellOperator(result: RunResult): void {
  if (result.reason) say(result.reason, "yellow");
  for (const call of result.pending ?? []) say(indent(describePending(call)));
  if (result.pending) say(`To allow: ${resumeCommand(result, "allow")}`);
  say(footer(result), "dim");
}

function whyNotDone(result: RunResult): string {
  const { outcome, reason, pending, answer, runId } = result;
  const lines = [`The agent did not finish (${outcome}). ${reason}`];
  if (pending) {
    const tools = [...new Set(pending.map(realName))].join(", ");
    lines.push(`A caller cannot approve ${tools}. The agent's operator can, with:`);
    lines.push(indent(resumeCommand(result, "allow")));
  }
  if (outcome === "unauthorized") {
    lines.push(
      'A host does not pass its key to the servers that it starts. Name it in this one\'s entry: "env": { "ANTHROPIC_API_KEY": "${ANTHROPIC_API_KEY}" }',
    );
  }
  if (answer) lines.push(`Its answer so far:\n${answer}`);
  return [...lines, `Conversation: ${runId}`].join("\n");
}
