import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { storedTape } from "../../src/commands/replay/tape.ts";
import { History } from "../../src/core/history.ts";
import { play } from "../../src/runtime/replay/player.ts";
import { FileStore } from "../../src/store/file-store.ts";
import { agentWith } from "../support/agent.ts";
import { serverToolUse, standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

const tools = {
  echo: ({ text }) => String(text),
  big: () => "word ".repeat(8000),
  hang: (_, { never }) => never,
};
const echo = (text = "hi") => use("s__echo", { text });
const code = (source) => use("run_code", { code: source });

async function agentFor(script, config = {}, options = {}) {
  return agentWith(script, { mcpServers: { s: (await scriptedHttp({ tools })).entry }, ...config }, options);
}

const factsOf = async ({ runId }) => (await storedTape(new FileStore(), runId)).facts;

async function replayed(facts) {
  const history = new History();
  return history.result(await play(facts, history, () => {}));
}

/** The replay must end as the run did, and so must the replay of what a kill at any moment would leave. */
async function expectReplays(result) {
  const facts = await factsOf(result);
  expect(await replayed(facts)).toEqual(result);
  for (let n = 1; n < facts.length; n++) await replayed(facts.slice(0, n));
  return facts.map(({ type }) => type);
}

describe("through the loop", () => {
  const cut = (content) => ({ content, stop: "max_tokens" });
  const overloaded = { status: 529, headers: { "retry-after-ms": "1" } };
  test.each([
    ["calls, good and bad", [[echo(), use("s__nope"), echo("b")], "Done."], {}, "done"],
    ["cut replies", [cut(echo()), cut(echo()), echo(), cut("Half"), " done."], {}, "done"],
    ["retries", [overloaded, { content: "Lost", fault: "drop" }, "Done."], {}, "done"],
    [
      "a paused turn",
      [{ content: serverToolUse(), stop: "pause_turn" }, { status: 404 }],
      { serverTools: [{ type: "web_search_20250305", name: "web_search" }] },
      "failed",
    ],
    [
      "a tool that the API refuses",
      [{ status: 400, message: "tools.4.input_schema: bad" }, "Done."],
      {},
      "done",
    ],
    ["no servers", [], { mcpServers: { s: { command: "no-such-program" } } }, "unavailable"],
    ["a refusal", [{ content: "No", stop: "refusal" }], {}, "refused"],
    ["an API failure", [echo(), { status: 404 }], {}, "failed"],
    ["the turn limit", () => echo(), { limits: { maxTurns: 2 } }, "limit"],
    ["repeats, warned of and stopped", () => echo(), {}, "limit"],
    ["the cost limit", () => echo(), { limits: { maxCostUsd: 0.001 } }, "limit"],
    ["the time limit", [use("s__hang")], { limits: { maxSeconds: 0.3, maxTurns: 1 } }, "limit"],
    [
      "searches, code and stored results",
      [
        use("search_tools", { query: "big" }),
        { ...use("s__big"), id: "toolu_big" },
        use("read_result", { id: "toolu_big" }),
        code('await call("s.echo", {text: "a"}); return (await call("s.big", {})).text.length'),
        "Done.",
      ],
      { context: { deferAboveTokens: 0 } },
      "done",
    ],
  ])("%s", async (_, script, config, outcome) => {
    const result = await (await agentFor(script, config)).agent.run("Go");
    expect(result.outcome).toBe(outcome);
    await expectReplays(result);
  });

  test("summaries", async () => {
    const script = (body, { index }) =>
      JSON.stringify(body.messages.at(-1)).includes("Summarize") || index > 3
        ? "Short."
        : echo(`${index}`.repeat(9000));
    const { agent } = await agentFor(script, { context: { compactAtTokens: 4000 } });
    expect(await expectReplays(await agent.run("Go"))).toContain("compaction");
  });

  test("an answer that must fit a schema", async () => {
    const { agent } = await agentFor(["Not JSON", '{"n":1}']);
    const result = await agent.run("Go", {
      outputSchema: { type: "object", properties: { n: { type: "number" } } },
    });
    expect(result.output).toEqual({ n: 1 });
    await expectReplays(result);
  });

  test("tools that change during a round", async () => {
    const grow = (_, { tools, notify }) => {
      tools.push({ name: "fresh", inputSchema: { type: "object" } });
      notify("notifications/tools/list_changed");
      return "grown";
    };
    const mcpServers = {
      s: scripted({ tools: { grow }, capabilities: { tools: { listChanged: true } } }).entry,
    };
    const { agent } = await agentWith([use("s__grow"), "Done."], { mcpServers });
    expect(await expectReplays(await agent.run("Go"))).toContain("note");
  });

  test("pauses, resumes and several messages", async () => {
    const { agent } = await agentFor([echo(), "One.", echo("b"), "Two.", echo("c"), "Three."], {
      permissions: {},
    });
    const { runId, pending } = await agent.run("Go");
    await agent.resume(runId);
    await agent.resume(runId, { allow: [pending[0].id] });
    await agent.resume(runId, "More");
    await agent.resume(runId, "No, stop");
    await agent.resume(runId, "Again");
    const result = await agent.resume(runId, { deny: ["s.echo"] });
    expect(result.answer).toBe("Three.");
    await expectReplays(result);
  });

  test("an interrupt in the last turn allowed", async () => {
    const stop = new AbortController();
    const { agent } = await agentFor([use("s__hang")], { limits: { maxTurns: 1 } });
    const result = await agent.run("Go", {
      signal: stop.signal,
      onEvent: ({ type }) => type === "call" && stop.abort(),
    });
    expect(result.outcome).toBe("interrupted");
    await expectReplays(result);
  });

  test("stops wherever the loop would do otherwise", async () => {
    const { agent } = await agentFor([echo(), echo(), echo(), "Done."]);
    const facts = await factsOf(await agent.run("Go"));
    const limits = (change) => (fact) => ({ ...fact, limits: { ...fact.limits, ...change } });
    for (const [type, edit, now] of [
      ["open", limits({ maxTurns: 2 }), "+end the run (limit: turns)"],
      ["open", limits({ maxRepeats: 9 }), "+answer the model with no warning"],
      ["reply", (fact) => ({ ...fact, stop: "refusal" }), "+drop the reply, then end the run (refused)"],
      ["intent", (fact) => ({ ...fact, args: { text: "other" } }), '+call s.echo {"text":"hi"}'],
      ["result", () => [], "+call s__echo"],
      ["end", (fact) => ({ ...fact, ending: { outcome: "failed", reason: "" } }), "+end the run (done)"],
    ]) {
      const edited = facts.flatMap((fact) => (fact.type === type ? edit(fact) : fact));
      await expect(replayed(edited)).rejects.toMatchObject({ diff: expect.stringContaining(now) });
    }
  });
});

describe("the command", () => {
  const snapshot = (dir) => readdirSync(dir, { recursive: true }).sort();
  const noKey = { env: { ANTHROPIC_API_KEY: "" } };

  test("plays a killed and resumed run with no key, config or state, by id or by file", async () => {
    const server = scripted({ tools });
    const api = await standIn([[echo(), use("s__hang")], "Survived."]);
    const p = project({ mcpServers: { s: server.entry } }, { api });
    const { child, done } = p.start(["run", "Go", "--allow", "s.*"]);
    await vi.waitFor(() => expect(server.calls()).toHaveLength(2), 20_000);
    child.kill("SIGKILL");
    await done;
    await p.cli("resume");
    const journal = readFileSync(p.journalPath(), "utf8");
    const state = snapshot(p.state);

    const live = await p.cli("replay", "--live-tools", "--allow", "s.*", "--json");
    expect(live.json).toMatchObject({ replay: "same", compared: 1 });
    expect(server.calls().map(({ name }) => name)).toEqual(["echo", "hang", "echo"]);

    rmSync(join(p.dir, "agent.config.json"));
    const played = await p.start(["replay", "last"], noKey).done;
    expect(played).toMatchObject({ code: 0, stdout: "Survived.\n" });
    expect(played.stderr).toContain('✓ s.echo text="hi"');
    writeFileSync(join(p.dir, "my run.txt"), `\ufeff${journal.trimEnd().replaceAll("\n", "\r\n")}`);
    expect((await p.cli("replay", "my run.txt", "--json")).json).toMatchObject({
      outcome: "incomplete",
      calls: 2,
    });
    expect([snapshot(p.state), readFileSync(p.journalPath(), "utf8")]).toEqual([state, journal]);
    expect([api.requests.length, server.calls().length]).toEqual([2, 3]);
  });

  test.each([
    ["killed", "SIGKILL", false],
    ["killed and resumed", "SIGKILL", true],
    ["interrupted", "SIGINT", false],
  ])(
    "--live-tools compares the calls of a script that was %s, and makes no more",
    async (_, signal, resumed) => {
      const server = scripted({ tools });
      const source = `await call("s.nope", {}).catch(() => {});
      await call("s.echo", { text: (await call("files.read", { path: "a.txt" })).text });
      await call("s.hang", {}).catch(() => {});
      await call("s.echo", { text: "never" })`;
      const mcpServers = { s: server.entry, files: { builtin: "files", trust: true } };
      const api = await standIn([code(source), "Survived."]);
      const p = project({ mcpServers, permissions: { allow: ["s.*"] } }, { api, files: { "a.txt": "old" } });
      const { child, done } = p.start(["run", "Go"]);
      await vi.waitFor(() => expect(server.calls()).toHaveLength(2), 40_000);
      child.kill(signal);
      await done;
      if (resumed) await p.cli("resume");

      expect((await p.cli("replay", "--live-tools", "--json")).json).toMatchObject({
        replay: "same",
        compared: 2,
      });
      writeFileSync(join(p.dir, "a.txt"), "new");
      expect(await p.cli("replay", "--live-tools")).toMatchObject({
        code: 1,
        stdout: expect.stringContaining("-old\n+new"),
      });
      expect(server.calls().map(({ name }) => name)).toEqual(["echo", "hang", "echo"]);
    },
  );

  test("--live-tools finds a call that a script no longer makes", async () => {
    const source = 'if (new Date(0).getHours() === 0) await call("s.echo", { text: "a" }); return 1';
    const mcpServers = { s: scripted({ tools }).entry };
    const api = await standIn([code(source), "Done."]);
    const p = project({ mcpServers, permissions: { allow: ["s.*"] } }, { api });
    await p.start(["run", "Go"], { env: { TZ: "UTC" } }).done;
    expect(await p.start(["replay", "--live-tools"], { env: { TZ: "Asia/Tokyo" } }).done).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("+no such call"),
    });
  });

  test("--live-tools holds today's rules, and stops at the first difference", async () => {
    const api = await standIn([
      use("files__write", { path: "first.txt", content: "x" }),
      code(
        'await call("files.read", {path: "big.txt"}); await call("files.write", {path: "out.txt", content: "y"})',
      ),
      "Done.",
    ]);
    const config = { mcpServers: { files: { builtin: "files", trust: true } } };
    const big = `${"filler\n".repeat(4000)}old ending\n`;
    const p = project(config, { api, files: { "big.txt": big } });
    await p.cli("run", "Go", "--allow", "files.write");
    const written = () => ["first.txt", "out.txt"].filter((name) => existsSync(join(p.dir, name)));
    const live = (...flags) => {
      for (const name of written()) rmSync(join(p.dir, name));
      return p.start(["replay", "--live-tools", ...flags], noKey).done;
    };

    expect(await live()).toMatchObject({ code: 5, stderr: expect.stringContaining("--allow files.write") });
    expect(written()).toEqual([]);
    expect((await live("--allow", "files.*", "--json")).json).toMatchObject({ replay: "same", compared: 4 });
    expect(written()).toHaveLength(2);

    writeFileSync(join(p.dir, "big.txt"), big.replace("old", "new"));
    expect(await live("--allow", "files.*")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("-old ending\n+new ending"),
    });
    expect(written()).toEqual(["first.txt"]);
  });

  test("--live-tools of a dry run, or of a denied script, writes nothing even when allowed", async () => {
    const write = 'await call("s.echo", {text: "inner"}).catch(() => {}); return 1';
    for (const flags of [["--dry-run"], ["--deny", "s.echo(text=*)"]]) {
      const server = scripted({ tools });
      const api = await standIn([echo(), code(write), "Done."]);
      const p = project({ mcpServers: { s: server.entry } }, { api });
      await p.cli("run", "Go", ...flags);
      const { json } = await p.cli("replay", "--live-tools", "--allow", "s.*", "--json");
      expect([json.replay, json.compared, server.calls()]).toEqual(["same", 1, []]);
    }
  });

  test("--live-tools never makes a call that the run was refused", async () => {
    const server = scripted({ tools });
    const config = {
      mcpServers: { s: server.entry },
      permissions: { allow: ["s.*"], deny: ["s.echo(text=hi)"] },
    };
    const p = project(config, { api: await standIn([echo(), "Denied."]) });
    await p.cli("run", "Go");
    writeFileSync(
      join(p.dir, "agent.config.json"),
      JSON.stringify({ ...config, permissions: { allow: ["s.*"] } }),
    );
    const state = snapshot(p.state);
    const { code, stderr } = await p.cli("replay", "--live-tools");
    expect([code, server.calls(), snapshot(p.state)]).toEqual([1, [], state]);
    expect(stderr).toContain("did not run then, and would now");
  });
});
