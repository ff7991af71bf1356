// The results file, a view of a batch's record: one line for each task, one writer at a time, and never anyone
// else's file.

import {
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { parseJson } from "../../bridge/foreign-json.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import { stringifyExact } from "../../core/json.ts";
import { Draft, readTextIfThere, writeAtomic } from "../../platform/files.ts";
import { type Release, tryLock } from "../../platform/lock.ts";
import { digest } from "../../platform/paths.ts";
import { batchOf, cannotRecord, isBatchId } from "../../store/batches.ts";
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
  readonly spoolPath: string;
  /** Someone else has changed the file since `rewrite`, so it may lack lines. */
  disturbed = false;
  /** Absolute, with links followed. */
  readonly path: string;
  readonly #release: Release;
  #fd: number | undefined;
  #inode = 0;
  #bytes = 0;
  /** It holds only the line that names the batch. */
  #bare = false;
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
    [this.name, this.path, this.#release] = [name, path, release];
    this.spoolPath = this.#note("tasks");
  }

  /** The batch that this file is a view of, if it names one. */
  async batch(): Promise<string | undefined> {
    for await (const { batch } of this.#entries()) return batch;
    const text = this.text();
    if (text === undefined) return undefined;
    // Its only line may be torn. Format 1 named the batch of an empty file in the state folder.
    return /"runId":"(batch-[\da-f]{12})/.exec(text)?.[1] ?? readTextIfThere(this.#note("batch"));
  }

  /** For a file with no whole line. Undefined if it is missing. */
  text(): string | undefined {
    return readTextIfThere(this.path);
  }

  /** The unfinished batch that last wrote here, whichever store has it. */
  unfinished(): string | undefined {
    const batch = readTextIfThere(this.#marker);
    return batch && isBatchId(batch) ? batch : undefined;
  }

  finish(): void {
    rmSync(this.#marker, { force: true });
  }

  async *rows(): AsyncGenerator<ResultRow> {
    for await (const { row } of this.#entries()) if (row) yield row;
  }

  /** Replaces the file, in one step, by the rows that `keep` passes, and gets it ready for more. */
  async rewrite(batch: string, keep: (row: ResultRow) => boolean): Promise<void> {
    const draft = this.#draft();
    try {
      for await (const row of this.rows()) if (keep(row)) this.#write(row);
      this.#bare = this.#bytes === 0;
      // A result's runId names the batch. Until there is one, this line does.
      if (this.#bare) this.#write({ batch });
      writing(this.name, () => draft.commit());
    } finally {
      draft.discard();
    }
    this.disturbed = false;
    writing(this.name, () => writeAtomic(this.#marker, batch, 0o600));
    rmSync(this.#note("batch"), { force: true });
  }

  append(id: ResultRow["id"], { outcome, answer, ...rest }: RunResult): void {
    const row = { id, outcome, answer, ...rest };
    if (this.#broken) throw this.#broken;
    if (!this.#bare) {
      this.check();
      this.#write(row);
      return;
    }
    const draft = this.#draft();
    try {
      this.#write(row);
      writing(this.name, () => draft.commit());
      this.#bare = false;
    } catch (error) {
      this.#broken = error;
      throw error;
    } finally {
      draft.discard();
    }
  }

  /** An editor, or `sed -i`, puts another file in this one's place. */
  check(): void {
    const now = statSync(this.path, { throwIfNoEntry: false });
    if (now?.size === this.#bytes && now.ino === this.#inode) return;
    this.disturbed = true;
    this.#use(writing(this.name, () => openSync(this.path, "a", 0o600)));
    this.#bytes = now?.size ?? 0;
    // Its last line may have lost its end. A blank one does no harm.
    if (this.#bytes > 0) this.#bytes += writing(this.name, () => writeSync(this.#fd as number, "\n"));
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#release();
  }

  /** Leaves out a last line that a kill has torn. */
  async *#entries(): AsyncGenerator<{ batch: string; row?: ResultRow }> {
    if (!existsSync(this.path)) return;
    let line = 0;
    let first: string | undefined;
    let unreadable: ToolhelmError | undefined;
    for await (const text of linesOf(this.path, { strict: false })) {
      if (unreadable) throw unreadable;
      line++;
      if (!text.trim()) continue;
      const entry = parseJson(text) as (ResultRow & { batch?: string }) | undefined;
      const row = entry?.id === undefined ? undefined : entry;
      const batch = row ? batchOf(String(row.runId)) : Object.keys(entry ?? {}).length === 1 && entry?.batch;
      if (batch && isBatchId(batch) && (first ?? batch) === batch) {
        first = batch;
        yield { batch, row };
        continue;
      }
      const what = batch && first ? "is a result of another batch" : "is not a result of `toolhelm batch`";
      unreadable = new ToolhelmError(
        "usage",
        `${this.name}, line ${line}: this ${what}, so the file was left alone. Give another --out, or remove that line.`,
      );
      if (entry !== undefined || !ROW_START.startsWith(text.slice(0, ROW_START.length))) throw unreadable;
    }
  }

  get #marker(): string {
    return join(dirname(this.path), `.${basename(this.path)}.unfinished`);
  }

  /** A file of the state folder that is about this one. */
  #note(kind: string): string {
    return join(batchesDir(), `${digest(this.path)}.${kind}`);
  }

  /** Results are as private as journals, unless the user has made the file otherwise. */
  #draft(): Draft {
    const mode = statSync(this.path, { throwIfNoEntry: false })?.mode ?? 0o600;
    const draft = writing(this.name, () => new Draft(this.path, mode, `.${basename(this.path)}.tmp`));
    this.#use(draft.fd);
    return draft;
  }

  #use(fd: number): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    [this.#fd, this.#inode, this.#bytes] = [fd, fstatSync(fd).ino, 0];
  }

  #write(entry: object): void {
    const line = `${stringifyExact(entry)}\n`;
    try {
      writing(this.name, () => writeFileSync(this.#fd as number, line));
    } catch (error) {
      // The file may end in half a line, so nothing more may follow it.
      this.#broken = error;
      throw error;
    }
    this.#bytes += Buffer.byteLength(line);
  }
}

export function writing<T>(name: string, write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw cannotRecord(name, error);
  }
}
