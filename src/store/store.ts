// Where runs are kept: the interface that files, memory and PostgreSQL all have.

import { randomBytes } from "node:crypto";
import { ToolhelmError } from "../core/errors.ts";
import { type Fact, type FactOf, JOURNAL_VERSION } from "../core/facts.ts";
import { isObject, stringifyExact } from "../core/json.ts";
import { parseExact } from "../core/json-text.ts";
import { clip } from "../core/text.ts";
import type { Membership } from "./batches.ts";
import type { Records } from "./records.ts";

/** The right to write one run. */
export interface Journal {
  /** What is there so far. Read it to its end before the first append. */
  facts(): AsyncIterable<Fact>;
  /** Once this resolves the facts outlive the process and, if `durable`, a power cut. Calls may overlap, and
   * must land in order; after one fails, none that follows it may land. */
  append(facts: Fact[], durable: boolean): Promise<void>;
  putResult(key: string, text: string): Promise<void>;
  close(): Promise<void>;
}

export interface Store {
  /** Opens a run, new or not, for writing. Fails while another writer has it. */
  open(id: string): Promise<Journal>;
  /** A run's facts, or none if there is no such run. Safe while it is being written. */
  read(id: string): AsyncIterable<Fact>;
  /** A run's header and last fact, found without reading the rest. */
  ends(id: string): Promise<{ header: FactOf<"run">; last: Fact } | undefined>;
  getResult(id: string, key: string): Promise<string | undefined>;
  /** In descending order, which for the ids that toolhelm makes is newest first. */
  ids(): Promise<string[]>;
  isOpen(id: string): Promise<boolean>;
  /** Fails while a writer has the run. */
  remove(id: string): Promise<void>;
  records: Records;
  /** For a batch's run, in the stores that the command keeps batches in. Fails if its batch is gone. */
  joinBatch?(id: string): Promise<Membership | undefined>;
  /** Its folder, if it has one, which is kept out of the servers' reach. */
  dir?: string;
  /** Its runs are files in a state folder, and take what undo keeps there with them when they are removed. */
  local?: boolean;
  /** Called when the last agent that uses it closes. */
  close?(): Promise<void>;
}

export function checkRunId(id: string): string {
  if (/^[\w-]{1,120}$/.test(id)) return id;
  throw new ToolhelmError(
    "usage",
    `"${clip(id, 130)}" is not a run id, which has up to 120 letters, digits, "_" and "-".`,
  );
}

/** Whether it begins as those of `newRunId` do. */
export function isTimedId(id: string): boolean {
  return /^\d{8}-\d{6}-/.test(id);
}

/** Sorts by time, to the millisecond. */
export function newRunId(): string {
  const stamp = new Date().toISOString().replace(/\D/g, "");
  return `${stamp.slice(0, 8)}-${stamp.slice(8, 14)}-${stamp.slice(14)}${randomBytes(3).toString("hex")}`;
}

export function inUse(id: string): ToolhelmError {
  return new ToolhelmError(
    "busy",
    `Run ${id} is in use by another process or session. Let that finish, or stop it, first.`,
  );
}

/** Each kind of fact, with a field that it cannot do without. */
const TYPES: Record<Fact["type"], string> = {
  run: "id",
  open: "limits",
  flags: "limits",
  user: "content",
  script: "code",
  endpoint: "found",
  setup: "tools",
  tools: "tools",
  missing: "servers",
  request: "promptUsd",
  reply: "content",
  spent: "usage",
  confirmation: "next",
  decision: "choice",
  intent: "id",
  result: "content",
  note: "text",
  answer: "digest",
  repair: "drop",
  compaction: "content",
  end: "ending",
};

const toolLists = new WeakMap<object, string>();

/** Runs share their setup's tools, which are most of a short journal. */
export function factJson(fact: Fact): string {
  if (fact.type !== "setup") return stringifyExact(fact);
  const { tools, ...rest } = fact;
  const json = toolLists.get(tools) ?? stringifyExact(tools);
  toolLists.set(tools, json);
  return `${stringifyExact(rest).slice(0, -1)},"tools":${json}}`;
}

/** Reads the fact that should stand at place `n`, if that is known, of the journal at `where`. */
export function parseFact(json: string, where: string, n?: number): Fact {
  const damaged = (what: string) =>
    new ToolhelmError(
      "storage",
      `The journal ${where} is damaged at ${n === undefined ? "its last line" : `line ${n + 1}`}: ${what}. Nothing was changed. Restore it from a backup, or start a new run.`,
    );
  let fact: unknown;
  try {
    fact = parseExact(json);
  } catch {
    throw damaged("it is not JSON");
  }
  if (!isObject(fact)) throw damaged("it is not a fact");
  if (fact.type === "run" && !(Number(fact.version) <= JOURNAL_VERSION)) {
    throw new ToolhelmError(
      "storage",
      `The journal ${where} has format ${fact.version}. Upgrade toolhelm to open it.`,
    );
  }
  const key = TYPES[fact.type as Fact["type"]];
  if (!(key in fact) || (n === 0 && fact.type !== "run")) throw damaged("it is not a fact");
  if (n !== undefined && fact.n !== n) throw damaged("a line is missing or out of order");
  return upgraded(fact as unknown as Fact);
}

/** Format 1 told a shared budget from the run's own only in words. */
function upgraded(fact: Fact): Fact {
  if (
    fact.type !== "end" ||
    fact.ending.outcome !== "limit" ||
    !fact.ending.reason.includes("total cost limit")
  )
    return fact;
  return { ...fact, ending: { ...fact.ending, cause: "shared_budget" } };
}
