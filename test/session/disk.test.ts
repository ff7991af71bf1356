// What a service's built-in servers keep on disk: where it goes, and who can reach it.
import * as fs from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { fileStore, memoryStore } from "../../src/index.ts";
import { agentWith } from "../support/agent.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { as, obedient, order } from "./support.ts";

const f = { builtin: "files", args: ["."], trust: true };
const m = { builtin: "memory", args: ["memory"] };
const permissions = { allow: ["f.*", "f.delete", "m.*", "t.*"] };
const REMEMBER = order("m__remember", { text: "Likes plums" });
const WRITE = order("f__write", { path: "a.txt", content: "new" });
const TOOLS = `import { defineTool, hostPaths } from "toolhelm/server";
export const given = defineTool({ description: "Its arguments.", run: () => process.argv.at(-1) + " in " + hostPaths().project });`;

afterEach(() => vi.unstubAllEnvs());

test("users' notes are closed to a files server whose config does not name them", async () => {
  const dir = folder();
  const { agent } = await agentWith(obedient, { mcpServers: { f }, permissions }, { dir });
  await as(agent, { user: "ada", mcpServers: { m } }, REMEMBER);
  const notes = fs.readdirSync(dir, { recursive: true }).find((path) => path.endsWith("notes.md"));
  const users = join(notes, "../..");
  const bo = async (...call) => (await as(agent, { user: "bo" }, order(...call))).answer;
  expect(await bo("f__read", { path: notes })).toMatch(/out of reach/);
  expect(await bo("f__write", { path: join(users, "x/notes.md"), content: "" })).toMatch(/out of reach/);
  expect(await bo("f__move", { from: "memory", to: "mine" })).toMatch(/protected/);
  expect(await bo("f__delete", { path: "memory", recursive: true })).toMatch(/protected/);
  expect(await bo("f__copy", { from: "memory", to: "mine" })).toMatch(/Not copied/);
  const search = order("f__search", { pattern: "plum[s]" });
  for (const root of [".", users]) {
    const { answer } = await as(agent, { user: "bo", mcpServers: { f: { ...f, args: [root] } } }, search);
    expect(answer).toMatch(/^No lines match/);
  }
});

test("the first user's note is undone whole, though others have notes now", async () => {
  const { dir, state, cli } = project(undefined);
  const { agent } = await agentWith(obedient, { mcpServers: { m } }, { dir, store: fileStore(state) });
  const { runId } = await as(agent, { user: "ada" }, REMEMBER);
  await as(agent, { user: "bo" }, REMEMBER);
  expect(await cli("undo", runId, "--json")).toMatchObject({ code: 0, json: { left: [] } });
});

test("undo waits for a run that is open in a memoryStore", async () => {
  const dir = folder({ "a.txt": "old" });
  const { agent } = await agentWith(obedient, { mcpServers: { f } }, { dir, store: memoryStore() });
  const { cli } = project(undefined, { env: { TOOLHELM_HOME: process.env.TOOLHELM_HOME } });
  for (const message of [WRITE, undefined]) {
    const session = await agent.session({ id: "chat" });
    if (message) await session.send(message);
    expect(await cli("undo", "chat")).toMatchObject({ code: 1, stderr: expect.stringContaining("in use") });
    await session.close();
  }
  expect((await cli("undo", "chat")).stdout).toContain("Undid 1 change");
});

/** Gives the spare state folder. */
function withHome(HOME) {
  const TMPDIR = folder();
  for (const [name, value] of Object.entries({ HOME, TMPDIR, TOOLHELM_HOME: "" })) vi.stubEnv(name, value);
  return join(TMPDIR, `.toolhelm-state-${process.getuid()}`);
}

test.each(["", "/dev/null"])("with HOME=%s, servers work and their changes can be undone", async (HOME) => {
  const dir = folder({ "a.txt": "old", "tools.ts": TOOLS });
  const spare = withHome(HOME);
  const mcpServers = { f, m, t: { module: "tools.ts" } };
  const { agent } = await agentWith(obedient, { mcpServers, permissions }, { dir, store: memoryStore() });
  const results = [];
  for (const message of [WRITE, REMEMBER, order("t__given")])
    results.push(await as(agent, { user: "ada" }, message));
  expect(results.map(({ callsByStatus }) => callsByStatus)).toEqual([{ ok: 1 }, { ok: 1 }, { ok: 1 }]);
  expect(fs.statSync(spare).mode & 0o777).toBe(0o700);

  const { cli } = project(undefined, { env: { HOME, TOOLHELM_HOME: spare } });
  expect(await cli("undo", results[0].runId)).toMatchObject({ code: 0, stderr: "" });
  expect(fs.readFileSync(join(dir, "a.txt"), "utf8")).toBe("old");
});

test.skipIf(process.getuid() === 0)("with a read-only home, undo finds the old bytes by itself", async () => {
  const [dir, HOME] = [folder({ "a.txt": "old" }), folder()];
  fs.chmodSync(HOME, 0o500);
  withHome(HOME);
  const { agent } = await agentWith(obedient, { mcpServers: { f } }, { dir, store: memoryStore() });
  const { runId } = await agent.run(WRITE);
  const { stdout } = await project(undefined, { env: { HOME, TOOLHELM_HOME: "" } }).cli("undo", runId);
  expect(stdout).toContain("Undid 1 change");
});

test.each(["open to others", "a link"])("a spare state folder that is %s is not used", async (kind) => {
  const dir = folder({ "a.txt": "old" });
  const spare = withHome("/dev/null");
  if (kind === "a link") fs.symlinkSync(folder(), spare);
  else {
    fs.mkdirSync(spare);
    fs.chmodSync(spare, 0o755);
  }
  const { agent } = await agentWith(obedient, { mcpServers: { f } }, { dir, store: memoryStore() });
  expect((await agent.run(WRITE)).answer).toContain("TOOLHELM_HOME");
  expect([fs.readdirSync(spare), fs.readFileSync(join(dir, "a.txt"), "utf8")]).toEqual([[], "old"]);
});

test("a ~ in a session's server is not the home folder", async () => {
  const dir = folder({ "tools.ts": TOOLS, "~/here.txt": "" });
  const { agent } = await agentWith(obedient, { permissions }, { dir });
  const t = { module: "tools.ts", args: ["~/x"] };
  expect((await as(agent, { mcpServers: { t } }, order("t__given"))).answer).toBe(`~/x in ${dir}`);
  for (const own of [{ args: ["~"] }, { cwd: "~" }]) {
    const { answer } = await as(agent, { mcpServers: { f: { ...f, ...own } } }, order("f__list"));
    expect(answer).toContain("here.txt");
  }
});
