// check, tools, call, init and new.
import { describe, expect, test } from "vitest";
import { typedArguments } from "../../src/commands/shared/arguments.ts";
import { resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { inTerminal } from "../support/pty.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

test("check explains a failed start, stray output, a bad tool and a rule that matches nothing", async () => {
  const noisy = scripted({
    start: () => console.log("Server ready!"),
    tools: { good: () => "", bad: { inputSchema: 7, name: 7 } },
  });
  const dead = { command: process.execPath, args: ["-e", "console.error('missing token'); process.exit(4)"] };
  const { code, stdout } = await project({
    mcpServers: { noisy: noisy.entry, dead },
    permissions: { allow: ["noisy.god"] },
  }).cli("check");
  expect(code).toBe(3);
  for (const said of [
    /✗ dead.*4.*missing token/s,
    /✓ noisy: 1 tool/,
    /left out/,
    /stdout.*\n\s+Server ready!/,
    /"noisy\.god".*"noisy\.good"/,
  ]) {
    expect(stdout).toMatch(said);
  }
});

test("tools shows the deciding rule and each server's tokens, and searches", async () => {
  const permissions = { allow: ["files.write(path=notes/*)", "files.edit"], deny: ["files.move"] };
  const { cli } = project({ mcpServers: { files: { builtin: "files", trust: true } }, permissions });
  const [listed, found] = await Promise.all([
    cli("tools"),
    cli("tools", "--search", "rename a file", "--json"),
  ]);
  for (const row of [
    /^files: 8 tools, about \d+ tokens/,
    /files\.read +allow +read-only/,
    /files\.move +deny +deny rule "files\.move"/,
    /files\.write +ask .*notes\/\*/,
  ]) {
    expect(listed.stdout).toMatch(row);
  }
  expect(found.json.tools[0].name).toBe("files.move");
});

describe("call", () => {
  const inputSchema = {
    type: "object",
    properties: { zip: { type: "string" }, n: { type: "integer" } },
    required: ["zip"],
  };
  async function setUp() {
    const tools = {
      echo: { inputSchema, run: (args) => JSON.stringify(args) },
      wipe: () => "wiped",
      fail: (_, { fail }) => fail(-32603, "broke"),
    };
    const server = await scriptedHttp({ tools });
    const other = scripted({});
    return {
      server,
      other,
      ...project({ mcpServers: { s: server.entry, other: other.entry }, permissions: { deny: ["s.wipe"] } }),
    };
  }

  test("types values by the schema, takes JSON on stdin, and starts only that server", async () => {
    const { start, other } = await setUp();
    const { stdout } = await start(["call", "s.echo", "zip=01234", "n=5"], { input: '{"n":1,"more":[true]}' })
      .done;
    expect(JSON.parse(stdout)).toEqual({ zip: "01234", n: 5, more: [true] });
    expect(other.pids()).toEqual([]);
  });

  test("suggests a near name, holds deny rules and checks arguments, running nothing", async () => {
    const { cli, server } = await setUp();
    const results = await Promise.all([
      cli("call", "s.ecko"),
      cli("call", "s.wipe"),
      cli("call", "s.echo", "zip=1", "n=x"),
    ]);
    expect(results).toMatchObject([
      { code: 2, stderr: expect.stringContaining('Did you mean "s.echo"?') },
      { code: 1, stderr: expect.stringContaining('deny rule "s.wipe"') },
      { code: 2, stderr: expect.stringContaining("Bad arguments") },
    ]);
    expect(server.calls()).toEqual([]);
    expect(await cli("call", "s.fail")).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("broke"),
    });
  });

  test.each([
    [{ type: "string" }, ["a=true"], "true"],
    [{ type: "boolean" }, ["a=true"], true],
    [{ enum: ["1", "2"] }, ["a=1"], "1"],
    [{ type: ["string", "null"] }, ["a=5"], "5"],
    [{ anyOf: [{ type: "number" }, { type: "null" }] }, ["a=5"], 5],
    [{ $ref: "#/$defs/text" }, ["a=5"], "5"],
    [{ type: "array", items: { type: "string" } }, ["a=1", "a=x=y"], ["1", "x=y"]],
    [{ type: "array", items: { type: "number" } }, ["a=[1,2]"], [1, 2]],
    [{ type: "object" }, ['a={"b":1}'], { b: 1 }],
  ])("%j reads %j", (field, words, value) => {
    expect(typedArguments(words, { properties: { a: field }, $defs: { text: { type: "string" } } })).toEqual({
      a: value,
    });
  });
});

test("init, new and a run work in an empty folder, and comments are kept", async () => {
  const api = await standIn([use("weather__greet", { name: "Ada" }), "done"]);
  const { cli, read } = project(undefined, { api });
  expect(await cli("check")).toMatchObject({ code: 2, stderr: expect.stringContaining("toolhelm init") });
  expect((await cli("init")).code).toBe(0);
  const comments = read("agent.config.json").match(/\/\/ .*/g);
  expect((await cli("new", "weather")).code).toBe(0);
  expect(read("agent.config.json").match(/\/\/ .*/g)).toEqual(comments);
  expect(
    (await Promise.all([cli("init"), cli("new", "weather"), cli("new", "../up")])).map(({ code }) => code),
  ).toEqual([2, 2, 2]);
  expect((await cli("run", "Greet Ada")).code).toBe(0);
  expect(resultsIn(api.requests[1])).toMatchObject([{ text: "Hello, Ada!" }]);
});

test("a fact saved in one run is used in the next", async () => {
  const replies = [
    use("memory__remember", { text: "The staging database is called heron." }),
    "Noted.",
    use("memory__recall", { query: "staging database" }),
  ];
  const api = await standIn((body, { index }) => replies[index] ?? resultsIn(body)[0].text);
  const { cli } = project(
    { mcpServers: { memory: { builtin: "memory" } }, permissions: { allow: ["memory.*"] } },
    { api },
  );
  await cli("run", "Remember what the staging database is called: heron");
  expect((await cli("run", "What is the staging database called?")).stdout).toContain("heron");
});

test("help lists every command, also with tracing asked for, and no command is a usage error", async () => {
  const { cli } = project(undefined, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:9" } });
  const [all, one, none] = await Promise.all([cli("--help"), cli("run", "--help"), cli()]);
  const names =
    "run resume chat runs show check tools call demo init new login logout eval replay serve batch worker";
  expect(names.split(" ").filter((name) => !all.stdout.includes(`\n  ${name} `))).toEqual([]);
  expect([one.code, one.stdout.includes("--max-cost"), one.stderr, none.code]).toEqual([0, true, "", 2]);
});

test("tools keeps each tool to one line of a narrow terminal", async () => {
  const place = project({ mcpServers: { files: { builtin: "files", trust: true } } });
  const { exited, screen } = inTerminal(place, ["tools"], { columns: 80 });
  await exited;
  expect(screen()).toMatch(/^files: .*(\n {2}files\.\w+ .*){8}$/);
});
