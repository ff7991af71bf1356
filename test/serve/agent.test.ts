import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resultsOf, standIn, textOf, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";
import { errorOf, isAlive, listening, obedient, overHttp, overStdio, TOKEN, until } from "./support.ts";

async function agent(config = {}) {
  const server = scripted({
    tools: {
      count: (_, { state }) => {
        state.n = (state.n ?? 0) + 1;
        return String(state.n);
      },
      hang: (_, { never }) => never,
    },
  });
  const api = await standIn(obedient);
  const settings = { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] }, ...config };
  return { server, api, where: project(settings, { api }) };
}

test.each([
  ["v1", "stdio"],
  ["v2", "stdio"],
  ["v1", "http"],
  ["v2", "http"],
])("client %s over %s: runs, continues, sees progress and cancels", async (line, transport) => {
  const { where, server } = await agent();
  const args = ["--concurrency", "1"];
  const { client, call } = await (transport === "http"
    ? overHttp((await listening(where, args)).url, line)
    : overStdio(where, args, { line }));
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["run"]);
  expect(server.pids()).toEqual([]);

  const first = (await call("run", { task: "s__count" })).structuredContent;
  expect(first.answer).toBe("1");
  const { conversation } = first;
  expect((await call("run", { task: "s__count", conversation })).structuredContent.answer).toBe("2");

  const [notes, cancel] = [[], new AbortController()];
  const options = { signal: cancel.signal, onprogress: (note) => notes.push(note) };
  const hanging = call("run", { task: "s__hang", conversation }, options).catch(() => "cancelled");
  await until(() => expect(notes).toHaveLength(2));
  expect(notes).toEqual([
    { progress: 1, message: `Conversation ${conversation}` },
    { progress: 2, message: "Calling s.hang" },
  ]);
  expect(errorOf(await call("run", { task: "hello" }))).toMatch(/busy with 1 task.*Nothing was run/);
  expect(errorOf(await call("run", { task: "hello", conversation }))).toMatch(/still at work/);
  cancel.abort();
  expect(await hanging).toBe("cancelled");
  await until(() => expect(where.facts().at(-1).ending.outcome).toBe("interrupted"));
  expect(server.received("notifications/cancelled")).toHaveLength(1);
  expect((await call("run", { task: "hi", conversation })).structuredContent.answer).toBe("Heard: hi");
});

test("each conversation has its own servers, and only the latest eight keep them", async () => {
  const { where, server, api } = await agent();
  const { call } = await overStdio(where, ["--concurrency", "8"]);
  const count = async (conversation?) =>
    (await call("run", { task: "s__count", conversation })).structuredContent;
  const oldest = await count();
  const [, itsServer] = server.pids();
  const others = await Promise.all(Array.from({ length: 8 }, () => count()));
  expect(others.map(({ answer }) => answer)).toEqual(Array(8).fill("1"));
  await until(() => expect(isAlive(itsServer)).toBe(false));
  expect((await count(others[3].conversation)).answer).toBe("2");
  expect((await count(oldest.conversation)).answer).toBe("1");
  expect(textOf(api.requests.at(-2).messages.at(-1))).toMatch(/Restarted since you last used it: "s"/);
});

test("a caller continues only what a server of the same config and flags began", async () => {
  const { where, api } = await agent({ mcpServers: {}, permissions: {} });
  writeFileSync(join(where.dir, "other.json"), "{}");
  const begin = async (args) => {
    const { call } = await overStdio(where, args);
    return (await call("run", { task: "one" })).structuredContent.conversation;
  };
  const [ours, looser, other, byHand, { call }] = await Promise.all([
    begin([]),
    begin(["--max-cost", "50"]),
    begin(["-c", "other.json"]),
    where.cli("run", "private", "--json"),
    overStdio(where),
  ]);
  const sent = api.requests.length;
  for (const conversation of ["last", ours.slice(0, -1), looser, other, byHand.json.runId, `../runs/${ours}`])
    expect(errorOf(await call("run", { task: "two", conversation }))).toMatch(/no such conversation/);
  for (const extra of [{ allow: ["*"] }, { maxCostUsd: 100 }, { task: " " }])
    expect(errorOf(await call("run", { task: "two", ...extra }))).toMatch(/Invalid arguments/);
  expect(api.requests).toHaveLength(sent);
  await call("run", { task: "two", conversation: ours });
  expect(api.requests.at(-1).messages.map(textOf)).toEqual(["one", "Heard: one", "two"]);
});

test("only the operator can approve a call, and a limit raised for that does not last", async () => {
  const { where, server } = await agent({ permissions: { ask: ["s.count"] } });
  const { call } = await overStdio(where, ["--allow", "s.*"]);
  const paused = errorOf(await call("run", { task: "s__count" }));
  const conversation = /Conversation: (\S+)/.exec(paused)[1];
  await call("run", { task: "Yes, I approve.", conversation });
  const again = errorOf(await call("run", { task: "s__count", conversation }));
  expect(server.calls()).toEqual([]);

  const command = /^ {2}toolhelm (resume .*)$/m.exec(again)[1].split(" ");
  expect(await where.cli(...command, "--max-cost", "99")).toMatchObject({ code: 0, stdout: "1\n" });
  await call("run", { task: "thanks", conversation });
  expect(where.facts().findLast(({ type }) => type === "open").limits.maxCostUsd).toBe(5);
});

test("other endings are errors that give the reason", async () => {
  const { where } = await agent();
  const keyless = { env: { ...where.env, ANTHROPIC_API_KEY: "" } };
  const endings = await Promise.all(
    [[["--max-turns", "1"]], [["--max-total-cost", "0.000001"]], [[], keyless]].map(async ([args, options]) =>
      errorOf(await (await overStdio(where, args, options)).call("run", { task: "s__count" })),
    ),
  );
  expect(endings[0]).toMatch(/did not finish \(limit\).*turn/);
  expect(endings[1]).toMatch(/did not finish \(limit\).*total cost limit/);
  expect(endings[2]).toMatch(/\(unauthorized\).*"env": \{ "ANTHROPIC_API_KEY"/s);
});

test("a server that was down for one task is tried again for the next", async () => {
  const { where, server } = await agent({
    mcpServers: { s: { command: process.execPath, args: ["s.mjs"] } },
  });
  const { call } = await overStdio(where);
  expect(errorOf(await call("run", { task: "s__count" }))).toMatch(/\(unavailable\)/);
  writeFileSync(join(where.dir, "s.mjs"), `import ${JSON.stringify(server.file)};`);
  expect((await call("run", { task: "s__count" })).structuredContent.answer).toBe("1");
});

test("stdout holds only JSON-RPC, and closing stdin ends the run, the servers and the process", async () => {
  const { where, server } = await agent();
  const child = spawn(process.execPath, [BIN, "serve", "--json"], { cwd: where.dir, env: where.env });
  const stdout = child.stdout.toArray();
  for (const [id, task] of ["s__count", "s__hang"].entries()) {
    const params = { name: "run", arguments: { task } };
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params })}\n`);
  }
  await until(() => expect(server.calls()).toHaveLength(2));
  child.stdin.end();
  expect(await once(child, "close")).toEqual([0, null]);
  const lines = (await stdout).join("").trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([{ jsonrpc: "2.0", id: 0 }]);
  expect(server.pids().filter(isAlive)).toEqual([]);
  const mistake = await where.cli("serve", "--json", "-c", "missing.json");
  expect(mistake).toMatchObject({ code: 2, stdout: "" });
});

/** Hands every task on, and answers with what came back. */
const delegating = (body) =>
  resultsOf(body).length > 0 ? textOf(resultsOf(body)[0]) : use("me__run", { task: "Pass it on." });

test("an agent that names itself over stdio stops at the depth limit", async () => {
  const api = await standIn(delegating);
  const env = { ANTHROPIC_API_KEY: "${ANTHROPIC_API_KEY}", ANTHROPIC_BASE_URL: api.url };
  const me = { command: process.execPath, args: [BIN, "serve", "--max-depth", "2"], env };
  const where = project({ mcpServers: { me }, permissions: { allow: ["me.run"] } }, { api });
  const { code, stdout } = await where.cli("run", "Go.");
  expect([code, stdout]).toEqual([0, expect.stringMatching(/already calling agents 2 deep/)]);
  expect(api.requests.filter((body) => body.messages.length === 1)).toHaveLength(3);
});

test("depth is counted over HTTP, and across a caller that passes no _meta", async () => {
  const api = await standIn(delegating);
  const calling = (url) =>
    project(
      {
        mcpServers: { me: { url, headers: { Authorization: `Bearer ${TOKEN}` } } },
        permissions: { allow: ["me.run"] },
      },
      { api },
    );
  const inner = await listening(project({}, { api }), ["--max-depth", "1"]);
  const outer = await listening(calling(inner.url));
  expect((await calling(outer.url).cli("run", "Go.")).stdout).toMatch(/already calling agents 1 deep/);

  const deep = await overStdio(project({}, { api, env: { TOOLHELM_DEPTH: "3" } }));
  const params = { name: "run", arguments: { task: "Go." }, _meta: { "toolhelm/depth": -5 } };
  expect(errorOf(await deep.client.callTool(params))).toMatch(/already calling agents 3 deep/);
});
