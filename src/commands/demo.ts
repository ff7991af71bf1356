// The `demo` command: a scripted model tidies a scratch folder through the real loop and real server processes.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadConfig } from "../config/load.ts";
import type { Host } from "../runtime/agent.ts";
import { MemoryStore } from "../store/memory-store.ts";
import { newRunId } from "../store/store.ts";
import { say } from "../terminal/print.ts";
import { report, showEvents } from "../terminal/report.ts";
import { demoModel } from "./demo-model.ts";
import { withHost } from "./shared/host.ts";
import type { CommonOptions } from "./shared/options.ts";

const TASK = "Sort these files into folders by what they hold.";
const MODEL = "scripted-demo";
const FILES = {
  "scan-0042.txt": "Invoice 1042\nDesk lamp, $39\n",
  "untitled.txt": "Recipe for flatbread\nFlour, water, salt\n",
  "copy of doc.txt": "Invoice 1043\nPaper, $12\n",
  "tmp.md": "Note to self\nWater the plants\n",
};

export async function demo(options: CommonOptions): Promise<number> {
  const scratch = mkdtempSync(join(tmpdir(), "toolhelm-demo-"));
  try {
    mkdirSync(join(scratch, "inbox"));
    for (const [name, text] of Object.entries(FILES)) writeFileSync(join(scratch, "inbox", name), text);
    // What they keep for undo goes with the scratch folder.
    const env = { TOOLHELM_HOME: join(scratch, "state") };
    const config = loadConfig(
      {
        model: MODEL,
        prices: { [MODEL]: { input: 0, output: 0 } },
        mcpServers: {
          files: { builtin: "files", args: ["inbox"], env, trust: true, required: true },
          memory: { builtin: "memory", args: ["notes"], env, trust: true, required: true },
        },
        permissions: { allow: ["files.move", "memory.remember"] },
      },
      { dir: scratch },
    );
    say(
      "Demo: the model is a script, not Claude. The loop and the MCP servers are real, and work in a scratch folder.",
      "bold",
    );
    say(`Task: ${TASK}\n`);
    const go = async (host: Host) =>
      report(await host.drive(newRunId(), { message: TASK, onEvent: showEvents(options) }), options);
    const exitCode = await withHost(options, go, { config, model: demoModel, store: new MemoryStore() });
    say(
      '\nNothing was kept. For a real run: toolhelm init, export ANTHROPIC_API_KEY=…, toolhelm run "your task"',
    );
    return exitCode;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
