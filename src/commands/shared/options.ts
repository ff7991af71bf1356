// The options that several commands share. Like every declaration, this loads on each start, so it stays light.
import { type Command, InvalidArgumentError, Option } from "commander";
import { type Flags, PROVIDERS, type Provider } from "../../core/facts.ts";
import { watchSignals } from "../../terminal/exit.ts";

export interface CommonOptions {
  config?: string;
  json?: boolean;
  /** A PostgreSQL address. It may hold a password, so it is never printed or recorded. */
  database?: string;
  /** False under --no-stdin. */
  stdin?: boolean;
  /** Aborts on Ctrl-C and its kin. */
  signal: AbortSignal;
}

export interface AgentFlagOptions extends CommonOptions {
  model?: string;
  provider?: Provider;
  maxTurns?: number;
  maxCost?: number;
  timeout?: number;
  allow?: string[];
  deny?: string[];
  dryRun?: boolean;
  acceptChanges?: boolean;
}

/** Wraps a command's work, which gets its arguments and all its options, and gives the exit code. */
export function act<Options extends CommonOptions>(
  work: (args: string[], options: Options) => Promise<number>,
) {
  return async function (this: Command): Promise<void> {
    process.exitCode = await work(this.args, { ...this.optsWithGlobals<Options>(), signal: watchSignals() });
  };
}

export function positive(text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0)
    throw new InvalidArgumentError("Give a number above 0, such as 2.5.");
  return value;
}

export function whole(text: string): number {
  const value = Number(text);
  if (!Number.isSafeInteger(value) || value <= 0)
    throw new InvalidArgumentError("Give a whole number above 0.");
  return value;
}

export const collect = (value: string, earlier: string[] = []) => [...earlier, value];

export function withRules(command: Command): Command {
  return command
    .option("--allow <rule>", "allow matching calls, as in 'files.*' (repeatable)", collect)
    .option("--deny <rule>", "deny matching calls (repeatable)", collect);
}

export function withModel(command: Command): Command {
  return command
    .option("--model <name>", "the model to use")
    .addOption(new Option("--provider <name>", "who serves Claude").choices(PROVIDERS));
}

export function withAgentFlags(command: Command): Command {
  return withModel(withRules(command))
    .option("--max-turns <n>", "stop after this many model replies", whole)
    .option("--max-cost <dollars>", "never spend more than this on a run", positive)
    .option("--timeout <seconds>", "stop after this much active time", positive)
    .option("--dry-run", "run only trusted read-only calls, and list the rest");
}

/** For the commands that go on with stored runs. */
export function withResumeFlags(command: Command): Command {
  return withAgentFlags(command).option(
    "--accept-changes",
    "go on although a server's settings have changed",
  );
}

export function withTemporal(
  command: Command,
  purpose = "hand the work to the workers of this Temporal server",
): Command {
  return command
    .addOption(new Option("--temporal <address>", purpose).env("TOOLHELM_TEMPORAL"))
    .option("--queue <name>", "the Temporal task queue", "toolhelm")
    .option("--namespace <name>", "the Temporal namespace", "default");
}

export function flagsOf(options: AgentFlagOptions): Flags & { acceptChanges?: boolean } {
  const { model, provider, maxTurns, maxCost, timeout, allow, deny, dryRun, acceptChanges } = options;
  return {
    model,
    provider,
    maxTurns,
    maxCostUsd: maxCost,
    maxSeconds: timeout,
    allow,
    deny,
    dryRun,
    acceptChanges,
  };
}
