// Machines that have only Temporal, PostgreSQL and a config's path in common: each has a home of its own.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { PATIENT } from "../batch/support.ts";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";

export async function fleet({ postgres, temporal, home }, script, config = {}, apiOptions = {}) {
  const api = await standIn(script, apiOptions);
  const database = await postgres.database();
  const site = project(config, { api, env: { TOOLHELM_DATABASE_URL: database } });
  const queue = randomUUID();
  /** Runs a command on a new machine. */
  const start = (args, env = {}) => {
    const HOME = folder();
    // Only the workflow's bundle is shared, which saves a run of webpack.
    mkdirSync(join(home, "cache"), { recursive: true });
    symlinkSync(join(home, "cache"), join(HOME, "cache"));
    const started = site.start(args, { env: { HOME, TOOLHELM_HOME: HOME, ...env } });
    onTestFinished(() => started.child.kill("SIGKILL") && started.done);
    return started;
  };
  const onQueue = (args, env = {}) =>
    start([...args, "--queue", queue], { TOOLHELM_TEMPORAL: temporal.address, ...env });
  return {
    api,
    database,
    site,
    start,
    onQueue,
    run: (task, env = {}) => onQueue(["run", task, "--json"], env).done,
    async worker(args = [], env = {}) {
      const worker = onQueue(["worker", ...args], env);
      await vi.waitFor(() => expect(worker.seen.stderr).toContain("Taking up to"), PATIENT);
      return { ...worker, stop: () => worker.child.kill() && worker.done };
    },
  };
}

/** Stands between a client and the server at `port`. `make` is given the handler of connections. */
export async function relay(port, make = createServer) {
  const sockets = new Set();
  let up = true;
  const server = make((near) => {
    if (!up) return near.destroy();
    const far = connect(Number(port), "127.0.0.1");
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const setUp = (now) => {
    up = now;
    if (!up) for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    setUp(false);
    server.close();
  });
  return { address: `127.0.0.1:${server.address().port}`, setUp };
}
