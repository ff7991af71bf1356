// The `chat` command: read a line, carry it out, say how the turn ended.
import { createInterface } from "node:readline";
import { loadConfig } from "../../config/load.ts";
import { textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import type { Totals } from "../../core/facts.ts";
import { firstLine, plural } from "../../core/text.ts";
import { newRunId } from "../../store/store.ts";
import { exitCodeOf, reportError } from "../../terminal/exit.ts";
import { dollars, duration, isInteractive, printJson, say } from "../../terminal/print.ts";
import { report } from "../../terminal/report.ts";
import { configOf } from "../shared/host.ts";
import type { AgentFlagOptions } from "../shared/options.ts";
import { runNamed, withStore } from "../shared/store.ts";
import { Editor } from "./editor.ts";
import { addToHistory, readHistory } from "./history.ts";
import { complete, obey } from "./slash.ts";
import { ChatState } from "./state.ts";

interface ChatOptions extends AgentFlagOptions {
  resume?: string | true;
}

export function chat(options: ChatOptions): Promise<number> {
  return withStore(options, async (store) => {
    const wanted = options.resume === true ? "last" : options.resume;
    const header = wanted === undefined ? undefined : await runNamed(store, wanted, options);
    const config = header ? configOf(header, options) : loadConfig(options.config);
    const id = header?.id ?? newRunId();
    const chat = await ChatState.open(id, config, store, options);
    try {
      const code = await converse(chat, isInteractive() ? typedLines(chat) : pipedLines(options.signal));
      if (chat.session.progress.length > 0) say(`To come back: toolhelm chat --resume ${id}`, "dim");
      return options.signal.aborted ? exitCodeOf("interrupted") : code;
    } finally {
      await chat.host.close();
    }
  });
}

async function* typedLines(chat: ChatState): AsyncIterable<string> {
  const { dir } = chat.host.parts.config;
  const editor = new Editor(readHistory(dir), (line) => complete(line, chat.catalog));
  chat.editor = editor;
  greet(chat);
  try {
    for (;;) {
      say("");
      const line = await chat.session.keepingWarm(editor.read(chat.options.signal));
      if (line === undefined) return;
      if (line.trim()) addToHistory(dir, chat.host.parts.redactor.clean(line));
      yield line;
    }
  } finally {
    editor.release();
  }
}

async function* pipedLines(signal: AbortSignal): AsyncIterable<string> {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity, signal })) {
    if (signal.aborted) return;
    yield line.replace(/^\ufeff/, "");
  }
}

function greet({ host, session, options }: ChatState): void {
  const { config } = host.parts;
  const { lastReply: reply, state } = session.progress;
  const model = options.model ?? reply?.model ?? config.model;
  say(`toolhelm · ${model} · ${config.servers.map(({ name }) => name).join(", ") || "no servers"}`, "bold");
  say("/help lists the commands. Ctrl-D leaves.", "dim");
  const asked = session.progress.asked.at(-1);
  if (!asked) return;
  const { totals, ended } = state;
  say(`\nRun ${session.id}: ${plural(totals.turns, "turn")} and ${dollars(totals.costUsd)} so far.`, "dim");
  say(`> ${firstLine(textOf(asked))}`, "dim");
  if (ended?.outcome === "done") say(firstLine(textOf(reply?.content ?? [])), "dim");
  else say("That turn did not finish. /continue goes on with it.", "yellow");
}

/** Gives the exit code. A person has seen what went wrong, but a script must be told of its first failure. */
async function converse(chat: ChatState, lines: AsyncIterable<string>): Promise<number> {
  const { options } = chat;
  let code = 0;
  for await (const line of lines) {
    if (!line.trim()) continue;
    const stopper = new AbortController();
    const work = { signal: AbortSignal.any([options.signal, stopper.signal]), stop: () => stopper.abort() };
    if (chat.editor) chat.editor.onInterrupt = work.stop;
    const before = chat.session.progress.state.totals;
    try {
      const result = await obey(line, chat, work);
      if (result === "exit") break;
      // Nobody can approve, and the next line would cancel the calls that wait.
      if (result?.outcome === "paused") return report(result, options);
      if (result) {
        sayEnding(result, before, options);
        code ||= exitCodeOf(result.outcome);
      }
    } catch (error) {
      if (error instanceof ToolhelmError && ["storage", "busy"].includes(error.code)) throw error;
      if (work.signal.aborted) say("Stopped.", "yellow");
      else if (!(error instanceof ToolhelmError)) throw error;
      else {
        const failure = reportError(error, options.json === true);
        code ||= failure;
      }
    }
  }
  return chat.editor ? 0 : code;
}

function sayEnding(result: RunResult, before: Totals, { json }: AgentFlagOptions): void {
  const { outcome, reason } = result;
  if (json) printJson({ ...result, exitCode: exitCodeOf(outcome) });
  if (reason) say(reason, outcome === "failed" || outcome === "unauthorized" ? "red" : "yellow");
  if (outcome === "limit") say("/continue goes on with a fresh allowance, and so does a new message.");
  else if (outcome === "unavailable") say("Mend the config, then /reload and /continue.");
  else if (outcome !== "done" && outcome !== "refused") say("Send a new message, or /continue.", "dim");
  const calls = result.calls - before.calls;
  const figures = [
    result.dryRun && "dry run",
    calls > 0 && plural(calls, "call"),
    duration(Math.max(0, result.seconds * 1000 - before.activeMs)),
    dollars(Math.max(0, result.costUsd - before.costUsd)),
    before.costUsd > 0 && `${dollars(result.costUsd)} in all`,
  ];
  say(figures.filter(Boolean).join(" · "), "dim");
}
