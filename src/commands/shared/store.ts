// Where a command finds stored runs.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ToolhelmError } from "../../core/errors.ts";
import type { Header } from "../../core/facts.ts";
import { type BatchStore, batchOf } from "../../store/batches.ts";
import { findRun, lastRun } from "../../store/find.ts";
import { localStore } from "../../store/local-store.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { type Records, withLocal } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { say } from "../../terminal/print.ts";
import type { CommonOptions } from "./options.ts";

export async function withStore<T>(
  options: CommonOptions,
  work: (store: BatchStore) => Promise<T>,
): Promise<T> {
  return options.database ? withDatabase(options, work) : work(localStore());
}

export async function withDatabase<T>(
  { database }: CommonOptions,
  work: (store: PostgresStore) => Promise<T>,
): Promise<T> {
  if (!database) {
    throw new ToolhelmError(
      "usage",
      "On Temporal, runs are kept in PostgreSQL. Set TOOLHELM_DATABASE_URL to postgres://USER:PASSWORD@HOST/NAME, or give --database.",
    );
  }
  const store = await (await import("../../store/postgres-store.ts")).PostgresStore.connect(database);
  store.database.onNotice = (text) => say(`! ${text}`, "yellow");
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

/** The run that a command's argument names. "last" is one of --config, or else of this folder. */
export async function runNamed(store: Store, wanted: string, options: CommonOptions) {
  if (wanted !== "last") return findRun(store, wanted);
  const last = await lastRun(store, (run) => isOfProject(run, options));
  if (last) return last;
  throw new ToolhelmError(
    "usage",
    (await store.ids()).length > 0
      ? "This project has no recent run. Give an id; `toolhelm runs` lists them."
      : 'There are no runs yet. Start one with `toolhelm run "task"`.',
  );
}

export function isOfProject(
  run: Pick<Header, "dir" | "config" | "user" | "submittedIn">,
  { config }: CommonOptions,
): boolean {
  if (run.user !== undefined) return false;
  const real = (path: string) => (existsSync(path) ? realpathSync(path) : path);
  // Projects may link to one config, so only its folder is followed.
  const placeOf = (file: string) => join(real(dirname(file)), basename(file));
  return config
    ? run.config !== undefined && placeOf(run.config) === placeOf(resolve(config))
    : [run.dir, run.submittedIn, run.config && dirname(run.config)].some(
        (dir) => dir && real(dir) === process.cwd(),
      );
}

/** The same for a run that waits for a worker, and so may have no journal. */
export async function queuedRun(store: BatchStore, wanted: string, options: CommonOptions) {
  const queued = await store.queued(batchOf(wanted));
  if (queued.length === 0) return undefined;
  if (wanted !== "last") {
    const whole = queued.find(({ id }) => id === wanted);
    // A row's first attempt has an id with which its later ones start.
    if (whole || (await store.ends(wanted))) return whole;
    const fits = (id: string) => id.startsWith(wanted) || id.endsWith(wanted);
    const [only, other] = queued.filter(({ id }) => fits(id));
    return other || (await store.ids()).some((id) => id !== only?.id && fits(id)) ? undefined : only;
  }
  const newest = queued.find(({ submittedIn }) => submittedIn === process.cwd());
  const last = newest && (await runNamed(store, wanted, options).catch(() => undefined));
  return last && last.id > newest.id ? undefined : newest;
}

/** With a database, the approvals and logins that this machine already has still count. */
export function recordsFor(store: Store, { database }: CommonOptions): Records {
  return database ? withLocal(store.records, localStore().records) : store.records;
}
