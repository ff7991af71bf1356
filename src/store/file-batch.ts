// A batch's record in its folder: record.log, to which each change is added as a line, and ledger.json.
import { closeSync, existsSync, fdatasyncSync, ftruncateSync, openSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ToolhelmError } from "../core/errors.ts";
import type { Flags } from "../core/facts.ts";
import { type Release, tryLock } from "../platform/lock.ts";
import {
  type Attempt,
  type BatchRecord,
  batchInUse,
  cannotRecord,
  isStopped,
  type Membership,
  recordLock,
  type Spending,
} from "./batches.ts";
import { FileLedger } from "./file-ledger.ts";
import { lines } from "./lines.ts";

type Entry = Attempt | { flags: Flags };

export { createLedger } from "./file-ledger.ts";

export class FileBatch implements BatchRecord {
  readonly id: string;
  readonly #log: string;
  readonly #ledgerPath: string;
  readonly #release: Release;
  /** The attempts that may yet be asked about. One that is done goes on only by hand, in another process. */
  readonly #attempts = new Map<string, Attempt>();
  #flags: Flags | undefined;
  #ledger: FileLedger | undefined;
  #fd: number | undefined;
  #bytes = 0;

  /** `wanted` names a run whose attempt is kept even if it is done. */
  static async open(folder: string, onClose: () => void, wanted?: string): Promise<FileBatch | undefined> {
    if (!existsSync(folder)) return undefined;
    const release = await tryLock(recordLock(folder));
    if (!release) throw batchInUse(basename(folder));
    const batch = new FileBatch(folder, () => {
      onClose();
      release();
    });
    try {
      for (const { entry, end } of batch.#entries()) {
        batch.#take(entry, wanted);
        batch.#bytes = end;
      }
    } catch (error) {
      await batch.close();
      throw error;
    }
    return batch;
  }

  private constructor(folder: string, release: Release) {
    [this.id, this.#release] = [basename(folder), release];
    [this.#log, this.#ledgerPath] = [join(folder, "record.log"), join(folder, "ledger.json")];
  }

  async *attempts(): AsyncIterable<Attempt> {
    for (const { entry } of this.#entries()) if ("run" in entry) yield entry;
  }

  async put(attempts: Attempt[]): Promise<void> {
    this.#append(attempts);
  }

  async configure(flags: Flags, totalUsd?: number): Promise<void> {
    this.#ledger?.close();
    this.#ledger = new FileLedger(this.#ledgerPath, totalUsd);
    this.#append([{ flags }], true);
  }

  async spending(): Promise<Spending> {
    return this.#budget.spending;
  }

  get submissions() {
    return this.#budget.submissions;
  }

  member(run: string, leave: () => Promise<void>): Membership {
    // One that is resumed by hand may end otherwise.
    const attempt = this.#attempts.get(run);
    if (attempt?.state === "done") this.#append([{ ...attempt, state: "started" }]);
    const terms = async () => {
      const { state, dryRun } = this.#attempts.get(run) ?? {};
      return { flags: this.#flags, stopped: isStopped(state), dryRun };
    };
    const willWrite = async () => {
      const now = this.#attempts.get(run) ?? { run, state: "started" };
      if (!now.wrote) this.#append([{ wrote: true, ...now }]);
    };
    return { budget: this.#budget, terms, willWrite, leave };
  }

  async close(): Promise<void> {
    try {
      this.#ledger?.close();
      if (this.#fd !== undefined) closeSync(this.#fd);
    } finally {
      this.#release();
    }
  }

  get #budget(): FileLedger {
    this.#ledger ??= new FileLedger(this.#ledgerPath);
    return this.#ledger;
  }

  #take(entry: Entry, wanted?: string): void {
    if ("flags" in entry) this.#flags = entry.flags;
    else if (entry.state === "done" && entry.run !== wanted) this.#attempts.delete(entry.run);
    else this.#attempts.set(entry.run, entry);
  }

  #append(entries: Entry[], durable = false): void {
    const text = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
    try {
      if (this.#fd === undefined) {
        this.#fd = openSync(this.#log, "a", 0o600);
        // A kill, or a failed write, may have left half a line.
        ftruncateSync(this.#fd, this.#bytes);
      }
      writeFileSync(this.#fd, text);
      if (durable) fdatasyncSync(this.#fd);
    } catch (error) {
      if (this.#fd !== undefined) closeSync(this.#fd);
      this.#fd = undefined;
      throw cannotRecord(this.#log, error);
    }
    this.#bytes += Buffer.byteLength(text);
    for (const entry of entries) this.#take(entry);
  }

  *#entries(): Generator<{ entry: Entry; end: number }> {
    let line = 0;
    for (const { text, end } of lines(this.#log)) {
      line++;
      let entry: Entry;
      try {
        entry = JSON.parse(text);
      } catch {
        const fix = "Nothing was changed. Restore it from a backup.";
        throw new ToolhelmError("storage", `The record ${this.#log} is damaged at line ${line}. ${fix}`);
      }
      yield { entry, end };
    }
  }
}
