// The Message Batches of one job, in a folder. Each has NAME.body while it is gathered, NAME.json from just before it
// is sent, and NAME.jsonl once its results are in. Their dollars are worked out from these, so each counts once.
import { randomBytes } from "node:crypto";
import {
  closeSync,
  ftruncateSync,
  openSync,
  readFileSync,
  readSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import type { MessageBatchIndividualResponse } from "@anthropic-ai/sdk/resources/messages/batches";
import type { Budget } from "../core/budget.ts";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import type { Mark } from "../model/batch-api.ts";
import type { Price } from "../model/prices.ts";
import { Draft, makePrivateDir, namesIn, readText, syncPath, writePrivate } from "../platform/files.ts";
import { lines } from "./lines.ts";

export interface Submission {
  /** An entry's `custom_id` is this, a hyphen and its place. */
  name: string;
  model: string;
  price: Price;
  headers: Record<string, string>;
  count: number;
  /** The most that it can cost. */
  heldUsd: number;
  /** The most that any one entry can. */
  dearestUsd?: number;
  /** Set once the API may have it. `after` was the workspace's newest batch just before. */
  sent?: { at: number; after?: Mark };
  /** The API's. */
  id?: string;
  /** `lostUsd` is for results that the API no longer had. */
  ended?: { costUsd: number; lostUsd: number };
}

const MOST = { requests: 100_000, bytes: 256_000_000 };
const [HEAD, TAIL] = ['{"requests":[', "]}"];
/** For an entry's id and braces. */
const WRAPPER_BYTES = 64;

export const submissionOf = (entry: string) => entry.slice(0, entry.lastIndexOf("-"));
const placeOf = (entry: string) => Number(entry.slice(entry.lastIndexOf("-") + 1));

/** For the one process that has the job. */
export class Submissions {
  spentUsd = 0;
  lostUsd = 0;
  /** The one that is being gathered. */
  draft: { submission: Submission; fd: number; bytes: number } | undefined;
  readonly #folder: string;
  readonly #budget: Budget;
  readonly #all = new Map<string, Submission>();
  /** Those that hold a part of the budget. */
  readonly #holding = new Set<Submission>();
  /** For each entry, where its result starts and ends. */
  readonly #places = new Map<string, Float64Array>();
  readonly #closing = new AbortController();

  constructor(folder: string, budget: Budget) {
    [this.#folder, this.#budget] = [folder, budget];
    for (const file of namesIn(folder)) {
      const path = join(folder, file);
      if (/\.(body|tmp)$/.test(file)) rmSync(path);
      if (!file.endsWith(".json")) continue;
      const submission = load(path);
      this.#begin(submission);
      if (submission.ended) this.#release(submission, submission.ended);
    }
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** How many runs wait for money, which these may be holding. */
  get shortOfMoney(): number {
    return this.#budget.waiting;
  }

  get all(): Submission[] {
    return [...this.#all.values()];
  }

  /** Those that the API has, or may have, and whose results are not in. */
  get outstanding(): Submission[] {
    return this.all.filter(({ sent, ended }) => sent && !ended);
  }

  get(name: string): Submission | undefined {
    return this.#all.get(name);
  }

  pathOf({ name }: Submission, kind = "json"): string {
    return join(this.#folder, `${name}.${kind}`);
  }

  hasRoom(model: string, params: string): boolean {
    if (!this.draft) return true;
    const { submission, bytes } = this.draft;
    const fits = bytes + Buffer.byteLength(params) + WRAPPER_BYTES <= MOST.bytes;
    return fits && submission.count < MOST.requests && submission.model === model;
  }

  /** Gives the entry's id. */
  add(params: string, terms: Pick<Submission, "model" | "price" | "headers" | "heldUsd">): string {
    if (!this.draft) {
      const submission: Submission = {
        ...terms,
        name: randomBytes(12).toString("hex"),
        count: 0,
        heldUsd: 0,
      };
      const fd = this.#writing(() => {
        makePrivateDir(this.#folder);
        return openSync(this.pathOf(submission, "body"), "w", 0o600);
      });
      this.draft = { submission, fd, bytes: 0 };
      this.#begin(submission);
    }
    const { submission, fd } = this.draft;
    const id = `${submission.name}-${submission.count}`;
    const json = Buffer.from(`${submission.count > 0 ? "," : HEAD}{"custom_id":"${id}","params":${params}}`);
    // What a failed write leaves is overwritten, or cut off.
    const { bytes } = this.draft;
    this.#writing(() => {
      if (writeSync(fd, json, 0, json.length, bytes) < json.length) throw new Error("the disk is full");
    });
    this.draft.bytes += json.length;
    submission.count++;
    submission.headers = { ...submission.headers, ...terms.headers };
    this.#budget.claim(terms.heldUsd, 0);
    submission.heldUsd += terms.heldUsd;
    submission.dearestUsd = Math.max(submission.dearestUsd ?? 0, terms.heldUsd);
    return id;
  }

  /** Ends the gathering. */
  seal(): Submission | undefined {
    const { draft } = this;
    this.draft = undefined;
    if (!draft) return undefined;
    ftruncateSync(draft.fd, draft.bytes + TAIL.length);
    closeSync(draft.fd);
    return draft.submission;
  }

  bodyOf(submission: Submission): Buffer {
    const body = readFileSync(this.pathOf(submission, "body"));
    body.write(TAIL, body.length - TAIL.length);
    return body;
  }

  /** Once this returns, the change outlasts a power cut. */
  update(submission: Submission, change: Partial<Submission>): void {
    const path = this.pathOf(submission);
    const next = { ...submission, ...change };
    this.#writing(() => {
      if (next.sent) writePrivate(path, JSON.stringify(next));
      else rmSync(path, { force: true });
      syncPath(this.#folder);
      if (next.id) rmSync(this.pathOf(submission, "body"), { force: true });
    });
    Object.assign(submission, change);
    if (submission.ended) this.#release(submission, submission.ended);
  }

  /** Keeps its results, or none. One is taken to be missing only if a second download lacks as many. */
  async end(
    submission: Submission,
    download: () => AsyncIterable<string>,
    costOf: (result: MessageBatchIndividualResponse) => number,
  ): Promise<void> {
    const { name, count, heldUsd, dearestUsd = heldUsd } = submission;
    for (let before: number | undefined; ; ) {
      const file = this.#writing(() => new Draft(this.pathOf(submission, "jsonl"), 0o600));
      const seen = new Set<string>();
      let costUsd = 0;
      try {
        for await (const line of download()) {
          const result: MessageBatchIndividualResponse = JSON.parse(line);
          if (seen.has(result.custom_id) || submissionOf(result.custom_id) !== name) continue;
          seen.add(result.custom_id);
          costUsd += costOf(result);
          this.#writing(() => writeFileSync(file.fd, `${line}\n`));
        }
        if (seen.size < count && before === undefined) {
          before = seen.size;
          continue;
        }
        // An empty answer says more of the way here than of the batch.
        if (seen.size < count && (seen.size !== before || (seen.size === 0 && count > 1)))
          throw new Error("The results of a Message Batch ended early.");
        file.commit();
      } finally {
        closeSync(file.fd);
        file.discard();
      }
      const lostUsd = Math.max(0, Math.min((count - seen.size) * dearestUsd, heldUsd - costUsd));
      return this.update(submission, { ended: { costUsd, lostUsd } });
    }
  }

  /** For one that this process follows no further. If the API may have it, it counts in full until a rerun. */
  abandon(submission: Submission): void {
    this.#release(submission, { costUsd: 0, lostUsd: submission.sent ? submission.heldUsd : 0 });
    if (submission.sent) return;
    this.#all.delete(submission.name);
    rmSync(this.pathOf(submission, "body"), { force: true });
  }

  resultOf(submission: Submission, entry: string): string | undefined {
    const path = this.pathOf(submission, "jsonl");
    const places = this.#places.get(submission.name) ?? indexOf(path, submission.count);
    this.#places.set(submission.name, places);
    const [from = 0, to = 0] = places.subarray(2 * placeOf(entry));
    if (to === 0) return undefined;
    const [fd, line] = [openSync(path, "r"), Buffer.alloc(to - from)];
    try {
      return line.toString("utf8", 0, readSync(fd, line, 0, line.length, from));
    } finally {
      closeSync(fd);
    }
  }

  close(): void {
    this.#closing.abort();
    this.seal();
    for (const submission of this.all) rmSync(this.pathOf(submission, "body"), { force: true });
  }

  #begin(submission: Submission): void {
    this.#all.set(submission.name, submission);
    this.#holding.add(submission);
    this.#budget.claim(submission.heldUsd);
  }

  #release(submission: Submission, { costUsd, lostUsd }: { costUsd: number; lostUsd: number }): void {
    if (!this.#holding.delete(submission)) return;
    this.spentUsd += costUsd;
    this.lostUsd += lostUsd;
    this.#budget.settle(submission.heldUsd, costUsd, lostUsd);
  }

  #writing<T>(write: () => T): T {
    try {
      return write();
    } catch (error) {
      const fix = "Put that right, then run the same command again.";
      throw new ToolhelmError("storage", `Cannot write in ${this.#folder} (${messageOf(error)}). ${fix}`);
    }
  }
}

function load(path: string): Submission {
  try {
    return JSON.parse(readText(path));
  } catch (error) {
    const fix = "Restore it, or delete it to send its requests again.";
    throw new ToolhelmError("storage", `Cannot read ${path} (${messageOf(error)}). ${fix}`);
  }
}

function indexOf(path: string, count: number): Float64Array {
  const places = new Float64Array(2 * count);
  let from = 0;
  for (const { text, end } of lines(path)) {
    places.set([from, end], 2 * placeOf(JSON.parse(text).custom_id));
    from = end;
  }
  return places;
}
