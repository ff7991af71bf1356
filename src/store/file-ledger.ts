// A batch's dollars in one small file, rewritten before each request is sent and after it is priced.
import { closeSync, openSync, writeSync } from "node:fs";
import { Budget, type SharedBudget } from "../core/budget.ts";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { readTextIfThere, writePrivate } from "../platform/files.ts";
import type { Ledger, Spending } from "./batches.ts";

interface Saved extends Spending {
  totalUsd?: number;
  heldUsd: number;
}

/** Every save is this long, so it replaces the last in one write and needs no more disk. */
const BYTES = 256;

export function fileLedger(path: string, limitUsd?: number): Ledger {
  const before = load(path);
  const now: Saved = {
    totalUsd: limitUsd ?? before.totalUsd,
    spentUsd: before.spentUsd,
    lostUsd: before.lostUsd + before.heldUsd,
    heldUsd: 0,
  };
  const text = () => JSON.stringify(now).padEnd(BYTES);
  writePrivate(path, text());
  const fd = openSync(path, "r+");
  const budget = new Budget(now.totalUsd ?? Number.POSITIVE_INFINITY, now.spentUsd + now.lostUsd);
  let holders = 0;
  let closed = false;
  const save = () => closed || writeSync(fd, text(), 0);
  const saving: SharedBudget = {
    totalUsd: budget.totalUsd,
    async hold(wantUsd) {
      const usd = await budget.hold(wantUsd);
      holders++;
      now.heldUsd += usd;
      save();
      return usd;
    },
    settle(heldUsd, costUsd) {
      now.heldUsd = --holders === 0 ? 0 : now.heldUsd - heldUsd;
      now.spentUsd += costUsd;
      save();
      budget.settle(heldUsd, costUsd);
    },
  };
  return {
    totalUsd: budget.totalUsd,
    budgetFor: () => saving,
    read: async () => now,
    async close() {
      // Any hold that is left is for a run that was interrupted while it waited, and sent nothing.
      now.heldUsd = 0;
      save();
      closed = true;
      closeSync(fd);
    },
  };
}

function load(path: string): Saved {
  try {
    return JSON.parse(readTextIfThere(path) ?? '{"spentUsd":0,"lostUsd":0,"heldUsd":0}');
  } catch (error) {
    throw new ToolhelmError(
      "storage",
      `Cannot read what this batch has spent (${messageOf(error)}). Delete ${path} to count from $0.`,
    );
  }
}
