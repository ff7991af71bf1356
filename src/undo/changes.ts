// How a built-in server changes files: under their locks, with each step and its old bytes on disk first.

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../core/errors.ts";
import { Draft, inherit, syncPath } from "../platform/files.ts";
import { sha256 } from "../platform/sha256.ts";
import { dropHeld, heldFolder, hold, settle } from "./bytes.ts";
import { fingerprintOf, isSmall } from "./fingerprint.ts";
import type { Author, UndoLog } from "./log.ts";
import { scratchOf, withPaths } from "./scratch.ts";
import { entryAt, FOLDER, type Kept, type Move, type Replacement, type Splice } from "./steps.ts";

const MOST_SPLICED_BYTES = 16 * 1024;

/** Whose changes they are. Under another host there is no run, and nothing is kept. */
export interface Recorder {
  log: UndoLog;
  author: Author;
  call: string;
}

export interface Action {
  step: Replacement | Move;
  /** Left out where an earlier action takes this step too. */
  take?(): void;
}

/** The changes of one call. */
export class Changes {
  readonly #recorder: Recorder | undefined;
  readonly #signal: AbortSignal;
  /** Old bytes whose change has not been made. */
  readonly #held = new Set<string>();
  readonly #replaced: Kept[] = [];
  /** The folders that were made for it, innermost first, with their steps. */
  readonly #folders: { path: string; ids: string[] }[] = [];

  constructor(recorder: Recorder | undefined, signal: AbortSignal) {
    [this.#recorder, this.#signal] = [recorder, signal];
  }

  /** Gives the folder's real path. */
  makeFolder(folder: string, mode?: number): string {
    if (fs.existsSync(folder)) return fs.realpathSync.native(folder);
    const parent = this.makeFolder(dirname(folder), mode);
    const path = join(parent, basename(folder));
    try {
      const take = () => fs.mkdirSync(path, mode);
      this.#folders.unshift({
        path,
        ids: this.commit([{ step: { type: "replace", path, after: FOLDER }, take }]),
      });
    } catch (error) {
      // Another run has just made it.
      if (entryAt(path)?.kind !== "folder") throw error;
    }
    return path;
  }

  async locking<T>(paths: string[], work: () => Promise<T>): Promise<T> {
    this.#record((log, call) => log.add(paths.map((path) => ({ type: "visit", path, call }))));
    try {
      return await withPaths(paths, work);
    } catch (error) {
      this.#removeFolders();
      throw error;
    } finally {
      await this.#settle();
    }
  }

  /** The step that takes away what is at `path`, whose bytes are kept from now on. */
  async removal(path: string): Promise<Replacement> {
    const before = entryAt(path);
    if (before?.kind !== "file" || !this.#recorder) return { type: "replace", path, before };
    const fingerprint = await fingerprintOf(path, before.size);
    const kept = await hold(this.#recorder.log, path, fingerprint).catch((error) => {
      throw this.#cannotKeep(error);
    });
    this.#held.add(kept.held);
    return {
      type: "replace",
      path,
      before: { ...before, hash: isSmall(before.size) ? fingerprint : undefined },
      kept,
    };
  }

  /**
   * Creates or replaces a locked file in one step, keeping its mode and owner.
   * If `bytes` were made from the `old` ones, only the part that differs need be kept.
   */
  async write(path: string, bytes: Buffer, old?: Buffer): Promise<void> {
    const before = entryAt(path);
    // A rename would replace a read-only file without complaint.
    if (before) fs.accessSync(path, fs.constants.W_OK);
    const splice = before && old && spliceOf(old, bytes);
    const step: Replacement = splice
      ? { type: "replace", path, before: { ...before, hash: sha256(old) }, splice }
      : await this.removal(path);
    const { draft: draftPath } = scratchOf(path);
    const draft = new Draft(path, before ? 0o600 : 0o666, basename(draftPath));
    try {
      fs.writeFileSync(draft.fd, bytes);
      if (before) inherit(draft.fd, before);
      fs.fsyncSync(draft.fd);
      const made = entryAt(draftPath);
      step.after = made && { ...made, hash: sha256(bytes) };
      this.commit([{ step, take: () => draft.commit() }]);
    } finally {
      fs.closeSync(draft.fd);
    }
  }

  /** Puts the steps on record, and then takes them. Gives their ids. */
  commit(actions: Action[]): string[] {
    this.#signal.throwIfAborted();
    const ids = this.#record((log) => {
      if (this.#held.size > 0) syncPath(heldFolder(log.root));
      return log.add(actions.map(({ step }) => step));
    });
    let taken = 0;
    try {
      for (const { step, take } of actions) {
        if (take && step.type === "replace" && step.before?.kind !== "folder") requireAsFound(step);
        take?.();
        taken++;
        if (step.type !== "replace" || !step.kept) continue;
        this.#held.delete(step.kept.held);
        this.#replaced.push(step.kept);
      }
    } catch (error) {
      if (ids) this.#recorder?.log.cancel(ids.slice(taken));
      if (taken === 0) throw error;
      throw new Error(
        `It stopped after ${taken} of ${actions.length} entries, which stay changed: ${messageOf(error)}`,
      );
    }
    return ids ?? [];
  }

  #removeFolders(): void {
    try {
      for (const { path, ids } of this.#folders.splice(0)) {
        fs.rmdirSync(path);
        this.#recorder?.log.cancel(ids);
      }
    } catch {
      // Something has been put in it.
    }
  }

  async #settle(): Promise<void> {
    const log = this.#recorder?.log;
    if (!log) return;
    if (this.#held.size > 0) dropHeld(log, (name) => this.#held.has(name));
    // If this fails the change is still made, and undo finds its old bytes where they were held.
    for (const kept of this.#replaced.splice(0)) await settle(log, kept).catch(() => {});
  }

  #record<T>(write: (log: UndoLog, call: string) => T): T | undefined {
    if (!this.#recorder) return undefined;
    const { log, author, call } = this.#recorder;
    try {
      log.begin(author);
      return write(log, call);
    } catch (error) {
      throw this.#cannotKeep(error);
    }
  }

  #cannotKeep(error: unknown): Error {
    return new Error(
      `The change was not made, since it could not be kept for undo in ${this.#recorder?.log.root} (${messageOf(error)}). The user must free some space, or set TOOLHELM_HOME to a folder that can be written.`,
    );
  }
}

/** An editor takes none of our locks. */
function requireAsFound({ path, before }: Replacement): void {
  const now = entryAt(path);
  if (now?.kind !== before?.kind || now?.size !== before?.size || now?.mtimeMs !== before?.mtimeMs)
    throw new Error(`Another program has just changed ${basename(path)}, so it was left alone.`);
}

function spliceOf(old: Buffer, bytes: Buffer): Splice | undefined {
  const most = Math.min(old.length, bytes.length);
  let [at, tail] = [0, 0];
  while (at < most && old[at] === bytes[at]) at++;
  while (tail < most - at && old[old.length - 1 - tail] === bytes[bytes.length - 1 - tail]) tail++;
  const removed = old.subarray(at, old.length - tail);
  if (removed.length > MOST_SPLICED_BYTES) return undefined;
  return { at, removed: removed.toString("base64"), added: bytes.length - tail - at };
}
