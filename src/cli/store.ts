// Where a command finds stored runs.
import { dirname, resolve } from "node:path";
import type { Header } from "../core/facts.ts";
import type { BatchStore } from "../journal/batches.ts";
import { findRun } from "../journal/find.ts";
import { localStore } from "../journal/local-store.ts";
import type { Store } from "../journal/store.ts";
import type { CommonOptions } from "./options.ts";

export async function withStore<T>(
  _options: CommonOptions,
  work: (store: BatchStore) => Promise<T>,
): Promise<T> {
  return work(localStore());
}

/** The run that a command's argument names. "last" prefers a run of this config, or of this folder. */
export function runNamed(store: Store, wanted: string, { config }: CommonOptions) {
  const isOurs = (run: Header) =>
    config ? run.config === resolve(config) : dirname(run.config ?? "") === process.cwd();
  return findRun(store, wanted, isOurs);
}
