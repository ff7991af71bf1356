// An approval is for what was shown.
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { idOf } from "../../servers/memory/format.ts";
import { agentWith } from "../support/agent.ts";
import { folder } from "../support/folder.ts";
import { acting, callOf, FILES, treeOf } from "../undo/support.ts";

const write = (path, content = "new\n") => ["write", { path, content }];
const edit = (path, oldText, newText, all = false) => ["edit", { path, oldText, newText, all }];
const move = (from, to) => ["move", { from, to }];
const remove = (path) => ["delete", { path, recursive: true }];

/** One reply's calls, all approved. `meanwhile` happens while the first question is open. */
async function approving(dir, calls, meanwhile = () => {}) {
  const diffs = [];
  const approve = ({ diff }) => {
    if (diffs.push(diff) === 1) meanwhile();
    return true;
  };
  const mcpServers = { files: FILES, memory: { builtin: "memory", args: ["notes"] } };
  const { agent, of } = await agentWith(
    [calls.map(callOf), "Done."],
    { mcpServers, permissions: {} },
    { dir, approve },
  );
  await agent.run("Go");
  return { diffs, statuses: of("result").map(({ status }) => status) };
}

test("a preview follows the reply's earlier moves, copies and deletes, and then holds", async () => {
  const dir = folder({ thesis: "precious\n", "tmp/x": "", b: "old\n", "d/f": "1\n" });
  const { diffs, statuses } = await approving(dir, [
    move("thesis", "tmp/thesis"),
    remove("tmp"),
    move("b", "c"),
    write("c"),
    ["copy", { from: "d", to: "e" }],
    edit("e/f", "1", "2"),
    move("d", "g"),
    write("g/f"),
    remove("e/f"),
    write("e/f"),
  ]);
  expect(diffs).toEqual([
    undefined,
    "[tmp is deleted, with the 2 files in it.]",
    undefined,
    expect.stringContaining("-old\n+new"),
    undefined,
    expect.stringContaining("-1\n+2"),
    undefined,
    expect.stringContaining("-1\n+new"),
    "[e/f (2 bytes) is deleted.]",
    expect.stringContaining("--- /dev/null"),
  ]);
  expect(statuses).toEqual(Array(10).fill("ok"));
});

test("a link that an earlier call moves does not carry an approval to a sensitive path", async () => {
  const dir = folder({ "hooks/x": "", ".github/workflows/ci.yml": "old\n" });
  fs.symlinkSync(".github", join(dir, "gh"));
  const { statuses } = await approving(dir, [move("gh", "x"), write("x/workflows/ci.yml")]);
  expect(statuses).toEqual(["ok", "not_started"]);
  expect(fs.readFileSync(join(dir, ".github/workflows/ci.yml"), "utf8")).toBe("old\n");
});

const FILES_BEFORE = { a: "price 10\n", ".bashrc": "price 10\n", "d/x": "" };
const put = (path, text) => (dir) => fs.writeFileSync(join(dir, path), text);
const relink = (dir) => {
  fs.rmSync(join(dir, "a"));
  fs.symlinkSync(".bashrc", join(dir, "a"));
};

test.each([
  ["a file becomes a link", edit("a", "10", "12"), relink],
  ["an edit would reach more lines", edit("a", "10", "12", true), put("a", "price 10\nphone 5551010\n")],
  ["an edit that would have failed would work", edit("a", "11", "12"), put("a", "price 11\n")],
  ["a folder gains a sensitive file", move("d", "e"), put("d/.bashrc", "")],
  ["a folder gains a file", remove("d"), (dir) => fs.renameSync(join(dir, "a"), join(dir, "d/a"))],
])("the call is not made if, while the person decides, %s", async (_, call, change) => {
  const dir = folder(FILES_BEFORE);
  let tree = {};
  const { statuses } = await approving(dir, [call], () => {
    change(dir);
    tree = treeOf(dir);
  });
  expect([statuses, treeOf(dir)]).toEqual([["not_started"], tree]);
});

test("an edit holds when only the lines around it change", async () => {
  const dir = folder(FILES_BEFORE);
  const { statuses } = await approving(dir, [edit("a", "10", "12")], () => put("a", "top\nprice 10\n")(dir));
  expect(statuses).toEqual(["ok"]);
});

test("resume --allow is for what the pause showed", async () => {
  const here = await acting([edit("a", "10", "12")], { files: FILES_BEFORE });
  expect((await here.run()).code).toBe(5);
  relink(here.dir);
  expect((await here.cli("resume", "last", "--allow", "files.edit")).code).toBe(6);
  expect(here.results[0]).toContain("has changed since it was shown");
  expect(here.read(".bashrc")).toBe("price 10\n");
});

test("a note is shown before it is forgotten", async () => {
  const dir = folder({ "notes/notes.md": "- keep me\n" });
  const { diffs } = await approving(dir, [["memory__forget", { id: idOf("keep me") }]]);
  expect(diffs).toEqual(["-keep me"]);
});
