// The version of each file that a run last knew, so that it never replaces what someone else has written since.

import { dirname } from "node:path";
import type { ToolContext } from "toolhelm/server";
import { sha256 } from "../../src/platform/sha256.ts";
import { logOf } from "../../src/tool-sdk/builtin.ts";
import type { UndoLog } from "../../src/undo/log.ts";
import { entryAt, hashFile } from "../../src/undo/steps.ts";
import { MAX_BYTES, missing } from "./open.ts";
import { root, shown } from "./scope.ts";

const ABSENT = "absent";
/** Keys for when the run last looked at a folder's own entries, and at a path with all below it. */
const [entriesKey, treeKey] = [(folder: string) => `${folder}\0.`, (path: string) => `${path}\0*`];
/** A time that is further ahead was set by hand, or by a wrong clock. */
const MOST_SKEW_MS = 60_000;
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
    this.#set(path, bytes && bytes.length <= MAX_BYTES ? sha256(bytes) : await versionOf(path));
  }

  async noteIfNew(path: string): Promise<void> {
    if (this.#get(path) === undefined) await this.note(path);
  }

  /** A run that is told there is no such file will take the name for free. */
  requirePresent(path: string): void {
    if (entryAt(path)) return;
    this.#set(path, ABSENT);
    throw missing(path);
  }

  /** Some lines do not show what has changed in the others. Gives what to call if they prove to be all. */
  async notePart(path: string): Promise<() => void> {
    const version = await versionOf(path);
    if (this.#get(path) === undefined) this.#set(path, version);
    return () => this.#set(path, version);
  }

  /** Files that the run has not read are known by time: whatever changes from now on is news to it. */
  look(path: string, deep = true): void {
    this.#set(deep ? treeKey(path) : entriesKey(path), String(Date.now()));
  }

  /** An edit changes only what it names, so the rest of the file is no better known after it. */
  async editing(path: string, old: Buffer, bytes: Buffer, write: () => Promise<void>): Promise<void> {
    const known = this.#get(path);
    const isCurrent = known === undefined && !this.#isNews(path);
    await write();
    if (known === sha256(old)) this.#set(path, sha256(bytes));
    else if (isCurrent) this.look(path);
  }

  /** With no `from`, what is now at `to` is something that the run has not read. */
  moved(from: string | undefined, to: string): void {
    this.look(to);
    const version = from && this.#get(from);
    if (from && version) this.#set(from, "");
    if (version || this.#get(to)) this.#set(to, version ?? "");
  }

  async requireUnchanged(path: string): Promise<void> {
    // Only a file can be read again.
    if (entryAt(path)?.kind !== "file") return;
    const known = this.#get(path);
    if (known === undefined && this.#isNews(path))
      throw new Error(
        `${shown(path)} is new or has changed since this run last saw its folder, so it was left alone. Look at it again, and keep what is new.`,
      );
    if (known === undefined || known === (await versionOf(path))) return;
    throw new Error(
      `${shown(path)} has changed since this run last saw it, so it was left alone. Read all of it again, and keep what is new.`,
    );
  }

  #isNews(path: string): boolean {
    const entry = entryAt(path);
    if (entry?.kind !== "file" || entry.mtimeMs > Date.now() + MOST_SKEW_MS) return false;
    const keys = [entriesKey(dirname(path)), treeKey(root)];
    for (let place = path; place.length > root.length; place = dirname(place)) keys.push(treeKey(place));
    const looked = Math.max(...keys.map((key) => Number(this.#get(key) ?? 0)));
    return looked > 0 && Math.floor(entry.mtimeMs) > looked;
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
