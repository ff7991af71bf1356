// The `run` and `resume` commands.
import type { Host } from "../agent.ts";
import { ToolhelmError } from "../core/errors.ts";
import { pairsOf } from "./arguments.ts";
import { catalogOf, configOf, withHost } from "./host.ts";
import { type AgentFlagOptions, flagsOf } from "./options.ts";
import { personHooks } from "./person.ts";
import { report, showEvents } from "./report.ts";
import { readPiped } from "./stdin.ts";
import { runNamed, withStore } from "./store.ts";

interface RunOptions extends AgentFlagOptions {
  events?: boolean;
  prompt?: string;
  outputSchema?: string;
}

function driveOptions(options: RunOptions) {
  const cancel = new AbortController();
  const signal = AbortSignal.any([options.signal, cancel.signal]);
  return { ...flagsOf(options), ...personHooks(() => cancel.abort()), signal, onEvent: showEvents(options) };
}

export async function run(words: string[], options: RunOptions): Promise<number> {
  const task = words.join(" ");
  if (!task.trim() && !options.prompt) {
    throw new ToolhelmError("usage", 'Give a task, as in: toolhelm run "List the files here"');
  }
  const outputSchema = options.outputSchema
    ? (await import("../config/output-schema.ts")).readOutputSchema(options.outputSchema)
    : undefined;
  return withHost(options, async (host) => {
    const { servers, config } = host.parts;
    // The servers start while input is read.
    void servers.catalog();
    const input = await readPiped(options.signal);
    const drive = driveOptions(options);
    const fromPrompt = async (id: string) => {
      await catalogOf(host, options.signal);
      const { promptMessage } = await import("../mcp/prompts.ts");
      return promptMessage(servers, id, Object.fromEntries(pairsOf(words)), {
        signal: drive.signal,
        plain: config.plain,
      });
    };
    const message = options.prompt ? await fromPrompt(options.prompt) : task;
    return report(await host.run(message, { ...drive, input, outputSchema }), options);
  });
}

export async function resume([wanted = "last", ...words]: string[], options: RunOptions): Promise<number> {
  // No id holds a space, so this is a message for the last run.
  if (/\s/.test(wanted)) return resume(["last", wanted, ...words], options);
  return withStore(options, async (store) => {
    const header = await runNamed(store, wanted, options);
    const message = words.join(" ");
    const config = configOf(header, options);
    const input = message ? await readPiped(options.signal) : undefined;
    const go = async (host: Host) =>
      report(await host.drive(header.id, { ...driveOptions(options), message, input }), options);
    return withHost(options, go, { config, store });
  });
}
