// Workers of the first release are replaced by today's, under running work, in the order that the docs give.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { BATCH, numbered, PATIENT, rowsIn, taskOf } from "../batch/support.ts";
import { resultsOf, standIn, textOf, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted } from "../support/servers/index.ts";
import { useServices } from "./cluster.ts";
import { buildRelease } from "./release.ts";

const services = useServices();
const built = folder();
const OLD = join(built, "dist/bin.cjs");
beforeAll(() => buildRelease(built), 120_000);

test("a batch and a run go on through an upgrade, and no write is lost or repeated", async () => {
  const server = scripted({ tools: { write: ({ key }) => `wrote ${key}` } });
  let [waiting, draining] = [0, false];
  const script = async (body, { turn }) => {
    if (turn === 1 && ++waiting) await vi.waitUntil(() => draining, { timeout: 200_000 });
    // A write that was chosen before its run moved is held back, and asked for again.
    const next = body.messages
      .flatMap((message) => resultsOf({ messages: [message] }))
      .filter((result) => textOf(result).startsWith("wrote")).length;
    return next < 3 ? use("s__write", { key: `${taskOf(body)}-${next}` }) : "Done.";
  };
  const config = { mcpServers: { s: { ...server.entry, shared: true } }, permissions: { allow: ["s.*"] } };
  const site = project(config, {
    api: await standIn(script),
    files: { "in.jsonl": numbered(12) },
    env: {
      TOOLHELM_DATABASE_URL: await services.postgres.database(),
      TOOLHELM_TEMPORAL: services.temporal.address,
    },
  });
  const queue = randomUUID();
  const start = (bin, ...args) => {
    const child = spawn(process.execPath, [bin, ...args, "--queue", queue], { cwd: site.dir, env: site.env });
    let said = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (text) => {
        said += text;
      });
    child.stdin.end();
    const done = once(child, "close").then(([code]) => ({ code, said }));
    onTestFinished(() => child.kill("SIGKILL") && done);
    return {
      child,
      done,
      says: (words) => vi.waitFor(() => expect(said).toContain(words), { timeout: 120_000 }),
    };
  };
  const batch = [...BATCH, "--concurrency", "6", "--max-total-cost", "20"];

  const old = start(OLD, "worker");
  await old.says("Taking up to");
  const submitters = [start(OLD, ...batch), start(OLD, "run", "single")];
  await vi.waitFor(() => expect(waiting).toBe(7), PATIENT);

  await start(BIN, "worker").says("Taking up to");
  old.child.kill("SIGTERM");
  await old.says("Handing runs on");
  draining = true;
  expect(await old.done).toMatchObject({ code: 0 });
  // A run that began in format 1 stays readable to its submitter. A batch's new rows do not.
  expect(await Promise.all(submitters.map(({ done }) => done))).toMatchObject([
    { code: 1, said: expect.stringContaining("Upgrade toolhelm") },
    { code: 0, said: expect.stringContaining("Done.") },
  ]);
  const again = await start(BIN, ...batch).done;
  expect(again.code, again.said).toBe(0);

  expect(rowsIn(site).map(({ answer }) => answer)).toEqual(Array(12).fill("Done."));
  await vi.waitFor(() => expect(server.calls()).toHaveLength(13 * 3), PATIENT);
  expect(new Set(server.calls().map((call) => call.arguments.key)).size).toBe(13 * 3);
}, 300_000);
