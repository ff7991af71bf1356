// A batch's dollars in one small file, rewritten before each request is sent and after it is priced.
import { closeSync, openSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { Budget } from "../core/budget.ts";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { readText, writePrivate } from "../platform/files.ts";
import type { Ledger, Spending } from "./batches.ts";
import { Submissions } from "./submissions.ts";

interface Saved extends Omit<Spending, "totalUsd"> {
  totalUsd?: number;
  heldUsd: number;
}

/** Every save is this long, so it replaces the last in one write and needs no more disk. */
const BYTES = 256;
const NOTHING: Saved = { spentUsd: 0, lostUsd: 0, heldUsd: 0 };

export function createLedger(path: string): void {
  writePrivate(path, JSON.stringify(NOTHING));
}

/** For the one process that has the batch. */
export class FileLedger implements Ledger {
  /** Their dollars are not in this file. */
  readonly submissions: Submissions;
  readonly #now: Saved;
  readonly #budget: Budget;
  #fd: number | undefined;
  #holders = 0;

  constructor(path: string, limitUsd?: number) {
    const { totalUsd, spentUsd, lostUsd, heldUsd } = load(path, limitUsd);
    this.#now = { totalUsd: limitUsd ?? totalUsd, spentUsd, lostUsd: lostUsd + heldUsd, heldUsd: 0 };
    this.#budget = new Budget(this.#now.totalUsd ?? Infinity, spentUsd + this.#now.lostUsd);
    this.submissions = new Submissions(join(dirname(path), "submitted"), this.#budget);
    writePrivate(path, this.#text());
    this.#fd = openSync(path, "r+");
  }

  get totalUsd(): number {
    return this.#budget.totalUsd;
  }

  get spending(): Spending {
    const { spentUsd, lostUsd } = this.submissions;
    return {
      totalUsd: this.totalUsd,
      spentUsd: this.#now.spentUsd + spentUsd,
      lostUsd: this.#now.lostUsd + lostUsd,
    };
  }

  async hold(wantUsd: number): Promise<number> {
    const usd = await this.#budget.hold(wantUsd);
    this.#holders++;
    this.#now.heldUsd += usd;
    try {
      this.#save();
    } catch (error) {
      this.settle(usd, 0);
      throw error;
    }
    return usd;
  }

  settle(heldUsd: number, costUsd: number, lostUsd = 0): void {
    const now = this.#now;
    now.heldUsd = --this.#holders === 0 ? 0 : now.heldUsd - heldUsd;
    now.spentUsd += costUsd;
    now.lostUsd += lostUsd;
    this.#budget.settle(heldUsd, costUsd, lostUsd);
    this.#save();
  }

  /** Only once the runs that use it have stopped. */
  close(): void {
    this.submissions.close();
    // Any hold that is left is for a run that was interrupted while it waited, and sent nothing.
    this.#now.heldUsd = 0;
    this.#save();
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  #text(): string {
    return JSON.stringify(this.#now).padEnd(BYTES);
  }

  #save(): void {
    if (this.#fd !== undefined) writeSync(this.#fd, this.#text(), 0);
  }
}

/** A budget that is missing is never taken for no limit. */
function load(path: string, limitUsd: number | undefined): Saved {
  try {
    return JSON.parse(readText(path));
  } catch (error) {
    if (limitUsd !== undefined && (error as NodeJS.ErrnoException).code === "ENOENT") return NOTHING;
    throw new ToolhelmError(
      "storage",
      `Cannot read this batch's budget (${messageOf(error)}). Restore ${path}, or to count from $0, delete it and give --max-total-cost.`,
    );
  }
}
