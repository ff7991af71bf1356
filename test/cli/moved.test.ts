// A run goes on only with servers that point where they did.
import { existsSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { createAgent, memoryStore } from "../../src/index.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

const CONFIG = { mcpServers: { files: { builtin: "files", args: ["${FOLDER}"] } } };
const write = () => use("files__write", { path: "x.txt", content: "x" });

async function paused(args = ["run", "go"]) {
  const api = await standIn((_, { turn }) => (turn === 0 ? write() : "done"));
  const files = { "a/keep": "", "b/keep": "", "rows.jsonl": '{"task": "go"}\n' };
  const place = project(CONFIG, { api, files });
  const under = (FOLDER, ...line) => place.start(line, { env: { FOLDER } }).done;
  expect((await under("a", ...args)).code).toBe(5);
  const written = () => ["a", "b"].filter((name) => existsSync(join(place.dir, name, "x.txt")));
  return { ...place, api, under, written };
}

const BATCH = ["batch", "rows.jsonl", "--out", "out.jsonl"];

test.for([
  [["run", "go"], ["resume"]],
  [
    ["run", "go"],
    ["resume", "last", "go on"],
  ],
  [BATCH, BATCH],
])("after %j, %j is refused under another folder", async ([first, again]) => {
  const { under, written } = await paused(first);
  expect(await under("b", ...again, "--allow", "files.write")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("mcpServers.files.args[0], which takes FOLDER"),
  });
  expect(written()).toEqual([]);
  expect((await under("a", ...again, "--allow", "files.write")).code).toBe(0);
  expect(written()).toEqual(["a"]);
});

test("a link that is pointed at another folder is a move", async () => {
  const api = await standIn((_, { turn }) => (turn === 0 ? write() : "done"));
  const { dir, cli } = project(
    { mcpServers: { files: { builtin: "files", args: ["current"] } } },
    { api, files: { "a/keep": "", "b/keep": "" } },
  );
  const pointAt = (name) => {
    rmSync(join(dir, "current"), { force: true });
    symlinkSync(name, join(dir, "current"));
  };
  pointAt("a");
  expect((await cli("run", "go")).code).toBe(5);
  pointAt("b");
  expect(await cli("resume", "--allow", "files.write")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/mcpServers.files.args\[0\], which now leads to .*b\n/),
  });
  pointAt("a");
  expect((await cli("resume", "--allow", "files.write")).code).toBe(0);
  expect(["a", "b"].map((name) => existsSync(join(dir, name, "x.txt")))).toEqual([true, false]);
});

test("another project's config is a move too", async () => {
  const { under, facts } = await paused();
  const other = join(folder({ "agent.config.json": CONFIG, "a/keep": "" }), "agent.config.json");
  const { stderr } = await under("a", "resume", facts()[0].id, "-c", other, "--allow", "files.write");
  expect(stderr).toContain("mcpServers.files.cwd");
});

test("so is another daemon for a server in a container", async () => {
  const api = await standIn(() => "done");
  const docker = join(folder(), "docker");
  symlinkSync(process.execPath, docker);
  const s = { ...scripted({ tools: { echo: () => "" } }).entry, command: docker };
  const { start } = project({ mcpServers: { s } }, { api });
  expect((await start(["run", "go"], { env: { DOCKER_CONTEXT: "test" } }).done).code).toBe(0);
  const { stderr } = await start(["resume", "last", "more"], { env: { DOCKER_CONTEXT: "live" } }).done;
  expect(stderr).toContain("mcpServers.s.env.DOCKER_CONTEXT");
});

test("--accept-changes goes on, tells the model, and holds from then on", async () => {
  const { under, written, api } = await paused();
  expect((await under("b", "resume", "--allow", "files.write", "--accept-changes")).code).toBe(0);
  expect(written()).toEqual(["b"]);
  expect(JSON.stringify(api.requests.at(-1).messages)).toContain("may now work on other data");
  const codes = [await under("a", "resume", "last", "more"), await under("b", "resume", "last", "more")];
  expect([...codes, await under("b", "replay")].map(({ code }) => code)).toEqual([2, 0, 0]);
});

test("a run with no targets on record resumes, and one from another store does with a warning", async () => {
  const old = await paused();
  const lines = old.facts().map(({ targets, ...fact }) => `${JSON.stringify(fact)}\n`);
  writeFileSync(old.journalPath(), lines.join(""));
  expect((await old.under("a", "resume", "--allow", "files.write")).code).toBe(0);

  const copied = await paused();
  rmSync(join(copied.state, "digest-key"));
  expect(await copied.under("a", "resume", "--allow", "files.write")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("another store"),
  });
});

test("a server that never started may be mended", async () => {
  const api = await standIn(["done"]);
  const { start } = project(
    { mcpServers: { s: { command: "${PROGRAM}", args: scripted({}).entry.args } } },
    { api },
  );
  expect((await start(["run", "go"], { env: { PROGRAM: "no-such-program" } }).done).code).toBe(3);
  expect((await start(["resume"], { env: { PROGRAM: process.execPath } }).done).code).toBe(0);
});

test.for([
  ["env.API_TOKEN", (value) => ({ env: { API_TOKEN: value } }), "Zq81-hidden-77Xw", "rotated", false],
  [
    "env.DB",
    (value) => ({ env: { DB: `postgres://shop:${value}@h/shop` } }),
    "shop",
    "Zq81-hidden-77Xw",
    false,
  ],
  ["args", (value) => ({ args: ["--password", value] }), "inventory", "abc", false],
  ["env.PAY_KEY", (value) => ({ env: { PAY_KEY: value } }), "sk_test_Zq81k4Lm", "sk_test_77XwZq81", false],
  ["env.PAY_KEY", (value) => ({ env: { PAY_KEY: value } }), "sk_test_Zq81k4Lm", "sk_live_77XwZq81", true],
  ["env.LOG_LEVEL", (value) => ({ env: { LOG_LEVEL: value } }), "info", "debug", false],
  [
    "env.DB_SECRET",
    (value) => ({ env: { DB_SECRET: `postgres://me:hidden-1@${value}/x` } }),
    "test",
    "prod",
    true,
  ],
  ["args", (value) => ({ args: [`password=hidden-1 host=${value}`] }), "test", "prod", true],
  ["env.STAGE", (value) => ({ env: value ? { STAGE: value } : {} }), "test", undefined, true],
])("in the library, a change of %s", async ([setting, entryFor, before, after, isMove]) => {
  const api = await standIn(() => "done");
  Object.assign(process.env, api.env);
  const [{ entry }, store, dir] = [scripted({ tools: { echo: () => "" } }), memoryStore(), folder()];
  const send = async (value, options = {}) => {
    const { args = [], env } = entryFor(value);
    const s = { ...entry, args: [...entry.args, ...args], env: { ...entry.env, ...env } };
    const agent = createAgent({ mcpServers: { s } }, { store, dir });
    return (await agent.session({ id: "one" })).send("go", options).finally(() => agent.close());
  };
  await send(before);
  if (isMove) await expect(send(after)).rejects.toThrow(`mcpServers.s.${setting}`);
  expect((await send(after, { acceptChanges: isMove })).outcome).toBe("done");
});

test("an Authorization header may be rotated, but not from a test key to a live one", async () => {
  Object.assign(process.env, (await standIn(() => "done")).env);
  const [{ entry }, store, dir] = [
    await scriptedHttp({ tools: { echo: () => "" } }),
    memoryStore(),
    folder(),
  ];
  const send = async (key) => {
    const s = { ...entry, headers: { Authorization: `Bearer ${key}` } };
    const agent = createAgent({ mcpServers: { s } }, { store, dir });
    return (await agent.session({ id: "one" })).send("go").finally(() => agent.close());
  };
  await send("sk_test_Zq81k4Lm");
  expect((await send("sk_test_77XwZq81")).outcome).toBe("done");
  await expect(send("sk_live_77XwZq81")).rejects.toThrow("mcpServers.s.headers.Authorization");
});

test("the same settings leave other digests in another store, so a journal confirms no guess", async () => {
  const api = await standIn(() => "done");
  Object.assign(process.env, api.env);
  const config = { mcpServers: { files: { builtin: "files", env: { PASSWORD: "hunter2", PIN: "1234" } } } };
  const dir = folder();
  const digests = async () => {
    const store = memoryStore();
    const agent = createAgent(config, { store, dir });
    const { runId } = await agent.run("go").finally(() => agent.close());
    const facts = [];
    for await (const fact of store.read(runId)) facts.push(fact);
    expect(JSON.stringify(facts)).not.toMatch(
      new RegExp(`hunter2|${loadConfig(config, { dir }).fingerprint}`),
    );
    return [facts[0].agent, ...Object.values(facts[1].targets.servers.files)];
  };
  const [one, other] = [await digests(), await digests()];
  expect(one.length).toBeGreaterThan(4);
  expect(one.filter((digest) => other.includes(digest))).toEqual([]);
});
