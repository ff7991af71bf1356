import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileStore, memoryStore } from "../../src/index.ts";
import { BATCH, numbered, rowsIn, taskOf } from "../batch/support.ts";
import { agentWith } from "../support/agent.ts";
import { resultsOf, standIn, textOf } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted } from "../support/servers/index.ts";
import { ALLOW, acting, callOf, FILES, treeOf } from "./support.ts";

/** The distinct files of old bytes in a state folder. */
function keptIn(state) {
  const paths = fs.readdirSync(join(state, "undo"), { recursive: true });
  const blobs = paths.filter((path) => /[\da-f]{64}$|\.[\da-f]{16}$/.test(path));
  return [...new Set(blobs.map((path) => fs.statSync(join(state, "undo", path)).ino))];
}

test("shows what it will do, puts everything back, and lists what it cannot", async () => {
  const other = scripted({ tools: { send: () => "sent" } });
  const here = await acting(
    [
      ["write", { path: "only.txt", content: "lost?" }],
      ["edit", { path: "only.txt", oldText: "?", newText: "!" }],
      ["move", { from: "a.txt", to: "b.txt", overwrite: true }],
      ["copy", { from: "old", to: "new/copy" }],
      ["delete", { path: "old", recursive: true }],
      ["read", { path: "b.txt" }],
      ["memory__remember", { text: "Tidied" }],
      ["mail__send", { to: "ann" }],
    ],
    {
      files: { "only.txt": "the only copy", "a.txt": "a", "b.txt": "b", "old/x": "x" },
      config: {
        mcpServers: { files: FILES, memory: { builtin: "memory", args: ["notes"] }, mail: other.entry },
      },
    },
  );
  const before = here.tree();
  expect((await here.run(...ALLOW, "--allow", "mail.*")).code).toBe(0);
  const after = here.tree();

  const dry = await here.cli("undo", "--dry-run");
  expect(dry.stdout.replace(/\d{8}-[\w-]+|toolu_\w+/g, "ID")).toBe(`Would undo ID:
  remove  notes/notes.md
  remove  notes
  restore old
  restore old/x
  remove  new/copy/x
  remove  new/copy
  remove  new
  move    b.txt back to a.txt
  restore b.txt
  restore only.txt
Calls that cannot be taken back:
  mail.send to="ann" (ID)
Dry run: 10 changes would be undone.
`);
  expect(here.tree()).toEqual(after);
  expect(await here.cli("undo", "last")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Undid 10 changes."),
  });
  expect(here.tree()).toEqual(before);
  here.put("only.txt", "lost!");
  expect((await here.cli("undo", "--json")).json).toMatchObject({ undone: [], left: [], exitCode: 0 });
});

test("leaves alone, and names, whatever has changed since", async () => {
  const here = await acting(
    [
      ["write", { path: "edited", content: "v1" }],
      ["write", { path: "edited", content: "v2" }],
      ["write", { path: "made/x", content: "x" }],
      ["move", { from: "moved", to: "moved2" }],
      ["move", { from: "taken", to: "taken2" }],
      ["delete", { path: "reborn" }],
      ["write", { path: "swapped/x", content: "x" }],
      ["write", { path: "fine", content: "new" }],
    ],
    { files: { edited: "v0", moved: "m", taken: "t", reborn: "r", fine: "old", "swapped/x": "old" } },
  );
  await here.run(...ALLOW);
  for (const path of ["edited", "made/mine", "moved2", "taken", "reborn"]) here.put(path, "mine");
  fs.renameSync(join(here.dir, "swapped"), join(here.dir, "elsewhere"));
  fs.symlinkSync("elsewhere", join(here.dir, "swapped"));
  const { "made/x": _, ...expected } = { ...here.tree(), fine: "644 old" };

  const dry = await here.cli("undo", "--dry-run", "--json");
  const { json, code } = await here.cli("undo", "--json");
  expect(code).toBe(6);
  expect(json).toEqual({ ...dry.json, dryRun: false });
  expect(here.tree()).toEqual(expected);
  const names = json.left.map(({ path }) => path.slice(here.dir.length + 1));
  expect(names).toEqual(["swapped/x", "reborn", "taken2", "moved2", "made", "edited"]);
  expect(fs.readFileSync(json.left.at(-1).oldBytes, "utf8")).toBe("v0");

  fs.rmSync(join(here.dir, "taken"));
  expect((await here.cli("undo")).stdout).toMatch(
    /taken2 back to taken\nLeft alone:\n.*edited: it has changed since/s,
  );
  expect(here.read("taken")).toBe("t");
});

test("destroys no bytes that exist nowhere else", async () => {
  const copy = (from, to) => ["copy", { from, to }];
  const write = (path, content) => ["write", { path, content }];
  const here = await acting(
    [
      copy("card", "album"),
      copy("song", "tagged"),
      copy("song", "same"),
      write("new", "1"),
      write("new", "2"),
      write("old", "3"),
    ],
    { files: { "card/photo": "only", song: "x".repeat(2e6), old: "0" } },
  );
  await here.run(...ALLOW);
  const at = (path) => join(here.dir, path);
  fs.rmSync(at("card"), { recursive: true });
  const { mtimeMs } = fs.statSync(at("tagged"));
  fs.writeFileSync(at("tagged"), "TAG", { flag: "r+" });
  fs.utimesSync(at("tagged"), 0, mtimeMs / 1000);

  const plan = JSON.parse((await here.cli("undo", "--dry-run", "--json")).stdout);
  const { code, stdout } = await here.cli("undo");
  expect(code).toBe(6);
  expect(stdout).toContain("album/photo: it may be the only copy");
  expect(plan.left).toHaveLength(3);
  expect(Object.keys(here.tree())).toEqual([
    "agent.config.json",
    "album",
    "album/photo",
    "old",
    "song",
    "tagged",
  ]);
  expect(stdout).toContain(`pruned, in:\n  ${plan.kept}\n`);
  const kept = Object.entries(treeOf(plan.kept[0])).filter(([path]) => path.includes("/"));
  expect(kept.map(([path, file]) => `${path.slice(-3)} ${file.at(-1)}`).sort()).toEqual(["new 2", "old 3"]);
});

test("names a file that it made and cannot find", async () => {
  const here = await acting([["write", { path: "a", content: "" }]]);
  await here.run(...ALLOW);
  fs.renameSync(join(here.dir, "a"), join(here.dir, "b"));
  expect((await here.cli("undo")).stdout).toContain("moved or deleted since:\n  a\nNothing was put back.");
});

test("old bytes are stored once, a move stores none, and they go with the last run that needs them", async () => {
  const calls = [
    ["delete", { path: "a" }],
    ["write", { path: "b", content: "" }],
    ["move", { from: "big", to: "dir/big" }],
  ];
  const here = await acting(calls, { files: { a: "same", b: "same", big: "other" } });
  const inodeOf = (path) => fs.statSync(join(here.dir, path)).ino;
  const [a, big] = [inodeOf("a"), inodeOf("big")];
  await here.run(...ALLOW);
  expect(inodeOf("dir/big")).toBe(big);
  expect(keptIn(here.state)).toEqual([a]);

  here.put("a", "same");
  calls.length = 1;
  await here.run(...ALLOW);
  expect(keptIn(here.state)).toEqual([a]);
  await here.cli("runs", "--prune", "--keep", "1");
  await here.cli("undo");
  expect(here.read("a")).toBe("same");
  await here.cli("runs", "--prune", "--older-than", "0m");
  expect(keptIn(here.state)).toEqual([]);
  expect(fs.readdirSync(join(here.state, "undo/runs"))).toEqual([]);
});

test("large files that differ in one byte are kept apart, and equal ones once", async () => {
  const large = (byte) => Buffer.alloc(3_000_000).fill(byte, 700_000, 700_001);
  const here = await acting(
    [
      ["delete", { path: "d", recursive: true }],
      ["delete", { path: "e" }],
    ],
    {
      files: { "d/a": large(1), "d/b": large(2), "d/c": large(2), e: large(2) },
    },
  );
  await here.run(...ALLOW);
  expect(keptIn(here.state)).toHaveLength(2);
  expect((await here.cli("undo")).code).toBe(0);
  expect(["d/a", "d/b", "d/c", "e"].map((path) => fs.readFileSync(join(here.dir, path))[700_000])).toEqual([
    1, 2, 2, 2,
  ]);
});

test("a deleted file that a program goes on writing comes back as it was, and spoils no other", async () => {
  const calls = [["delete", { path: "log" }]];
  const here = await acting(calls, { files: { log: "line\n" } });
  const fd = fs.openSync(join(here.dir, "log"), "r+");
  const first = (await here.run(...ALLOW, "--json")).json.runId;
  fs.writeSync(fd, "more\n", 5);
  await here.cli("undo");
  expect(here.read("log")).toBe("line\n");
  fs.writeSync(fd, "LINE", 0);
  fs.closeSync(fd);
  await here.run(...ALLOW);
  expect((await here.cli("undo", first)).code).toBe(0);
  await here.cli("undo");
  expect(here.read("log")).toBe("line\n");
});

test("nothing is changed that cannot be kept", async () => {
  const here = await acting([["write", { path: "a", content: "new" }]], { files: { a: "old" } });
  fs.mkdirSync(here.state);
  fs.writeFileSync(join(here.state, "undo"), "");
  await here.run(...ALLOW);
  expect(here.results[0]).toContain("could not be kept for undo");
  expect(here.read("a")).toBe("old");
});

test("rows of a batch that edit one file all keep their edits, and are undone together", async () => {
  const lines = Array.from({ length: 48 }, (_, n) => `t${n};`).join("\n");
  const api = await standIn((body, { turn }) =>
    turn === 0
      ? callOf(["edit", { path: "list.txt", oldText: `${taskOf(body)};`, newText: "done" }])
      : textOf(resultsOf(body)[0]),
  );
  const here = project(
    { mcpServers: { files: FILES } },
    { api, files: { "list.txt": lines, "in.jsonl": numbered(48) } },
  );
  expect((await here.cli(...BATCH, ...ALLOW)).code).toBe(0);
  expect(new Set(rowsIn(here).map(({ answer }) => answer))).toEqual(new Set(["Edited list.txt in 1 place."]));
  expect(here.read("list.txt")).toBe(lines.replace(/t\d+;/g, "done"));

  const { json } = await here.cli("undo", "last", "--json");
  expect(json).toMatchObject({ id: expect.stringMatching(/^batch-\w+$/), left: [], exitCode: 0 });
  expect(here.read("list.txt")).toBe(lines);
  await here.cli("runs", json.id, "--prune");
  expect(fs.readdirSync(join(here.state, "undo/runs"))).toEqual([]);
});

test("a call made by hand is undone as the last thing done in its project, and expires", async () => {
  const here = await acting([["write", { path: "a", content: "run" }]], { files: { a: "first" } });
  const { runId } = (await here.run(...ALLOW, "--json")).json;
  await here.cli("call", "files.write", "path=a", "content=call");
  expect((await here.start(["undo"], { cwd: folder() }).done).code).toBe(2);
  expect((await here.cli("undo")).stdout).toMatch(/^Undoing call\.\d+:/);
  expect(here.read("a")).toBe("run");
  await here.cli("undo", runId);
  expect((await here.cli("undo", "--json")).json.id).toMatch(/^call/);
  expect(here.read("a")).toBe("first");

  const loose = join(here.state, "undo/loose");
  const [name] = fs.readdirSync(loose);
  const old = new Date(Date.now() - 31 * 86_400_000);
  for (const path of ["../expired", name, `${name}/steps.jsonl`, `${name}/seen`])
    fs.utimesSync(join(loose, path), old, old);
  await here.cli("call", "files.read", "path=a");
  expect(fs.readdirSync(loose)).not.toContain(name);
  expect(keptIn(here.state)).toHaveLength(1);
});

test.each(["files", "memory"])(
  "a library session whose store is %s is undone apart from its neighbour",
  async (kind) => {
    const [dir, home] = [
      folder({ a: "old a", b: "old b" }),
      kind === "files" ? folder() : process.env.TOOLHELM_HOME,
    ];
    const store = kind === "files" ? fileStore(home) : memoryStore();
    const script = (body, { turn }) =>
      turn ? "Done." : callOf(["write", { path: taskOf(body), content: "new" }]);
    const { agent } = await agentWith(script, { mcpServers: { files: FILES } }, { dir, store });
    const undo = (id) => project(undefined, { env: { TOOLHELM_HOME: home } }).cli("undo", id);
    const ids = [];
    for (const name of ["a", "b"]) {
      const session = await agent.session({ id: "chat", user: name });
      ids.push(session.id);
      await session.send(name);
      if (kind === "files") expect((await undo(session.id)).stderr).toContain("is in use");
      await session.close();
    }
    expect((await undo(ids[0])).code).toBe(0);
    expect(treeOf(dir)).toEqual({ a: "644 old a", b: "644 new" });
    if (kind === "memory") return;
    for (const id of await store.ids()) await store.remove(id);
    expect(keptIn(home)).toEqual([]);
  },
);

test("a run whose steps are not on this machine is not called undone", async () => {
  const here = await acting([["write", { path: "a", content: "new" }]]);
  await here.run(...ALLOW);
  fs.rmSync(join(here.state, "undo"), { recursive: true });
  expect(await here.cli("undo")).toMatchObject({
    code: 6,
    stdout: expect.stringMatching(/Not on record.*\n {2}files.write/),
  });
});
