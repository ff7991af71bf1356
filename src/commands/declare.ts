// Declares the basic commands. Each one's code loads only when it is used.
import type { Command } from "commander";
import type { RunOptions } from "./run.ts";
import {
  act,
  whole,
  withAgentFlags,
  withModel,
  withResumeFlags,
  withRules,
  withTemporal,
} from "./shared/options.ts";

const EVENTS = "stream JSON lines to stdout";
const NO_STDIN = "take no piped input, and do not wait for any";

export function declareRuns(program: Command): void {
  withTemporal(withAgentFlags(program.command("run")))
    .description("run one task; piped input is attached to it")
    .argument("[task...]", "what to do, or with --prompt, its name=value arguments")
    .option("--prompt <server.name>", "take the task from a server's prompt")
    .option("--script <file>", "run this JavaScript first, and ask the model only if it throws")
    .option("--output-schema <file>", "a JSON Schema that the answer must fit")
    .option("--events", EVENTS)
    .option("--no-stdin", NO_STDIN)
    .action(act(async (args, options: RunOptions) => (await import("./run.ts")).run(args, options)));
  withTemporal(withResumeFlags(program.command("resume")))
    .description("go on with a stopped, paused, killed or finished run")
    .argument("[id]", 'a run\'s id, or "last"')
    .argument("[message...]", "something more to say")
    .option("--no-dry-run", "end a dry run, and make its calls for real")
    .option("--events", EVENTS)
    .option("--no-stdin", NO_STDIN)
    .action(act(async (args, options: RunOptions) => (await import("./run.ts")).resume(args, options)));
}

export function declareServers(program: Command): void {
  withModel(program.command("check"))
    .description("check the config, start each server and try the model, at no cost")
    .option("--offline", "do not try the model")
    .action(act(async (_, options) => (await import("./check.ts")).check(options)));
  withRules(program.command("tools"))
    .description("list the tools, the rule that decides each, and what they cost in tokens")
    .option("--search <query>", "show what the model's search would find")
    .option("--limit <n>", "how many tools a search gives", whole)
    .option("--forget <pattern>", 'take back "always" approvals of matching tools')
    .action(act(async (_, options) => (await import("./tools.ts")).tools(options)));
  program
    .command("call")
    .description("call one tool by hand; a JSON object on stdin also gives arguments")
    .argument("<server.tool>")
    .argument("[name=value...]", "arguments, typed by the tool's schema")
    .option("--no-stdin", NO_STDIN)
    .action(act(async (args, options) => (await import("./call.ts")).call(args, options)));
}

export function declareSetup(program: Command): void {
  program
    .command("demo")
    .description("watch a scripted model drive the real servers; no key, no network")
    .action(act(async (_, options) => (await import("./demo.ts")).demo(options)));
  program
    .command("init")
    .description("write a config")
    .option("--from <file>", "take the servers from another host's config")
    .action(act(async (_, options) => (await import("./setup.ts")).init(options)));
  program
    .command("new")
    .description("write a one-file tool server and add it to the config")
    .argument("<name>")
    .action(act(async ([name = ""], options) => (await import("./setup.ts")).newServer(name, options)));
  program
    .command("login")
    .description("log in to a server with OAuth")
    .argument("<server>")
    .option("--no-browser", "only print the address to open")
    .action(act(async ([name = ""], options) => (await import("./login.ts")).logIn(name, options)));
  program
    .command("logout")
    .description("forget a server's login")
    .argument("<server>")
    .action(act(async ([name = ""], options) => (await import("./login.ts")).logOut(name, options)));
}
