// What the batch tests share, here and against the services.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../support/api/index.ts";

export const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

export const numbered = (count) =>
  jsonl(Array.from({ length: count }, (_, i) => ({ id: `r${i}`, task: `t${i}` })));

export const taskOf = (body) => textOf(body.messages[0]);

/** The whole lines of a project's out.jsonl, in the order of their ids. */
export function rowsIn({ dir, read }) {
  const lines = existsSync(join(dir, "out.jsonl")) ? read("out.jsonl").split("\n").slice(0, -1) : [];
  return lines
    .map((line) => JSON.parse(line))
    .filter((row) => !row.batch)
    .sort((a, b) => `${a.id}`.localeCompare(b.id, "en", { numeric: true }));
}

export const BATCH = ["batch", "in.jsonl", "--out", "out.jsonl", "--json"];

export const PATIENT = { timeout: 45_000, interval: 25 };

export const never = new Promise(() => {});

/** With this config, `DOLLAR_REPLY` costs a dollar, and is the most that a reply can cost. */
export const PRICED = {
  mcpServers: {},
  maxTokens: 200,
  prices: { "claude-sonnet-5-6": { input: 0, output: 5000 } },
};
export const DOLLAR_REPLY = { content: "ok", usage: { output_tokens: 200 } };

/** Options for the stand-in that hold its `round`th Message Batch at `stage`, once, until `open` is called. */
export function gate(stage, round = 1) {
  const held = { reached: false, open: () => {} };
  const opened = new Promise((resolve) => {
    held.open = resolve;
  });
  const seen = new Set();
  const onBatch = (at, batch) => {
    seen.add(batch);
    if (held.reached || at !== stage || seen.size !== round) return undefined;
    held.reached = true;
    return opened;
  };
  return Object.assign(held, { onBatch });
}
