import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync, readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { resultsIn } from "../support/agent.ts";
import { standIn, text, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

const isAlive = (pid) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

describe("every ending has its exit code, its reason and one JSON object", () => {
  const missing = { mcpServers: { gone: { command: "no-such-program" } } };
  test.each([
    ["done", 0, {}, ["hi"], [], /done/],
    ["failed", 1, {}, [{ status: 400, message: "odd request" }], [], /odd request/],
    ["unauthorized", 2, {}, [{ status: 401 }], [], /ANTHROPIC_API_KEY/],
    [
      "error",
      2,
      { modle: "x", limits: { maxTurns: "5" } },
      [],
      [],
      /agent\.config\.json:2:3.*"model".*agent\.config\.json:4:/s,
    ],
    ["error", 2, {}, [], ["--max-turns", "many"], /whole number/],
    ["unavailable", 3, missing, [], [], /no-such-program/],
    ["limit", 4, {}, [use("nothing", {})], ["--max-turns", "1"], /limit of 1 turn.*toolhelm resume \d+-/s],
    ["refused", 6, {}, [{ content: [text("no")], stop: "refusal" }], [], /refused/],
  ])("%s exits %i", async (outcome, code, config, script, flags, said) => {
    const result = await project(config, { api: await standIn(script) }).cli("--json", "run", "go", ...flags);
    expect(result.json).toMatchObject({ outcome, exitCode: code });
    expect(result.code).toBe(code);
    expect(result.stderr).toMatch(said);
    expect(result.stderr).not.toMatch(/\n\s+at /);
  });

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("%s cancels the call, stops the server, and leaves a run that resumes", async (signal, code) => {
    const server = scripted({ tools: { slow: (_, { never }) => never } });
    const api = await standIn([[use("s__slow", {}), use("s__slow", {})], "done"]);
    const { start, cli } = project({ mcpServers: { s: server.entry } }, { api });
    const { child, done } = start(["run", "go", "--allow", "s.*", "--json"]);
    await vi.waitFor(() => expect(server.calls()).toHaveLength(1), 20_000);
    expect(await cli("resume", "last")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("in use by another process"),
    });
    child.kill(signal);
    const result = await done;
    expect(result).toMatchObject({
      code,
      json: { outcome: "interrupted" },
      stderr: expect.stringContaining("toolhelm resume "),
    });
    expect(server.received("notifications/cancelled")).toHaveLength(1);
    expect(server.pids().filter(isAlive)).toEqual([]);
    expect((await cli("resume")).stdout).toBe("done\n");
    expect(resultsIn(api.requests[1]).map(({ text }) => text.split(":")[0])).toEqual([
      "Started, outcome unknown",
      "Not started",
    ]);
  });
});

test("a missing key says how to set one, and a key in .env works but cannot be sent elsewhere", async () => {
  const [api, elsewhere] = [await standIn(["hi"]), await standIn([])];
  const env = { ANTHROPIC_API_KEY: undefined };
  const without = await project({}, { api, env }).cli("run", "go");
  expect(without).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/No Anthropic API key.*export ANTHROPIC_API_KEY/),
  });
  const files = {
    ".env": `ANTHROPIC_API_KEY=dummy-key-from-the-file\nANTHROPIC_BASE_URL=${elsewhere.url}\n`,
  };
  expect((await project({}, { api, env, files }).cli("run", "go")).stdout).toBe("hi\n");
  expect(api.headers[0].authorization).toBe("Bearer dummy-key-from-the-file");
});

test("piped input is attached apart from the task, and --output-schema gives checked JSON", async () => {
  const api = await standIn(['{"lines":2}']);
  const files = {
    "out.json":
      '\ufeff{ // a comment\r\n"type": "object", "properties": { "lines": { "type": "integer" } } }',
  };
  const result = await project({}, { api, files }).start(
    ["run", "Count", "them", "--output-schema", "out.json"],
    { input: "a\nb\n" },
  ).done;
  expect(result.json).toEqual({ lines: 2 });
  expect(api.requests[0].messages[0].content.map((block) => block.text)).toEqual([
    "Count them",
    expect.stringMatching(/^Attached input.*<(input-\w+)>\na\nb\n\n<\/\1>$/s),
  ]);
});

test("--events streams JSON lines, and no control character from a server or model gets out", async () => {
  const hostile = "\u001b[2J\u009b\u0007\r\u202ebad";
  const server = await scriptedHttp({
    tools: { fail: () => ({ isError: true, content: [{ type: "text", text: hostile }] }) },
  });
  const api = await standIn((_, { turn }) => (turn ? hostile : [use("s__fail", { [hostile]: hostile })]));
  const { cli } = project({ mcpServers: { s: server.entry } }, { api });
  const [paused, plain, events] = await Promise.all(
    [[], ["--allow", "*"], ["--allow", "*", "--events"]].map((flags) => cli("run", "go", ...flags)),
  );
  for (const { stdout, stderr } of [paused, plain, events]) {
    expect(stdout + stderr).toContain("bad");
    expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  const lines = events.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.at(0).type).toBe("start");
  expect(lines.at(-1)).toMatchObject({ type: "end", result: { answer: hostile, exitCode: 0 } });
});

test("a server's prompt can be the task", async () => {
  const server = await scriptedHttp({
    capabilities: { prompts: {} },
    methods: {
      "prompts/list": () => ({
        prompts: [{ name: "review", arguments: [{ name: "file", required: true }] }],
      }),
      "prompts/get": (params) => ({
        messages: [{ role: "user", content: { type: "text", text: `Review ${params.arguments.file}` } }],
      }),
    },
  });
  const api = await standIn(["fine"]);
  const { cli } = project({ mcpServers: { s: server.entry } }, { api });
  expect(await cli("run", "--prompt", "s.review")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs file="),
  });
  expect((await cli("run", "--prompt", "s.review", "file=a.ts")).code).toBe(0);
  expect(api.requests[0].messages[0].content[0].text).toBe("Review a.ts");
});

test("demo needs no config and no key, and says that its model is a script", async () => {
  const { code, stdout, stderr } = await project(undefined).cli("demo");
  expect(code).toBe(0);
  expect(stderr).toContain("the model is a script");
  expect(stdout).toMatch(/moved 4 files.*invoices\/scan-0042\.txt.*refused: \.\.\/outside\.txt/s);
});

test.skipIf(!existsSync("/dev/full"))("an answer that cannot be written is a failure", async () => {
  const { dir, env } = project({}, { api: await standIn(["hi"]) });
  const child = spawn(process.execPath, [BIN, "run", "go"], {
    cwd: dir,
    env,
    stdio: ["ignore", openSync("/dev/full", "w"), "ignore"],
  });
  expect(await once(child, "exit")).toEqual([1, null]);
});

test("resume does not let a variable fall back to its default, which could be another folder", async () => {
  const api = await standIn([use("files__write", { path: "a.txt", content: "a" }), "done"]);
  const config = { mcpServers: { files: { builtin: "files", args: ["${FOLDER:-.}"] } } };
  const { start, cli, dir } = project(config, { api, files: { "inbox/keep": "" } });
  const env = { FOLDER: "inbox" };
  expect((await start(["run", "go"], { env }).done).code).toBe(5);
  const resume = ["resume", "--allow", "files.write"];
  expect(await cli(...resume)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("began with FOLDER set"),
  });
  expect((await start(resume, { env }).done).code).toBe(0);
  expect(["a.txt", "inbox/a.txt"].map((path) => existsSync(`${dir}/${path}`))).toEqual([false, true]);
});

test("resume refuses piped input that has no message, and leaves the run as it was", async () => {
  const { cli, start, dir, env, journalPath } = project({}, { api: await standIn(["Done."]) });
  await cli("run", "go");
  const before = readFileSync(journalPath(), "utf8");
  const piped = (line) =>
    spawnSync("sh", ["-c", line, process.execPath, BIN], { cwd: dir, env, encoding: "utf8" });
  const refusal = { stderr: expect.stringContaining("no message") };
  expect(piped('echo more | "$0" "$1" resume')).toMatchObject({ status: 2, ...refusal });
  expect(await start(["resume"], { input: "more" }).done).toMatchObject({ code: 2, ...refusal });
  expect(readFileSync(journalPath(), "utf8")).toBe(before);
  for (const line of ['echo more | "$0" "$1" resume --no-stdin', 'echo | "$0" "$1" resume'])
    expect(piped(line).status).toBe(0);
});

test("call warns of lines in .env that could be misread", async () => {
  const files = { ".env": "A=a#b\nB=${A}/c\nC=\"C:\\new\"\nD='${A}'\n" };
  const { stderr } = await project({}, { files }).cli("call", "s.t");
  expect(stderr.match(/(?<=\.env:)\d/g)).toEqual(["1", "2", "3"]);
});
