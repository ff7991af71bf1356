import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BIN } from "../support/cli.ts";
import { folder } from "../support/folder.ts";

test("without the optional packages, each command that needs one says what to install", () => {
  const dir = folder({ "package.json": { type: "module" } });
  cpSync(dirname(BIN), join(dir, "dist"), { recursive: true });
  for (const [args, packages] of [
    ["worker", "@temporalio/worker @temporalio/client pg"],
    ["batch in.jsonl --out out.jsonl --temporal 127.0.0.1:9", "@temporalio/client pg"],
    ["runs --database postgres://127.0.0.1:9/runs", "pg"],
  ]) {
    const options = { cwd: dir, env: { HOME: dir }, encoding: "utf8" };
    const { status, stderr } = spawnSync(process.execPath, ["dist/bin.cjs", ...args.split(" ")], options);
    expect([status, stderr]).toEqual([2, expect.stringContaining(`\`npm install ${packages}\``)]);
  }
});
