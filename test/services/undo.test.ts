// Needs bubblewrap, socat, ripgrep and PostgreSQL.
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FileStore } from "../../src/store/file-store.ts";
import { BATCH, numbered, rowsIn, taskOf } from "../batch/support.ts";
import { resultsOf, standIn, textOf } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { ALLOW, acting, callOf, FILES, treeOf } from "../undo/support.ts";
import { startPostgres } from "./servers.ts";

test("sandboxed servers in a batch keep every note and edit, and are undone", {
  timeout: 300_000,
}, async () => {
  const api = await standIn((body, { turn }) => {
    const task = taskOf(body);
    const notes = Array.from({ length: 15 }, (_, n) => ["memory__remember", { text: `${task} note ${n}` }]);
    const files = [
      ["edit", { path: "list", oldText: `${task};`, newText: "done" }],
      ["delete", { path: task }],
    ];
    return turn === 0 ? [...notes, ...files].map(callOf) : resultsOf(body).map(textOf).join("\n");
  });
  const tasks = Array.from({ length: 8 }, (_, n) => `t${n}`);
  const mcpServers = {
    files: { ...FILES, args: ["tree"], sandbox: { write: ["tree"] } },
    memory: { builtin: "memory", sandbox: {} },
  };
  const files = { "in.jsonl": numbered(8), "tree/list": `${tasks.join(";")};` };
  for (const task of tasks) files[`tree/${task}`] = task;
  const here = project({ mcpServers }, { api, files });
  const before = treeOf(join(here.dir, "tree"));
  const recall = async () => (await here.cli("call", "memory.recall", "limit=1")).stdout;

  expect((await here.cli(...BATCH, ...ALLOW)).code).toBe(0);
  for (const { answer } of rowsIn(here)) expect(answer).toMatch(/^(Saved.*\n){15}Edited.*\nDeleted/);
  expect(await recall()).toContain("1 of 120 notes");
  expect(treeOf(join(here.dir, "tree"))).toEqual({ list: `644 ${"done".repeat(8)}` });

  expect((await here.cli("undo", "--json")).json).toMatchObject({ left: [], exitCode: 0 });
  expect(await recall()).toContain("0 of 0 notes");
  expect(treeOf(join(here.dir, "tree"))).toEqual(before);
});

test("a run's lock holds against a container that has its state folder at another path", async () => {
  const here = await acting([]);
  const { runId } = (await here.run("--json")).json;
  const journal = await new FileStore(join(here.state, "runs")).open(runId);
  const container = ["--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc"];
  const args = [...container, "--bind", here.state, "/mnt", process.execPath, BIN, "resume", runId, "More"];
  const stderr = await new Promise((resolve) =>
    execFile("bwrap", args, { env: { ...here.env, TOOLHELM_HOME: "/mnt" } }, (_, __, text) =>
      resolve(text),
    ).stdin.end(),
  );
  await journal.close();
  expect(stderr).toContain("is in use");
});

test("a run in PostgreSQL is undone where it ran, and its old bytes go when it is pruned", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const env = { TOOLHELM_DATABASE_URL: await postgres.database() };
  const here = await acting([["write", { path: "a", content: "new" }]], { files: { a: "old" }, env });
  await here.run(...ALLOW);
  const elsewhere = await here.start(["undo", "--json"], {
    env: { TOOLHELM_HOME: join(here.state, "other") },
  }).done;
  expect(elsewhere.json).toMatchObject({ unrecorded: [{ tool: "files.write" }], exitCode: 6 });
  expect((await here.cli("undo")).code).toBe(0);
  expect(here.read("a")).toBe("old");
  await here.cli("runs", "--prune", "--older-than", "0m");
  expect(["loose", "bytes"].flatMap((name) => readdirSync(join(here.state, "undo", name)))).toEqual([]);
});
