import { expect, test, vi } from "vitest";
import { BATCH, numbered, rowsIn, taskOf } from "../batch/support.ts";
import { textOf, use } from "../support/api/vitest.ts";
import { scripted } from "../support/servers/index.ts";
import { cluster, useServices } from "./cluster.ts";
import { sql } from "./servers.ts";

const services = useServices();

test("200 runs on three workers outlive killed workers and a crash of PostgreSQL", async () => {
  const server = scripted({ tools: { write: ({ key }, { sleep }) => sleep(300, `wrote ${key}`) } });
  const script = (body, { turn }) => {
    if (turn < 2) return use("s__write", { key: `${taskOf(body)}-${turn}` });
    const results = body.messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result");
    return results.map((result) => textOf(result).split(/[\n:]/)[0]).join("|");
  };
  const config = { mcpServers: { s: { ...server.entry, shared: true } }, permissions: { allow: ["s.*"] } };
  const { submit, worker, desk, database } = await cluster(services, script, config, {
    files: { "in.jsonl": numbered(200) },
  });
  const hire = () => worker("--concurrency", "16");
  const workers = await Promise.all([hire(), hire(), hire()]);
  const batch = submit(...BATCH, "--concurrency", "48");
  const writes = () => server.calls().map((call) => call.arguments.key);
  const reach = (count) =>
    vi.waitFor(() => expect(writes().length).toBeGreaterThan(count), { timeout: 90_000 });

  await reach(60);
  workers[0].child.kill("SIGKILL");
  await hire();
  await reach(160);
  await services.postgres.crash();
  await services.postgres.start();
  await reach(260);
  workers[1].child.kill("SIGKILL");
  await hire();
  // The scripted model neither checks nor repeats a call that a kill cut off, so such a row is not done.
  const { done, incomplete = 0 } = (await batch.done).json.counts;
  expect([done + incomplete, incomplete <= 2 * 16]).toEqual([200, true]);

  const rows = rowsIn(desk);
  expect(rows.map(({ id }) => id)).toEqual(Array.from({ length: 200 }, (_, i) => `r${i}`));
  const written = new Set(writes());
  for (const [i, { outcome }] of rows.entries()) if (outcome === "done") expect(written).toContain(`t${i}-1`);
  expect(written.size, "no write is repeated").toBe(writes().length);
  // Each call's result reached the model, unless its worker was killed with the call in flight.
  const unknown = rows.flatMap(({ answer }, row) =>
    answer.split("|").filter((result, turn) => {
      if (result === "Started, outcome unknown") return true;
      // It was chosen on a worker that has gone, with its server.
      if (result === "Not started") expect(written.has(`t${row}-${turn}`)).toBe(false);
      else expect([result, written.has(`t${row}-${turn}`)]).toEqual([`wrote t${row}-${turn}`, true]);
      return false;
    }),
  );
  expect(unknown.length).toBeLessThanOrEqual(2 * 16);
  const count = async (type) =>
    (await sql(database, `SELECT FROM toolhelm_facts WHERE fact::json->>'type' = '${type}'`)).length;
  expect([await count("intent"), await count("result"), await count("end")]).toEqual([400, 400, 200]);
  expect(await count("note"), "runs that were moved").toBeGreaterThan(0);
}, 300_000);
