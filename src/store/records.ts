// The small named texts that a store keeps beside its runs: approvals and logins.

import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { readTextIfThere, writePrivate } from "../platform/files.ts";
import { withLock } from "../platform/lock.ts";
import { sha256 } from "../platform/sha256.ts";

/** A key is a short relative path of letters, digits and `_-./`. A value may hold secrets. */
export interface Records {
  get(key: string): Promise<string | undefined>;
  set(key: string, value: string): Promise<void>;
  delete(key: string): Promise<void>;
  /** Runs `work` while no other caller, in any process, does so for this key. */
  withLock<T>(key: string, work: () => Promise<T>): Promise<T>;
}

export function fileRecords(dir: string): Records {
  const pathOf = (key: string) => join(dir, key);
  return {
    // Most keys have no file, and a failed read costs several times as much as a look.
    get: async (key) => statSync(pathOf(key), { throwIfNoEntry: false }) && readTextIfThere(pathOf(key)),
    set: async (key, value) => writePrivate(pathOf(key), value),
    delete: async (key) => rmSync(pathOf(key), { force: true }),
    withLock: (key, work) => withLock(`${pathOf(key)}.lock`, work),
  };
}

export function memoryRecords(): Records {
  const [values, locks] = [new Map<string, string>(), new Map<string, LimitFunction>()];
  return {
    get: async (key) => values.get(key),
    set: async (key, value) => void values.set(key, value),
    delete: async (key) => void values.delete(key),
    withLock(key, work) {
      const inTurn = locks.get(key) ?? pLimit(1);
      locks.set(key, inTurn);
      return inTurn(work);
    },
  };
}

/** A name for a user that is safe in a path, and that no other user can arrange to share. */
export function userKey(user: string): string {
  return sha256(JSON.stringify(user));
}

/** The part of `records` that belongs to `user`, or all of it for nobody. */
export function recordsOf(records: Records, user: string | undefined): Records {
  if (user === undefined) return records;
  const own = (key: string) => `users/${userKey(user)}/${key}`;
  return {
    get: (key) => records.get(own(key)),
    set: (key, value) => records.set(own(key), value),
    delete: (key) => records.delete(own(key)),
    withLock: (key, work) => records.withLock(own(key), work),
  };
}

/** A record that only `local` has stays there, since copying it would hand one person's login to all. */
export function withLocal(shared: Records, local: Records): Records {
  const homeOf = async (key: string) =>
    (await local.get(key)) !== undefined && (await shared.get(key)) === undefined ? local : shared;
  return {
    get: async (key) => (await shared.get(key)) ?? local.get(key),
    set: async (key, value) => (await homeOf(key)).set(key, value),
    delete: async (key) => void (await Promise.all([shared.delete(key), local.delete(key)])),
    withLock: async (key, work) => (await homeOf(key)).withLock(key, work),
  };
}
