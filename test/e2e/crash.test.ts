import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { text as readAll } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { Host } from "../../src/runtime/agent.ts";
import { FileStore } from "../../src/store/file-store.ts";
import { resultsIn } from "../support/agent.ts";
import { standIn, text, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { killAndResume } from "../support/kills.ts";
import { scriptedHttp } from "../support/servers/index.ts";

test("kills at random moments lose no result and repeat no write", async () => {
  const { kills, unknown } = await killAndResume(6, 4);
  expect(kills).toBe(6);
  expect(unknown).toBeGreaterThan(0);
});

test("a journal cut after any fact, or inside one, resumes without sending a recorded call again", async () => {
  const server = await scriptedHttp({ tools: { write: ({ n }) => `wrote ${n}` } });
  const api = await standIn((_, { turn }) =>
    turn < 2 ? [1, 2].map((n) => use("s__write", { n: `${turn}.${n}` })) : "done",
  );
  Object.assign(process.env, api.env);
  const dir = folder();
  const store = new FileStore(dir);
  const host = new Host(
    loadConfig({ mcpServers: { s: { ...server.entry, stateless: true } } }, { dir: folder() }),
    { store },
  );
  const { runId } = await host.drive("whole", { message: "go", allow: ["s.write"], maxTurns: 3 });
  const path = `${dir}/${runId}.jsonl`;
  const lines = readFileSync(path, "utf8").split(/(?<=\n)/);
  for (let kept = 3; kept < lines.length; kept++) {
    writeFileSync(path, lines.slice(0, kept).join("") + lines[kept].slice(0, kept % 2 ? -1 : 20));
    const started = lines
      .slice(0, kept)
      .map((line) => JSON.parse(line))
      .flatMap((fact) => (fact.type === "intent" ? fact.args.n : []));
    const before = server.calls().length;
    expect(await host.drive(runId, {})).toMatchObject({
      answer: expect.stringMatching(/./),
      turns: 3,
      calls: 4,
    });
    expect([
      ...started,
      ...server
        .calls()
        .slice(before)
        .map((call) => call.arguments.n),
    ]).toEqual(["0.1", "0.2", "1.1", "1.2"]);
  }
  await host.close();
});

test("damage before the last line is named, and the journal is left as it is", async () => {
  const { cli, journalPath } = project({}, { api: await standIn(["hi"]) });
  await cli("run", "go");
  const lines = readFileSync(journalPath(), "utf8").split("\n");
  for (const damaged of [lines.with(2, lines[2].slice(9)), lines.toSpliced(2, 1)].map((all) =>
    all.join("\n"),
  )) {
    writeFileSync(journalPath(), damaged);
    expect(await cli("resume", "last", "more")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("damaged at line 3"),
    });
    expect(readFileSync(journalPath(), "utf8")).toBe(damaged);
  }
});

test("a full disk stops the run before another call, and it resumes once there is room", async () => {
  const server = await scriptedHttp({ tools: { write: () => "x".repeat(8000) } });
  const api = await standIn((_, { turn }) =>
    turn ? "done" : Array.from({ length: 9 }, (_, n) => use("s__write", { n })),
  );
  const { dir, env, cli } = project(
    { mcpServers: { s: { ...server.entry, stateless: true } }, permissions: { allow: ["s.*"] } },
    { api },
  );
  // A limit on file size fails a write midway, as a full disk does.
  const script = 'trap "" XFSZ; ulimit -f 40; exec "$@" </dev/null';
  const child = spawn("sh", ["-c", script, "sh", process.execPath, BIN, "run", "go"], { cwd: dir, env });
  child.stdin.end();
  const [stderr, [code]] = await Promise.all([readAll(child.stderr), once(child, "close")]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/disk is full.*resume \S+ to go on/)]);
  expect(server.calls().length).toBeLessThan(9);
  expect((await cli("resume")).stdout).toBe("done\n");
  expect(server.calls().map((call) => call.arguments.n)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8]);
  expect(resultsIn(api.requests[1]).filter(({ text }) => text.includes("outcome unknown"))).toHaveLength(1);
});

test("a request that was in flight at a kill counts against the dollar limit", async () => {
  const api = await standIn(() => ({ content: [text("thinking aloud")], fault: "stall" }));
  const { start, cli } = project({ limits: { maxCostUsd: 0.07 } }, { api });
  const { child, done } = start(["run", "go"], { input: "word ".repeat(4000) });
  await vi.waitFor(() => expect(api.requests).toHaveLength(1), 20_000);
  child.kill("SIGKILL");
  await done;
  expect((await cli("resume", "--json")).json).toMatchObject({ limit: "cost" });
  expect(api.requests).toHaveLength(1);
});
