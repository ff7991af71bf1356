// Declares `serve`. Its work loads only when it is used.
import { type Command, InvalidArgumentError } from "commander";
import { act, collect, positive, whole, withAgentFlags } from "../shared/options.ts";

export function declareServe(program: Command): void {
  withAgentFlags(program.command("serve"))
    .description("offer the agent, or a file of tools, as an MCP server")
    .argument("[args...]", "with --module, the file's own arguments")
    .option("--module <file>", "serve this file's tools in place of the agent")
    .option("--description <text>", "what callers are told that the agent is for")
    .option("--concurrency <n>", "how many tasks may run at once (default: 4)", whole)
    .option("--max-depth <n>", "how many served agents may be in one chain of calls (default: 3)", whole)
    .option("--max-total-cost <dollars>", "never spend more than this on all tasks together", positive)
    .option("--http", "serve over HTTP in place of stdio; each option below implies it")
    .option("--port <n>", "the port, or 0 for any free one (default: 8808)", port)
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--token-file <file>", "holds the bearer token (default: TOOLHELM_SERVE_TOKEN, or a new one)")
    .option("--allow-host <name>", "another name that callers reach this server by (repeatable)", collect)
    .option("--allow-origin <origin>", "a web origin whose pages may call (repeatable)", collect)
    .action(act(async (args, options) => (await import("./serve.ts")).serve(args, options)));
}

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Give a port from 0 to 65535.");
  return Number(text);
}
