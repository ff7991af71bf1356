import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FileStore } from "../../src/store/file-store.ts";
import { localStore } from "../../src/store/local-store.ts";
import { MemoryStore } from "../../src/store/memory-store.ts";
import { folder } from "../support/folder.ts";
import { all, header, note, storeContract, write } from "./store-contract.ts";

describe("in memory", () => storeContract(() => new MemoryStore()));

describe("in files", () => {
  storeContract(() => {
    process.env.TOOLHELM_HOME = folder();
    return localStore();
  });

  async function written() {
    const dir = folder();
    const store = new FileStore(dir);
    await write(store, "a", [header("a"), note(1)]);
    return { store, path: join(dir, "a.jsonl") };
  }

  test("leaves out a torn last line, and writes over it", async () => {
    const { store, path } = await written();
    appendFileSync(path, '{"type":"no');
    expect((await store.ends("a")).last).toEqual(note(1));
    await write(store, "a", [note(2)]);
    expect(await all(store.read("a"))).toEqual([header("a"), note(1), note(2)]);
    expect(statSync(path).mode & 0o077).toBe(0);
  });

  test("names a damaged line", async () => {
    const { store, path } = await written();
    writeFileSync(path, readFileSync(path, "utf8").replace('"n":1', '"n":5'));
    await expect(all(store.read("a"))).rejects.toThrow("damaged at line 2");
  });

  test("takes no path for an id", async () => {
    await expect(new FileStore(folder()).open("../a")).rejects.toThrow("not a run id");
  });
});
