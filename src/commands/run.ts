// The `run` and `resume` commands.

import { ToolhelmError } from "../core/errors.ts";
import type { RunResult } from "../core/events.ts";
import type { Host } from "../runtime/agent.ts";
import type { Opening } from "../runtime/options.ts";
import type { BatchStore } from "../store/batches.ts";
import { newRunId } from "../store/store.ts";
import { personHooks } from "../terminal/person.ts";
import { say } from "../terminal/print.ts";
import { report, showEvents } from "../terminal/report.ts";
import { inputFor, readPiped } from "../terminal/stdin.ts";
import { pairsOf } from "./shared/arguments.ts";
import { catalogOf, configOf, withHost } from "./shared/host.ts";
import { type AgentFlagOptions, flagsOf } from "./shared/options.ts";
import { queuedRun, runNamed, withStore } from "./shared/store.ts";
import type { TemporalOptions } from "./worker/sdk.ts";

export interface RunOptions extends AgentFlagOptions, TemporalOptions {
  events?: boolean;
  prompt?: string;
  script?: string;
  outputSchema?: string;
}

function driveOptions(options: RunOptions) {
  const cancel = new AbortController();
  const signal = AbortSignal.any([options.signal, cancel.signal]);
  return { ...flagsOf(options), ...personHooks(() => cancel.abort()), signal, onEvent: showEvents(options) };
}

export async function run(words: string[], options: RunOptions): Promise<number> {
  const task = words.join(" ");
  if (["", "-"].includes(task.trim()) && !options.prompt) {
    throw new ToolhelmError(
      "usage",
      'Give a task, as in: toolhelm run "List the files here"\nPiped input is only attached to a task. For a task in a file: toolhelm run "$(cat task.txt)"',
    );
  }
  const outputSchema = options.outputSchema
    ? (await import("../config/output-schema.ts")).readOutputSchema(options.outputSchema)
    : undefined;
  const script =
    options.script === undefined
      ? undefined
      : (await import("./shared/script-file.ts")).readScript(options.script);
  if (options.temporal) {
    if (options.prompt)
      throw new ToolhelmError(
        "usage",
        "--prompt needs the servers, which are on the workers. Give the task itself.",
      );
    return onTemporal(options, async () => newRunId(), {
      message: task,
      script,
      outputSchema,
      submittedIn: process.cwd(),
    });
  }
  const go = async (host: Host) => {
    const { servers } = host.parts;
    const input = await readPiped(options);
    const drive = driveOptions(options);
    const fromPrompt = async (id: string) => {
      await catalogOf(host, options.signal);
      const { promptMessage } = await import("../mcp/prompts.ts");
      return promptMessage(servers, id, Object.fromEntries(pairsOf(words)), { signal: drive.signal });
    };
    const message = options.prompt ? await fromPrompt(options.prompt) : task;
    return finish(await host.drive(newRunId(), { ...drive, message, input, script, outputSchema }), options);
  };
  return withHost(options, go);
}

export async function resume([wanted = "last", ...words]: string[], options: RunOptions): Promise<number> {
  // No id holds a space, so this is a message for the last run.
  if (/\s/.test(wanted)) return resume(["last", wanted, ...words], options);
  const message = words.join(" ");
  if (options.temporal)
    return onTemporal(
      options,
      async (store) =>
        ((await queuedRun(store, wanted, options)) ?? (await runNamed(store, wanted, options))).id,
      { message },
    );
  return withStore(options, async (store) => {
    const header = await runNamed(store, wanted, options);
    const config = configOf(header, options);
    const input = await inputFor(message, options);
    const go = async (host: Host) =>
      finish(await host.drive(header.id, { ...driveOptions(options), message, input }), options);
    return withHost(options, go, { config, store });
  });
}

async function onTemporal(
  options: RunOptions,
  idIn: (store: BatchStore) => Promise<string>,
  opening: Opening,
) {
  const input = await inputFor(opening.message, options);
  const { follow } = await import("./worker/follow.ts");
  return finish(await follow(options, idIn, { ...driveOptions(options), ...opening, input }), options);
}

function finish(result: RunResult, options: RunOptions): number {
  const exitCode = report(result, options);
  // The command that the report suggests cannot show the address, which may hold a password.
  if (options.database && options.database !== process.env.TOOLHELM_DATABASE_URL && exitCode !== 0)
    say(`Resume it with the same --database${options.temporal ? " and --temporal" : ""}.`, "dim");
  return exitCode;
}
