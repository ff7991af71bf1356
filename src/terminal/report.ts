// Shows a run: a line for each call as it goes, then the answer, what to do next and a footer.

import type { AgentEvent, RunResult } from "../core/events.ts";
import type { CallStatus, PendingCall, Usage } from "../core/facts.ts";
import { type JsonObject, mapStrings, stringifyExact } from "../core/json.ts";
import { promptTokens } from "../core/state.ts";
import { clip, plural, realName } from "../core/text.ts";
import { exactRule } from "../policy/rules.ts";
import { describeDiff } from "./diff.ts";
import { exitCodeOf } from "./exit.ts";
import {
  dollars,
  duration,
  indent,
  oneLine,
  paint,
  print,
  printJson,
  revealed,
  type Style,
  say,
  sayPainted,
  shellWord,
} from "./print.ts";

export interface ReportOptions {
  json?: boolean;
  events?: boolean;
}

const SHOWN_CHARACTERS = 1000;
const SHOWN_LINES = 12;
const LIMIT_FLAGS = {
  turns: "--max-turns N",
  cost: "--max-cost DOLLARS",
  time: "--timeout SECONDS",
  repeats: undefined,
  disk: undefined,
};

export const MARKS: Record<CallStatus | "running" | "waiting", [string, Style]> = {
  running: ["…", "cyan"],
  waiting: ["…", "yellow"],
  ok: ["✓", "green"],
  error: ["✗", "red"],
  invalid: ["✗", "red"],
  denied: ["✗", "yellow"],
  skipped: ["-", "yellow"],
  not_started: ["-", "yellow"],
  unknown: ["?", "red"],
};

export function briefArgs(args: JsonObject, max = 100): string {
  const pairs = Object.entries(mapStrings(args, (text) => clip(text, max)));
  const text = pairs.map(([key, value]) => `${key}=${stringifyExact(value)}`).join(" ");
  return revealed(oneLine(clip(text, max)));
}

/** The stderr line for an event, safe and painted, if it has one. */
export function eventLine(event: AgentEvent): string | undefined {
  if (event.type === "notice") return paint("yellow", `! ${indent(event.text).trimStart()}`);
  if (event.type === "note") return paint("dim", oneLine(event.text));
  if (event.type === "retry")
    return paint("yellow", `! ${oneLine(event.reason)} Trying again in ${duration(event.waitMs)}.`);
  if (event.type !== "result") return undefined;
  const [mark, style] = MARKS[event.status];
  const call = [revealed(oneLine(event.tool)), briefArgs(event.args)].filter(Boolean).join(" ");
  const problem =
    event.status === "ok" || event.status === "skipped" ? "" : ` ${paint(style, event.summary)}`;
  return `${event.parent ? "  " : ""}${paint(style, mark)} ${call} ${paint("dim", `(${duration(event.ms)})`)}${problem}`;
}

export function showEvents({ events }: ReportOptions): (event: AgentEvent) => void {
  return (event) => {
    // A reader that has fallen behind is better off without old progress.
    if (event.type === "progress" && process.stdout.writableNeedDrain) return;
    // The end is printed with the exit code.
    if (events && event.type !== "end") printJson(event);
    const line = eventLine(event);
    if (line) sayPainted(line);
  };
}

export function cachedPercent(usage: Usage): number {
  return Math.floor((100 * usage.cacheRead) / (promptTokens(usage) || 1));
}

/** As in "5 calls (1 error, 2 denied) · without github". */
export function callFigures(run: Pick<RunResult, "calls" | "callsByStatus" | "missingServers">): string {
  const others = Object.entries(run.callsByStatus)
    .filter(([status]) => status !== "ok")
    .map(([status, count]) =>
      status === "error" ? plural(count, status) : `${count} ${status.replace("_", " ")}`,
    );
  const without = run.missingServers ? ` · without ${oneLine(run.missingServers.join(", "))}` : "";
  return `${plural(run.calls, "call")}${others.length > 0 ? ` (${others.join(", ")})` : ""}${without}`;
}

export function footer(result: RunResult): string {
  const figures = [
    callFigures(result),
    dollars(result.costUsd),
    `${cachedPercent(result.usage)}% cached`,
    duration(result.seconds * 1000),
  ];
  return [result.outcome + (result.dryRun ? " (dry run)" : ""), ...figures, `run ${result.runId}`].join(
    " · ",
  );
}

/** Prints how the run ended, and gives the exit code. */
export function report(result: RunResult, options: ReportOptions): number {
  const exitCode = exitCodeOf(result.outcome);
  const resume = result.outcome === "done" ? undefined : resumeCommand(result, "allow");
  const clipped = (calls: unknown) => mapStrings(calls, (text) => clip(text, 2000));
  const summary = {
    ...result,
    pending: clipped(result.pending),
    skipped: clipped(result.skipped),
    resume,
    exitCode,
  };
  if (options.events) printJson({ type: "end", result: summary });
  else if (options.json) printJson(summary);
  else if (result.answer) print(result.answer);

  for (const { url, title } of result.sources ?? []) say(oneLine(`Source: ${title ?? ""} ${url}`), "dim");
  if (result.skipped) {
    say(`Dry run: ${plural(result.skipped.length, "call")} not run.`, "yellow");
    for (const { tool, args } of result.skipped) say(`  ${oneLine(tool)} ${briefArgs(args, 400)}`);
    if (result.skipped.length > 0) say(`To have them made: toolhelm resume ${result.runId} --no-dry-run`);
  }
  if (result.reason) say(result.reason, exitCode === 1 || exitCode === 2 ? "red" : "yellow");
  if (result.pending) {
    for (const call of result.pending) say(indent(describePending(call)));
    if (result.pending.some(isCut))
      say(`To see the arguments in full:\n  toolhelm show ${result.runId} --full`);
    say(`To allow these tools for the rest of the run:\n  ${resume}`);
    say(`To deny them:\n  ${resumeCommand(result, "deny")}`);
    say("Give a call's id in place of a tool's name to decide that call alone.", "dim");
  } else if (resume) say(`To go on: ${resume}${result.outcome === "refused" ? ' "a new message"' : ""}`);
  const flag = result.limit && LIMIT_FLAGS[result.limit];
  if (result.cause === "shared_budget") say("First run its batch with a higher --max-total-cost.", "dim");
  else if (flag) say(`That grants the same allowance again. Add ${flag} for a larger one.`, "dim");
  say(footer(result), "dim");
  return exitCode;
}

export function resumeCommand({ runId, pending = [] }: RunResult, flag: "allow" | "deny"): string {
  const rules = new Set(pending.map(({ server, tool }) => exactRule(server, tool)));
  return ["toolhelm resume", runId, ...[...rules].map((rule) => `--${flag} ${shellWord(rule)}`)].join(" ");
}

/** Safe lines. Each value is cut by itself, so that a long one cannot push another out of sight. */
export function describeArgs(args: JsonObject, whole: boolean): string[] {
  const shorten = (text: string) => {
    if (whole) return text;
    const start = clip(text, SHOWN_CHARACTERS).split("\n", SHOWN_LINES).join("\n");
    return start === text ? text : `${start} (cut: ${text.length} characters in all)`;
  };
  const lines = Object.entries(args).flatMap(([key, full]) => {
    const name = /^[\w.$-]+$/.test(key) ? key : JSON.stringify(key);
    const value = mapStrings(full, shorten);
    if (typeof value !== "string" || !value.includes("\n")) return `${name}: ${stringifyExact(value)}`;
    return [`${name}:`, ...value.split("\n").map((line) => `  │ ${line}`)];
  });
  return lines.map(revealed);
}

export function isCut(call: PendingCall): boolean {
  return describePending(call, false) !== describePending(call, true);
}

export function describePending(call: PendingCall, whole = false): string {
  const changes = call.changes ? ["What changed:", indent(revealed(call.changes))] : [];
  return [
    `${revealed(oneLine(realName(call)))} (${call.why}; call ${call.id})`,
    ...[...describeArgs(call.args, whole), ...describeDiff(call.diff, whole), ...changes].map((line) =>
      indent(line),
    ),
  ].join("\n");
}
