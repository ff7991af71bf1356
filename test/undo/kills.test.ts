import * as fs from "node:fs";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { ALLOW, callOf, treeOf } from "./support.ts";

const RUNS = Number(process.env.UNDO_RUNS ?? 16);
const DIE = `--import ${JSON.stringify(resolve("test/support/servers/die.mjs"))}`;
const START = {
  "tree/a": "one two three\n",
  "tree/b": "one two three\n",
  "tree/bin": Uint8Array.of(0, 255, 1, 254),
  // Large enough to be known by its size and time.
  "tree/n/a": `one ${"large ".repeat(200_000)}`,
  "tree/d/a": "\ufeffone\r\ntwo\r\n",
  "tree/d/e/b": `one ${"long ".repeat(5000)} one`,
  "notes/notes.md": "- Old note\n",
};

const path = fc.constantFrom(..."a b bin d d/a d/e d/e/b empty link twin n n/a n/m/a d/n".split(" "));
const call = (tool, args) => fc.tuple(fc.constant(tool), fc.record(args));
const transfer = { from: path, to: path, overwrite: fc.constantFrom(true, true, false) };
const change = fc.oneof(
  call("write", { path, content: fc.constantFrom("", "one", "one two three\n", "é\n") }),
  call("edit", {
    path,
    oldText: fc.constant("one"),
    newText: fc.constantFrom("", "1", "one one"),
    all: fc.constant(true),
  }),
  call("move", transfer),
  call("move", transfer),
  call("copy", transfer),
  call("delete", { path, recursive: fc.constantFrom(true, true, false) }),
  call("memory__remember", { text: fc.constantFrom("x", "y") }),
);
const plan = fc.record({
  calls: fc.array(change, { minLength: 10, maxLength: 16 }),
  runDiesAt: fc.integer({ min: 1, max: 330 }),
  undoDiesAt: fc.integer({ min: 1, max: 150 }),
  resumes: fc.boolean(),
});

test("random changes, killed anywhere, are undone byte for byte and mode for mode", {
  timeout: RUNS * 10_000,
}, async () => {
  const seen = { killed: 0, changed: 0, undoKilled: 0 };
  let calls = [];
  const api = await standIn(
    (_, { turn }) => (turn < 2 ? calls.filter((_, n) => n % 2 === turn).map(callOf) : "Done."),
    {
      keepRequests: false,
    },
  );
  for (const [n, one] of fc.sample(plan, { seed: 7, numRuns: RUNS }).entries()) {
    calls = one.calls;
    const env = (at) => ({ NODE_OPTIONS: DIE, DIE_AT: at, DIE_WITH_HOST: "1" });
    const config = (filesDieAt, memoryDiesAt) => ({
      mcpServers: {
        files: { builtin: "files", args: ["tree"], env: env(filesDieAt) },
        memory: { builtin: "memory", args: [n % 2 ? "notes" : "notes/new"], env: env(memoryDiesAt) },
      },
    });
    const dying = n % 4 === 3 ? config("0", String(one.runDiesAt % 30)) : config(String(one.runDiesAt), "0");
    const { dir, start, cli } = project(dying, { api, files: START });
    const at = (name) => join(dir, "tree", name);
    fs.mkdirSync(at("empty"), 0o750);
    fs.symlinkSync("d/a", at("link"));
    fs.linkSync(at("b"), at("twin"));
    for (const [name, mode] of Object.entries({ a: 0o755, bin: 0o400, "d/e": 0o700 }))
      fs.chmodSync(at(name), mode);
    const state = () => ({ tree: treeOf(at("")), notes: treeOf(join(dir, "notes")) });
    const before = state();

    if ((await cli("run", "Go", ...ALLOW)).signal) {
      seen.killed++;
      fs.writeFileSync(join(dir, "agent.config.json"), JSON.stringify(config("0", "0")));
      if (one.resumes) await cli("resume", "last");
    }
    const about = `case ${n}: ${JSON.stringify(one)}`;
    // The other server ends by itself, once it has finished the call in hand.
    await expect.poll(() => isServed(dir), { timeout: 20_000, interval: 20 }).toBe(false);
    const after = state();
    if (JSON.stringify(after) !== JSON.stringify(before)) seen.changed++;
    const rehearsed = await cli("undo", "last", "--dry-run", "--json");
    expect(state(), about).toEqual(after);

    let undone = await start(["undo", "--json"], {
      env: { NODE_OPTIONS: DIE, DIE_AT: String(one.undoDiesAt) },
    }).done;
    if (undone.signal) {
      seen.undoKilled++;
      undone = await cli("undo", "--json");
    } else expect(undone.json, about).toEqual({ ...rehearsed.json, dryRun: false });
    expect(undone.json, about).toMatchObject({ left: [], unrecorded: [], exitCode: 0 });
    expect(state(), about).toEqual(before);
  }
  for (const count of Object.values(seen)) expect(count, JSON.stringify(seen)).toBeGreaterThan(RUNS / 5);
});

/** Whether a process still runs in the folder, where Linux can tell. */
function isServed(dir) {
  const cwdOf = (pid) => fs.promises.readlink(`/proc/${pid}/cwd`).catch(() => "");
  const pids = fs.existsSync("/proc") ? fs.readdirSync("/proc").filter(Number) : [];
  return Promise.all(pids.map(cwdOf)).then((dirs) => dirs.includes(dir));
}
