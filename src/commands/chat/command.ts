// Declares `chat`. Its code loads only when it is used.
import type { Command } from "commander";
import { act, withResumeFlags } from "../shared/options.ts";

export function declareChat(program: Command): void {
  withResumeFlags(program.command("chat"))
    .description("talk with the agent; the limits apply to each message")
    .option("--resume [id]", 'go on with a stored run (default: "last")')
    .action(act(async (_, options) => (await import("./chat.ts")).chat(options)));
}
