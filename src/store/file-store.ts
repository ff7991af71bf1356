// Runs as files: ID.jsonl holds the facts, one a line, and ID.results/ the stored results.

import {
  closeSync,
  existsSync,
  fdatasync,
  ftruncateSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import type { Fact, FactOf } from "../core/facts.ts";
import { errorCode, makePrivateDir, writePrivate } from "../platform/files.ts";
import { isLocked, type Release, tryLock } from "../platform/lock.ts";
import { digest, stateDir } from "../platform/paths.ts";
import { lastLine, lines } from "./lines.ts";
import { fileRecords, type Records } from "./records.ts";
import { checkRunId, factJson, inUse, type Journal, parseFact, type Store } from "./store.ts";

const flush = promisify(fdatasync);

export class FileStore implements Store {
  readonly records: Records;
  readonly #dir: string;

  constructor(dir = join(stateDir(), "runs"), records = fileRecords(stateDir())) {
    [this.#dir, this.records] = [dir, records];
  }

  /** `held` is the release of a lock that the caller has in place of the run's own. */
  async open(id: string, held?: Release): Promise<Journal> {
    const path = this.#path(id, "jsonl");
    const release = held ?? (await this.#lock(id));
    let fd: number | undefined;
    let wholeBytes = 0;
    // After a failed write the file may end in half a line, so nothing more may follow it.
    let broken: ToolhelmError | undefined;
    const writing = async (write: () => unknown) => {
      if (broken) throw broken;
      try {
        await write();
      } catch (error) {
        broken = cannotWrite(path, error, ` What was recorded is safe: resume ${id} to go on.`);
        throw broken;
      }
    };
    return {
      async *facts() {
        let n = 0;
        for (const { text, end } of lines(path)) {
          yield parseFact(text, path, n++);
          wholeBytes = end;
        }
      },
      append: (facts, durable) =>
        writing(() => {
          if (fd === undefined) {
            fd = openSync(path, "a", 0o600);
            ftruncateSync(fd, wholeBytes);
          }
          writeFileSync(fd, facts.map((fact) => `${factJson(fact)}\n`).join(""));
          return durable && flush(fd);
        }),
      putResult: (key, text) => writing(() => writePrivate(this.#resultPath(id, key), text)),
      async close() {
        if (fd !== undefined) closeSync(fd);
        release();
      },
    };
  }

  async *read(id: string): AsyncIterable<Fact> {
    const path = this.#path(id, "jsonl");
    let n = 0;
    for (const { text } of lines(path)) yield parseFact(text, path, n++);
  }

  async ends(id: string) {
    const path = this.#path(id, "jsonl");
    const [first] = lines(path);
    const last = lastLine(path);
    if (!first || last === undefined) return undefined;
    return { header: parseFact(first.text, path, 0) as FactOf<"run">, last: parseFact(last, path) };
  }

  async getResult(id: string, key: string): Promise<string | undefined> {
    const path = this.#resultPath(id, key);
    return existsSync(path) ? readFileSync(path, "utf8") : undefined;
  }

  async ids(): Promise<string[]> {
    const names = existsSync(this.#dir) ? readdirSync(this.#dir) : [];
    return names
      .flatMap((name) => /^([\w-]+)\.jsonl$/.exec(name)?.[1] ?? [])
      .sort()
      .reverse();
  }

  async isOpen(id: string): Promise<boolean> {
    return isLocked(this.#path(id, "lock"));
  }

  async remove(id: string): Promise<void> {
    const release = await this.#lock(id);
    try {
      for (const kind of ["results", "jsonl"]) rmSync(this.#path(id, kind), { recursive: true, force: true });
    } finally {
      release();
    }
  }

  async #lock(id: string): Promise<Release> {
    const path = this.#path(id, "lock");
    let release: Release | undefined;
    try {
      makePrivateDir(this.#dir);
      release = await tryLock(path);
    } catch (error) {
      throw cannotWrite(this.#dir, error);
    }
    if (!release) throw inUse(id);
    return release;
  }

  #path(id: string, kind: string): string {
    return join(this.#dir, `${checkRunId(id)}.${kind}`);
  }

  /** A key comes from the model, so it is never used as a file name. */
  #resultPath(id: string, key: string): string {
    return join(this.#path(id, "results"), `${digest(key)}.txt`);
  }
}

function cannotWrite(path: string, error: unknown, then = ""): ToolhelmError {
  const full = ["ENOSPC", "EDQUOT", "EFBIG"].includes(errorCode(error) ?? "");
  const fix = full
    ? "The disk is full: free some space."
    : "Set TOOLHELM_HOME to a folder that you can write.";
  return new ToolhelmError(
    "storage",
    `Cannot write the journal ${path} (${messageOf(error)}). ${fix}${then}`,
    {
      cause: error,
    },
  );
}
