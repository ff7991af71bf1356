// Workers and a submitter on a queue and a database of their own, against servers that a test file shares.
import { randomUUID } from "node:crypto";
import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";
import { PATIENT } from "../batch/support.ts";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { startPostgres, startTemporal } from "./servers.ts";

export function useServices() {
  const services = {};
  for (const name of Object.keys(process.env))
    if (/^(TEMPORAL_(?!BIN$)|PG)/.test(name)) delete process.env[name];
  beforeAll(async () => {
    services.postgres = await startPostgres();
    services.temporal = await startTemporal();
    services.client = new Client({
      connection: await Connection.connect({ address: services.temporal.address }),
    });
    // Workers share it, so the workflow is bundled once.
    services.home = folder();
  });
  afterAll(async () => {
    await services.client?.connection.close();
    await Promise.all([services.postgres?.stop(), services.temporal?.stop()]);
  });
  return services;
}

export async function cluster({ postgres, temporal, home }, script, config, { files = {}, env = {} } = {}) {
  const api = await standIn(script);
  const database = await postgres.database();
  const common = { TOOLHELM_DATABASE_URL: database, TOOLHELM_TEMPORAL: temporal.address };
  const queue = ["--queue", randomUUID()];
  const site = project(config, { api, env: { ...common, ...env, TOOLHELM_HOME: home } });
  // The submitter has neither the config nor a key.
  const desk = project(undefined, { files, env: common });
  const start = (where, args) => {
    const started = where.start([...args, ...queue]);
    onTestFinished(() => started.child.kill("SIGKILL") && started.done);
    return started;
  };
  return {
    api,
    database,
    desk,
    submit: (...args) => start(desk, [...args, "--json"]),
    async worker(...args) {
      const worker = start(site, ["worker", ...args]);
      await vi.waitFor(() => expect(worker.seen.stderr).toContain("Taking up to"), PATIENT);
      return worker;
    },
  };
}
