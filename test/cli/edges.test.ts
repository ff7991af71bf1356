// The command's edges: its flags, its streams, its output files and the folders that it assumes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { standIn, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";

const FILES = { mcpServers: { files: { builtin: "files", args: ["."] } } };

test.for([
  [["run", "--bogus"], 2],
  [["--help"], 0],
  [["show", "--json"], 2],
])("%j ends when nobody reads its output", async ([args, code], { onTestFinished }) => {
  const { dir, env } = project({});
  const child = spawn(process.execPath, [BIN, ...args], { cwd: dir, env });
  onTestFinished(() => child.kill("SIGKILL"));
  child.stdout.destroy();
  child.stderr.destroy();
  expect(await once(child, "exit")).toEqual([code, null]);
});

test.for([
  ["-c a.json check -c b.json", "--config"],
  ["run go --max-cost 1 --max-cost=50", "--max-cost"],
  ["show --out a.html --out b.html", "--out"],
  ["runs --database postgres://u:hidden@127.0.0.1:9/a --database b", "--database"],
])("%s is refused", async ([line, flag]) => {
  const { code, stderr, json } = await project({}).cli(...line.split(" "), "--json");
  expect([code, json.code]).toEqual([2, "usage"]);
  expect(stderr).toContain(`${flag} is given twice`);
  expect(stderr).not.toContain("hidden");
});

describe("a stdin that a program leaves open", () => {
  async function begun(...args) {
    const api = await standIn(() => "done");
    const { dir, env } = project({}, { api });
    const child = spawn(process.execPath, [BIN, "run", "go", ...args], { cwd: dir, env });
    return { api, child, code: once(child, "exit").then(([code]) => code) };
  }

  test("is waited for", async () => {
    const { api, child, code } = await begun();
    expect(String(await once(child.stderr, "data"))).toContain("Waiting for piped input");
    child.stdin.end("the late figures");
    expect(await code).toBe(0);
    expect(JSON.stringify(api.requests[0].messages)).toContain("the late figures");
  });

  test("ends in a refusal if nothing comes, and is ignored under --no-stdin", async () => {
    const [silent, ignored] = [await begun(), await begun("--no-stdin")];
    expect(await text(silent.child.stderr)).toContain("nothing was done");
    expect([await silent.code, silent.api.requests.length, await ignored.code]).toEqual([2, 0, 0]);
  });
});

test("rules and switches may be repeated", async () => {
  const { code } = await project(FILES).cli(
    ..."tools --allow files.read --allow files.list --json --json".split(" "),
  );
  expect(code).toBe(0);
});

test("last never means another project's run", async () => {
  const api = await standIn([use("files__write", { path: "a.txt", content: "a" }), "done"]);
  const { cli, start, dir } = project(FILES, { api });
  const link = join(folder(), "link");
  symlinkSync(dir, link);
  expect((await cli("run", "go", "-c", join(link, "agent.config.json"))).code).toBe(5);

  const cwd = folder({ "agent.config.json": FILES });
  const lines = [
    "resume last --allow files.*",
    "resume",
    "show",
    "replay",
    "chat --resume",
    "show -c agent.config.json",
  ];
  for (const result of await Promise.all(lines.map((line) => start(line.split(" "), { cwd }).done)))
    expect(result).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("This project has no recent run"),
    });
  expect(existsSync(join(dir, "a.txt"))).toBe(false);

  expect((await start(["show", "-c", join(dir, "agent.config.json")], { cwd }).done).code).toBe(0);
  expect((await cli("resume", "last", "--allow", "files.*")).code).toBe(0);
});

test("an output flag replaces only its own kind of output", async () => {
  const api = await standIn(() => "done");
  const suite = { cases: [{ name: "one", task: "go", expect: { outcome: "done" } }] };
  const mine = {
    "notes.md": "mine",
    "index.html": '<!doctype html>\n<html lang="en"><head><title>Mine</title>',
    "package.json": '{"version": 1}',
    "vitest.xml": '<?xml version="1.0"?>\n<testsuites name="vitest">\n<testsuite name="a">',
  };
  const { cli, read } = project({}, { api, files: { ...mine, "suite.json": suite, empty: "" } });
  await cli("run", "go");
  const commands = ["show --html --out", "eval suite.json --out", "eval suite.json --junit"];
  for (const [index, command] of commands.entries()) {
    const write = (path) => cli(...command.split(" "), path);
    for (const result of await Promise.all(Object.keys(mine).map(write)))
      expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("that toolhelm wrote") });
    const path = index === 0 ? "empty" : `out-${index}`;
    expect([(await write(path)).code, (await write(path)).code]).toEqual([0, 0]);
  }
  for (const [name, text] of Object.entries(mine)) expect(read(name)).toBe(text);
});

test("with no home folder, TOOLHELM_HOME is asked for, and is enough", async () => {
  const api = await standIn([use("files__list", { path: "." }), "done"]);
  const { start, dir } = project(FILES, { api, env: { HOME: "" } });
  const run = ["run", "go", "--allow", "files.list"];
  expect(await start(run, { env: { TOOLHELM_HOME: "" } }).done).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^There is no home folder.*TOOLHELM_HOME[^\n]*\n$/),
  });
  expect(readdirSync(dir)).toEqual(["agent.config.json"]);
  expect((await start(run).done).code).toBe(0);
});
