// The results file: one line for each task, one writer at a time, and never anyone else's file.

import { closeSync, existsSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import { stringifyExact } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import { Draft, readTextIfThere, writePrivate } from "../../platform/files.ts";
import { type Release, tryLock } from "../../platform/lock.ts";
import { digest } from "../../platform/paths.ts";
import { batchOf, newBatchId } from "../../store/batches.ts";
import { batchesDir } from "../../store/local-store.ts";
import { linesOf } from "./lines.ts";

export interface ResultRow extends RunResult {
  id: string | number;
}

const ROW_START = '{"id":';

export class Output {
  /** As the user gave it. */
  readonly name: string;
  /** A private file in which the batch may keep its checked tasks. */
  readonly spool: string;
  readonly #path: string;
  /** Names the batch for as long as no row does. */
  readonly #marker: string;
  readonly #release: Release;
  #fd: number | undefined;
  #marked = false;
  #broken: unknown;

  static async open(name: string): Promise<Output> {
    if (/\.(csv|tsv|xlsx?)$/i.test(name))
      throw new ToolhelmError("usage", "Results are JSON lines. Give --out a name such as results.jsonl.");
    if (existsSync(name) && !statSync(name).isFile())
      throw new ToolhelmError("usage", `--out must be a file that a rerun can read, and ${name} is not.`);
    const path = writing(name, () => {
      mkdirSync(dirname(name), { recursive: true });
      return existsSync(name) ? realpathSync(name) : join(realpathSync(dirname(name)), basename(name));
    });
    const release = await tryLock(join(dirname(path), `.${basename(path)}.lock`));
    if (release) return new Output(name, path, release);
    throw new ToolhelmError(
      "usage",
      `Another batch is writing ${name}. Let it finish, or give another --out.`,
    );
  }

  private constructor(name: string, path: string, release: Release) {
    [this.name, this.#path, this.#release] = [name, path, release];
    this.#marker = join(batchesDir(), `${digest(path)}.batch`);
    this.spool = join(batchesDir(), `${digest(path)}.tasks`);
  }

  /** The batch that this file belongs to. With no file, it is a new one. */
  async batch(): Promise<string> {
    for await (const row of this.rows()) return batchOf(row.runId) as string;
    return (existsSync(this.#path) && readTextIfThere(this.#marker)) || newBatchId();
  }

  /** Leaves out a last line that a kill has torn. */
  async *rows(): AsyncGenerator<ResultRow> {
    if (!existsSync(this.#path)) return;
    let line = 0;
    let unreadable: ToolhelmError | undefined;
    for await (const text of linesOf(this.#path, { strict: false })) {
      if (unreadable) throw unreadable;
      line++;
      if (!text.trim()) continue;
      const row = parsed(text);
      if (row?.id !== undefined && batchOf(String(row.runId))) {
        yield row;
        continue;
      }
      unreadable = new ToolhelmError(
        "usage",
        `${this.name}, line ${line}: this is not a result of \`toolhelm batch\`, so the file was left alone. Give another --out, or remove that line.`,
      );
      if (row !== undefined || !ROW_START.startsWith(text.slice(0, ROW_START.length))) throw unreadable;
    }
  }

  /** Replaces the file, in one step, by the rows that `keep` passes, and gets it ready for more. */
  async begin(batch: string, keep: (row: ResultRow) => boolean): Promise<void> {
    writing(this.#marker, () => writePrivate(this.#marker, batch));
    this.#marked = true;
    const mode = statSync(this.#path, { throwIfNoEntry: false })?.mode;
    const draft = writing(this.name, () => new Draft(this.#path, mode, `.${basename(this.#path)}.tmp`));
    this.#fd = draft.fd;
    let kept = false;
    try {
      for await (const row of this.rows()) {
        if (!keep(row)) continue;
        this.#write(row);
        kept = true;
      }
      writing(this.name, () => draft.commit());
    } finally {
      draft.discard();
    }
    if (kept) this.#unmark();
  }

  append(row: ResultRow): void {
    this.#write(row);
    this.#unmark();
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    if (existsSync(this.spool)) rmSync(this.spool);
    this.#release();
  }

  #write(row: ResultRow): void {
    // After a failed write the file may end in half a line, so nothing more may follow it.
    if (this.#broken) throw this.#broken;
    try {
      writing(this.name, () => writeFileSync(this.#fd as number, `${stringifyExact(row)}\n`));
    } catch (error) {
      this.#broken = error;
      throw error;
    }
  }

  /** From here on, emptying the file starts a new batch, as deleting it does. */
  #unmark(): void {
    if (this.#marked) rmSync(this.#marker, { force: true });
    this.#marked = false;
  }
}

function parsed(text: string): ResultRow | undefined {
  try {
    return parseExact(text) as ResultRow;
  } catch {
    return undefined;
  }
}

export function writing<T>(name: string, write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw new ToolhelmError(
      "storage",
      `Cannot write ${name} (${messageOf(error)}). Put that right, then run the same command again.`,
    );
  }
}
