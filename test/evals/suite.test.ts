import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSuite } from "../../src/commands/eval/suite.ts";
import { makeWorkspace } from "../../src/commands/eval/workspace.ts";
import { folder } from "../support/folder.ts";
import { hello } from "./support.ts";

const suiteIn = (suite, files = {}) => folder({ "suite.json": suite, "fixture/a.txt": "alpha", ...files });
const expecting = (checks) => ({ fixture: "fixture", cases: [hello("x", { expect: checks })] });

test.each([
  ["", /The smallest one is/],
  [{ cases: [] }, /cases: It cannot be empty/],
  [{ trails: 2, cases: [hello()] }, /suite\.json:2:3: trails: Unknown key\. Did you mean "trials"/],
  [{ cases: [{ name: "x", task: "y" }] }, /expect: It is missing/],
  [{ cases: [hello("A b"), hello("a-b")] }, /Another case has this name/],
  [{ fixture: "nope", cases: [hello()] }, /There is no folder/],
  [{ allow: "files.write(", cases: [hello()] }, /allow\[0\]/],
  [expecting({}), /asserts nothing/],
  [expecting({ answer: {} }), /asserts nothing/],
  [expecting({ answer: "hi" }), /such as \{ "contains"/],
  [expecting({ answer: { contains: "" } }), /cannot be empty/],
  [expecting({ answer: { matches: "(" } }), /Invalid regular expression/],
  [expecting({ notcalled: "x" }), /^[^\n]*Did you mean "notCalled"\?$/],
  [expecting({ called: [] }), /cannot be empty/],
  [expecting({ files: { "../x": true } }), /inside the fixture/],
  [expecting({ unchanged: "b.txt" }), /no b\.txt\. Did you mean "a\.txt"/],
])("refuses %j", (suite, message) => {
  expect(() => loadSuite(suiteIn(suite), {})).toThrow(message);
});

test("reads a suite with comments, a byte-order mark and CRLF", () => {
  const text = `\ufeff// mine\r\n{ "cases": [\r\n${JSON.stringify(hello())},\r\n] }`;
  expect(loadSuite(suiteIn(text), {}).cases).toMatchObject([{ name: "greets", trials: 1 }]);
});

async function workspaceFor(dir, server) {
  writeFileSync(join(dir, "agent.config.json"), JSON.stringify({ mcpServers: { s: server } }));
  const suite = loadSuite(dir, {});
  return makeWorkspace(folder(), suite, suite.cases[0], join(dir, "agent.config.json"));
}

test("no link leads from a copy to the original", async () => {
  const dir = suiteIn(expecting({ maxTurns: 1 }));
  symlinkSync(join(dir, "fixture/a.txt"), join(dir, "fixture/link"));
  const { project } = await workspaceFor(dir, { builtin: "files" });
  writeFileSync(join(project, "link"), "changed");
  const texts = [join(project, "a.txt"), join(dir, "fixture/a.txt")].map((path) =>
    readFileSync(path, "utf8"),
  );
  expect(texts).toEqual(["changed", "alpha"]);

  symlinkSync("..", join(dir, "fixture/up"));
  expect(() => loadSuite(dir, {})).toThrow("up is a link that leads out of the fixture");
});

test("a server that is pointed at real files is refused, unless the suite allows it", async () => {
  const dir = suiteIn(expecting({ maxTurns: 1 }), { "server.mjs": "" });
  for (const [server, message] of [
    [{ builtin: "files", args: [join(dir, "fixture")] }, "change the original fixture"],
    [{ builtin: "files", args: [folder()] }, "outside the trial's copy"],
    [{ command: "x", args: [`--db=${dir}/app.db`] }, "change your real project"],
    [{ command: "x", env: { DATABASE: `sqlite://${dir}/app.db` } }, "change your real project"],
    [{ command: "sh", args: ["-c", `cd '${dir}' && node server.mjs`] }, "would let a trial change"],
    [{ command: "x", cwd: dir }, "would let a trial change"],
    [{ command: "x", roots: ["../../.."] }, "would let a trial change"],
  ])
    await expect(workspaceFor(dir, server)).rejects.toThrow(message);

  const own = { command: "node", args: [join(dir, "server.mjs"), "${workspaceFolder}/data"] };
  expect((await workspaceFor(dir, own)).warnings).toEqual([]);
  expect((await workspaceFor(dir, { command: "x", args: [folder()] })).warnings).toHaveLength(1);
  const allowing = suiteIn({ outside: "data", cases: [hello()] });
  expect((await workspaceFor(allowing, { command: "x", args: [join(allowing, "data")] })).warnings).toEqual(
    [],
  );
});
