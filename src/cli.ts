// Parses the command line and turns every ending into an exit code.
import { Command, CommanderError, Option } from "commander";
import manifest from "../package.json" with { type: "json" };
import { declareBatch } from "./commands/batch/command.ts";
import { declareChat } from "./commands/chat/command.ts";
import { declareRuns, declareServers, declareSetup } from "./commands/declare.ts";
import { declareEvals } from "./commands/eval/command.ts";
import { declareRecord } from "./commands/runs/command.ts";
import { declareServe } from "./commands/serve/command.ts";
import { exit, reportError, watchOutput } from "./terminal/exit.ts";
import { printJson, safe, say } from "./terminal/print.ts";
import { exportSpans } from "./tracing/exporting.ts";

const EPILOGUE = `
To start: toolhelm demo, or toolhelm init and then toolhelm run "your task".

Exit codes: 0 done, 1 failed, 2 usage, config or credentials, 3 servers unavailable,
4 a limit was reached, 5 waiting for approval, 6 refused or unfinished, 130 and 143 interrupted.`;

/** A mistyped option is quoted back, and may be a database's address. */
const withoutLogins = (text: string) => text.replace(/:\/\/\S*@/g, "://…@");

/** What was probably meant by words that the parser turned down. */
function hintFor(mistake: string, args: string[]): string {
  if (/unknown command '[^']* /.test(mistake)) return '(To run a task: toolhelm run "your task")\n';
  if (/unknown option '[^'=]* /.test(mistake)) return "(Put -- before text that starts with a dash)\n";
  if (/unknown option '--/.test(mistake) && args.includes("call"))
    return "(A tool's arguments are written name=value)\n";
  return "";
}

/** Left alone, the parser keeps the last value and drops the first without a word. */
function refuseRepeats(command: Command): void {
  for (const option of command.options.filter(({ required, optional }) => required || optional)) {
    let given = 0;
    command.on(`option:${option.name()}`, () => {
      const isList = Array.isArray(command.getOptionValue(option.attributeName()));
      if (++given > 1 && !isList) command.error(`error: ${option.long} is given twice, and takes one value`);
    });
  }
  command.commands.forEach(refuseRepeats);
}

export async function main(args: string[]): Promise<never> {
  watchOutput();
  const program = new Command("toolhelm")
    .description("Runs Claude in a loop over the tools of your MCP servers.")
    .version(manifest.version)
    .option("-c, --config <file>", "the config (default: ./agent.config.json)")
    .option("--json", "print one JSON object")
    .addOption(new Option("--database <url>", "keep runs in PostgreSQL").env("TOOLHELM_DATABASE_URL"))
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(safe(withoutLogins(text) + hintFor(text, args))) })
    .showHelpAfterError("(--help shows the usage)")
    .addHelpText("after", EPILOGUE)
    .exitOverride();
  const groups = [
    declareRuns,
    declareChat,
    declareRecord,
    declareServers,
    declareSetup,
    declareEvals,
    declareServe,
    declareBatch,
  ];
  for (const declare of groups) declare(program);
  refuseRepeats(program);

  const json = args.includes("--json") || args.includes("--events");
  const fail = (error: unknown) => exit(reportError(error, json));
  process.on("uncaughtException", fail);
  exportSpans((text) => say(`! ${text}`, "yellow"));
  try {
    await program.parseAsync(args, { from: "user" });
    return exit(Number(process.exitCode ?? 0));
  } catch (error) {
    if (!(error instanceof CommanderError)) return fail(error);
    // Commander has already printed the help or the mistake.
    if (error.exitCode !== 0 && json)
      printJson({ outcome: "error", code: "usage", reason: withoutLogins(error.message), exitCode: 2 });
    return exit(error.exitCode === 0 ? 0 : 2);
  }
}
