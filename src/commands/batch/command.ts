// Declares the commands for many tasks. Their code loads only when it is used.
import type { Command } from "commander";
import { act, positive, whole, withResumeFlags, withTemporal } from "../shared/options.ts";
import type { WorkerOptions } from "../worker/worker.ts";
import type { BatchOptions } from "./batch.ts";

function withCapacity(command: Command): Command {
  return command
    .option("--concurrency <n>", "how many runs at once", whole, 8)
    .option("--max-servers <n>", "how many server processes the runs may start for themselves", whole, 64);
}

export function declareBatch(program: Command): void {
  const batch = program
    .command("batch")
    .description("run one task for each row of a file; run it again to go on")
    .argument("<file>", 'JSONL or CSV, with the columns "id" and "task", or those that --task names')
    .requiredOption("--out <file>", "the results, one JSON line for each task")
    .option("--task <template>", 'the task for every row, as in "Summarise {{title}}"')
    .option("--task-file <file>", "take the template from a file")
    .option("--id <column>", 'the column that names each row (default: "id", or else the row\'s number)')
    .option("--output-schema <file>", "a JSON Schema that each answer must fit")
    .option("--max-total-cost <dollars>", "never spend more than this on the whole batch", positive)
    .option("--retry", "also go on with rows that reached a limit, were refused or were cut short")
    .option("--redo-changed", "start afresh the rows whose task has changed since they ran")
    .option("--batch-api", "send the requests by Message Batch: half price, and up to a day a turn");
  withTemporal(withResumeFlags(withCapacity(batch))).action(
    act(async ([file = ""], options: BatchOptions) => (await import("./batch.ts")).batch(file, options)),
  );
  const worker = program.command("worker").description("carry out runs from a Temporal task queue");
  worker.option("--health <address>", "serve /health on this port, or HOST:PORT (default host: 127.0.0.1)");
  withTemporal(withResumeFlags(withCapacity(worker)), "the Temporal server to join").action(
    act(async (_, options: WorkerOptions) => (await import("../worker/worker.ts")).worker(options)),
  );
}
