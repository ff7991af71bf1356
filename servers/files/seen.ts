// The version of each file that a run last knew, so that it never replaces what someone else has written since.
import type { ToolContext } from "toolhelm/server";
import { logOf } from "../../src/tool-sdk/builtin.ts";
import type { UndoLog } from "../../src/undo/log.ts";
import { entryAt, hashFile, hashOf } from "../../src/undo/steps.ts";
import { MAX_BYTES } from "./open.ts";
import { shown } from "./scope.ts";

const ABSENT = "absent";
/** Under another host, all calls count as one run's. */
const unlogged = new Map<string, string>();

export class Seen {
  readonly #log: UndoLog | undefined;
  /** As the log stood when this call first looked. */
  #logged: ((path: string) => string | undefined) | undefined;

  constructor(context: ToolContext) {
    this.#log = logOf(context);
  }

  /** Without `bytes`, the file is taken as it is now. */
  async note(path: string, bytes?: Buffer): Promise<void> {
    this.#set(path, bytes && bytes.length <= MAX_BYTES ? hashOf(bytes) : await versionOf(path));
  }

  async noteIfNew(path: string): Promise<void> {
    if (this.#get(path) === undefined) await this.note(path);
  }

  /** An edit changes only what it names, so the rest of the file is no better known after it. */
  edited(path: string, old: Buffer, bytes: Buffer): void {
    if (this.#get(path) === hashOf(old)) this.#set(path, hashOf(bytes));
  }

  /** With no `from`, what is now at `to` is something that the run has not read. */
  moved(from: string | undefined, to: string | undefined): void {
    const version = from && this.#get(from);
    if (from && version) this.#set(from, "");
    if (to && (version || this.#get(to))) this.#set(to, version ?? "");
  }

  async requireUnchanged(path: string): Promise<void> {
    const known = this.#get(path);
    if (known === undefined || [known, ABSENT].includes(await versionOf(path))) return;
    throw new Error(
      `${shown(path)} has changed since this run last saw it, so it was left alone. Read it again, and keep what is new.`,
    );
  }

  #get(path: string): string | undefined {
    this.#logged ??= this.#log?.seen();
    return (this.#log ? this.#logged?.(path) : unlogged.get(path)) || undefined;
  }

  #set(path: string, version: string): void {
    if (!this.#log) unlogged.set(path, version);
    try {
      this.#log?.see(path, version);
    } catch {
      // A read works on a full disk. No change does, since it too must be logged.
    }
  }
}

async function versionOf(path: string): Promise<string> {
  const entry = entryAt(path);
  if (entry?.kind !== "file") return entry?.kind ?? ABSENT;
  return entry.size > MAX_BYTES ? `${entry.size}:${entry.mtimeMs}` : hashFile(path);
}
