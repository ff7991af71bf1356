import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agentWith } from "../support/agent.ts";
import { folder } from "../support/folder.ts";
import { ALLOW, acting, callOf, FILES } from "../undo/support.ts";

const write = (path, content = "mine") => ["write", { path, content }];

test.each([
  ["a read found nothing", ["read", { path: "d/log" }]],
  ["an edit found nothing", ["edit", { path: "d/log", oldText: "a", newText: "b" }]],
  ["a list", ["list", { path: "d" }]],
  ["a deep list", ["list", { glob: "log" }]],
  ["a search", ["search", { pattern: "x" }]],
])("a file that someone makes after %s is not replaced until it is read", async (_, look) => {
  const theirs = () => {
    here.put("d/log", "theirs");
    return write("d/log");
  };
  const here = await acting([look, theirs, ["read", { path: "d/log" }], write("d/log"), write("d/old")], {
    files: { "d/old": "x" },
  });
  await here.run(...ALLOW);
  expect(here.results.slice(1)).toEqual([
    expect.stringContaining("left alone"),
    "theirs",
    "Replaced d/log (4 bytes).",
    "Replaced d/old (4 bytes).",
  ]);
});

test("what a run itself changes after a list is no news to it", async () => {
  const here = await acting(
    [
      ["list", { recursive: true }],
      ["read", { path: "g" }],
      write("g/a"),
      ["delete", { path: "g", recursive: true }],
      ["edit", { path: "d/a", oldText: "1", newText: "2" }],
      write("d/a"),
      ["copy", { from: "d", to: "e" }],
      write("e/b"),
      ["move", { from: "e", to: "f" }],
      ["delete", { path: "f", recursive: true }],
      ["delete", { path: "d", recursive: true }],
    ],
    { files: { "d/a": "1", "d/b": "1", "d/future": "" } },
  );
  fs.utimesSync(join(here.dir, "d/future"), 4e9, 4e9);
  await here.run(...ALLOW);
  expect(here.results.join("\n")).not.toContain("left alone");
  expect(Object.keys(here.tree())).toEqual(["agent.config.json"]);
});

test("reading some lines again does not count as seeing a change in the others", async () => {
  const theirs = () => {
    here.put("a", "1\n2\ntheirs\n");
    return ["read", { path: "a", limit: 1 }];
  };
  const here = await acting(
    [["read", { path: "a" }], theirs, write("a"), ["read", { path: "a", limit: 3 }], write("a")],
    { files: { a: "1\n2\n" } },
  );
  await here.run(...ALLOW);
  expect(here.results[2]).toContain("has changed since");
  expect(here.results[4]).toContain("Replaced");
});

test("a copy that is refused leaves no new folders", async () => {
  const here = await acting([["copy", { from: "hard", to: "new/deep/x" }]], { files: { ".envrc": "" } });
  fs.linkSync(join(here.dir, ".envrc"), join(here.dir, "hard"));
  const before = here.tree();
  await here.run(...ALLOW);
  expect(here.results[0]).toContain("hard link");
  expect(here.tree()).toEqual(before);
});

test("a link is not moved onto the file that it leads to", async () => {
  const here = await acting([["move", { from: "link", to: "a", overwrite: true }]], { files: { a: "a" } });
  fs.symlinkSync("a", join(here.dir, "link"));
  await here.run(...ALLOW);
  expect(here.results[0]).toContain("link is a link to a");
  expect(here.read("a")).toBe("a");
});

test("each diff starts from what the reply's earlier calls leave, bar those that were denied", async () => {
  const calls = [
    ["edit", { path: "a", oldText: "1", newText: "2" }],
    write("a", "denied\n"),
    write("./a", "1\n"),
    write("new", "x\n"),
    ["edit", { path: "new", oldText: "x", newText: "y" }],
  ];
  const changes = [];
  const approve = ({ diff, args }) => changes.push(diff.split("\n").slice(3)) && args.content !== "denied\n";
  const { agent } = await agentWith(
    [calls.map(callOf), "Done."],
    { mcpServers: { files: FILES }, permissions: {} },
    { dir: folder({ a: "1\n" }), approve },
  );
  await agent.run("Go");
  expect(changes).toEqual([["-1", "+2"], ["-2", "+denied"], ["-2", "+1"], ["+x"], ["-x", "+y"]]);
});

test.each([
  [["move", { from: "b", to: "d/a", overwrite: true }], "[d/a (1 byte) is replaced.]", "d/a"],
  [["copy", { from: "b", to: "d/a", overwrite: true }], "[d/a (1 byte) is replaced.]", "d/a"],
  [["delete", { path: "d/a" }], "[d/a (1 byte) is deleted.]", "d/a"],
  [["delete", { path: "d", recursive: true }], "[d is deleted, with the 1 file in it.]", "d/new"],
])("a pause says what %j destroys, and it destroys nothing newer", async (call, said, path) => {
  const here = await acting([call], { files: { "d/a": "a", b: "b" } });
  expect((await here.run()).stderr).toContain(said);
  here.put(path, "theirs");
  await here.cli("resume", "last", ...ALLOW);
  expect(here.results[0]).toContain("has changed since it was shown");
  expect(here.read(path)).toBe("theirs");
});

test("a name that only looks the same is spelled out", async () => {
  const here = await acting([["read", { path: "1 PM.png" }]], { files: { "1\u202fPM.png": "" } });
  await here.run();
  expect(here.results[0]).toContain('"1\\u202fPM.png" does.');
});
