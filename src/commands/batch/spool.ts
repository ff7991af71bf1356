// A private copy of the checked tasks, so that editing the input during a batch changes nothing.
import { closeSync, existsSync, openSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { makePrivateDir } from "../../platform/files.ts";
import { workKey } from "../../store/batches.ts";
import { lines } from "../../store/lines.ts";
import { writing } from "./output.ts";
import type { Task } from "./tasks.ts";

export interface Spooled extends Task {
  /** A digest of all that makes the row's work. */
  work: string;
}

export class Spool implements Iterable<Spooled> {
  count = 0;
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  /** `terms` is what makes a row's work besides its text. */
  async fill(tasks: AsyncIterable<Task>, terms: string, signal: AbortSignal): Promise<void> {
    const path = this.#path;
    const fd = writing(path, () => {
      makePrivateDir(dirname(path));
      return openSync(path, "w", 0o600);
    });
    try {
      for await (const task of tasks) {
        signal.throwIfAborted();
        const line = `${JSON.stringify({ ...task, work: workKey(terms + task.text) })}\n`;
        writing(path, () => writeFileSync(fd, line));
        this.count++;
      }
    } finally {
      closeSync(fd);
    }
  }

  *[Symbol.iterator](): Generator<Spooled> {
    let count = 0;
    for (const { text } of lines(this.#path)) {
      count++;
      yield JSON.parse(text);
    }
    if (count < this.count) throw new Error(`${this.#path} was deleted while the batch ran.`);
  }

  remove(): void {
    if (existsSync(this.#path)) rmSync(this.#path);
  }
}
