// One run's folder under undo/: who it is, the log of its steps, and what it has read. docs/undo.md has the layout.

import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { basename, join } from "node:path";
import { parseJson } from "../bridge/foreign-json.ts";
import { makePrivateDir, readTextIfThere, syncPath, writePrivate } from "../platform/files.ts";
import { digest } from "../platform/paths.ts";
import type { Step } from "./steps.ts";

/** Enough to find a run's changes when it has no journal. */
export interface Author {
  id: string;
  dir: string;
  config?: string;
  user?: string;
}

export type Logged = Step & {
  id: string;
  at: number;
  /** The machine's own clock in microseconds, which orders several runs' steps within a millisecond. */
  tick: number;
};

/** runs/ID goes with a journal in the same state folder. loose/ID.TIME has none there, and expires. */
export const LOG_NAME = /^(runs\/[\w-]+|loose\/[\w-]+\.\d+)$/;

export class UndoLog {
  readonly root: string;
  readonly name: string;
  readonly dir: string;

  constructor(root: string, name: string) {
    [this.root, this.name, this.dir] = [root, name, join(root, name)];
  }

  get key(): string {
    return basename(this.name);
  }

  /** Undefined for a run that has only read. */
  author(): Author | undefined {
    const text = readTextIfThere(join(this.dir, "run.json"));
    return text === undefined ? undefined : JSON.parse(text);
  }

  begin(author: Author): void {
    if (fs.existsSync(join(this.dir, "run.json"))) return;
    this.#append("steps.jsonl", "");
    writePrivate(join(this.dir, "run.json"), JSON.stringify(author));
    syncPath(this.dir);
  }

  /** When it was last written, or 0 if it never was. */
  changedAt(file: "steps.jsonl" | "seen" = "steps.jsonl"): number {
    return fs.statSync(join(this.dir, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  /** Gives their ids. */
  add(steps: Step[]): string[] {
    const [at, tick] = [Date.now(), Number(process.hrtime.bigint() / 1000n)];
    const logged = steps.map((step) => ({ id: randomBytes(8).toString("hex"), at, tick, ...step }));
    this.#append("steps.jsonl", linesOf(logged));
    if (steps.some(({ type }) => type !== "visit")) syncPath(join(this.dir, "steps.jsonl"));
    return logged.map(({ id }) => id);
  }

  /** For steps that were taken back, or never taken. */
  cancel(ids: string[]): void {
    this.#append("steps.jsonl", linesOf(ids.map((id) => ({ cancel: id }))));
  }

  /** Those that stand, oldest first. */
  steps(): Logged[] {
    const steps = new Map<string, Logged>();
    for (const line of readTextIfThere(join(this.dir, "steps.jsonl"))?.split("\n") ?? []) {
      // The step of a torn line was never taken.
      const record = parseJson(line, JSON.parse) as Logged | { cancel: string } | undefined;
      if (record && "cancel" in record) steps.delete(record.cancel);
      else if (record) steps.set(record.id, record);
    }
    return [...steps.values()];
  }

  /** Gives a look-up for the version of each file that the run last knew. */
  seen(): (path: string) => string | undefined {
    const file = join(this.dir, "seen");
    const all = fs.existsSync(file) ? fs.readFileSync(file, "latin1") : "";
    return (path) => {
      const at = all.lastIndexOf(`\n${digest(path)} `);
      return at < 0 ? undefined : / (.*)/.exec(all.slice(at, at + 200))?.[1];
    };
  }

  see(path: string, version: string): void {
    this.#append("seen", `\n${digest(path)} ${version}`);
  }

  #append(file: string, text: string): void {
    makePrivateDir(this.dir);
    fs.appendFileSync(join(this.dir, file), text, { mode: 0o600 });
  }
}

/** The line end comes first, so that a line torn by a kill cannot spoil the next. */
const linesOf = (records: object[]) => records.map((record) => `\n${JSON.stringify(record)}`).join("");
