// The stores that the library offers.
import { resolve } from "node:path";
import { localStore } from "./local-store.ts";
import { MemoryStore } from "./memory-store.ts";
import type { PostgresStore } from "./postgres-store.ts";
import type { Store } from "./store.ts";

/** Files under `dir`. The default is the command's own state folder. */
export function fileStore(dir?: string): Store {
  return localStore(dir === undefined ? undefined : resolve(dir));
}

/** Nothing outlasts the process. */
export function memoryStore(): Store {
  return new MemoryStore();
}

/** Connects on first use, and makes its tables. It needs the package `pg`. */
export function postgresStore(url: string): Store {
  let connecting: Promise<PostgresStore> | undefined;
  const store = () => {
    connecting ??= import("./postgres-store.ts")
      .then(({ PostgresStore }) => PostgresStore.connect(url))
      .catch((error) => {
        // A database that was down gets another try with the next request.
        connecting = undefined;
        throw error;
      });
    return connecting;
  };
  return {
    open: async (id) => (await store()).open(id),
    async *read(id) {
      yield* (await store()).read(id);
    },
    ends: async (id) => (await store()).ends(id),
    getResult: async (id, key) => (await store()).getResult(id, key),
    ids: async () => (await store()).ids(),
    isOpen: async (id) => (await store()).isOpen(id),
    remove: async (id) => (await store()).remove(id),
    joinBatch: async (id) => (await store()).joinBatch(id),
    records: {
      get: async (key) => (await store()).records.get(key),
      set: async (key, value) => (await store()).records.set(key, value),
      delete: async (key) => (await store()).records.delete(key),
      withLock: async (key, work) => (await store()).records.withLock(key, work),
    },
    async close() {
      const connected = connecting?.catch(() => undefined);
      connecting = undefined;
      await (await connected)?.close();
    },
  };
}
