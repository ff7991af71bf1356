// What an eval with --batch-api keeps until it is over, so that the same command can go on with it.
import { existsSync, rmSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { DEFAULT_CONFIG } from "../../config/dialects/hosts.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Flags } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import { makePrivateDir, namesIn, readTextIfThere, writePrivate } from "../../platform/files.ts";
import { type Release, tryLock } from "../../platform/lock.ts";
import { digest, stateDir } from "../../platform/paths.ts";
import { FileLedger } from "../../store/file-ledger.ts";
import type { Suite } from "./suite.ts";
import type { Trial } from "./trial.ts";

/** Evals of one suite with another config, model or choice of cases may run side by side, so each has its own. */
export function savedFolder(suite: Suite, config: string | undefined, flags: Flags, only?: string): string {
  const variant = canonical([resolve(config ?? DEFAULT_CONFIG), flags.model, flags.provider, only]);
  return join(stateDir(), "evals", `${digest(suite.path)}-${digest(variant)}`);
}

/** The folders of the same suite's other evals that are not over. */
export function othersBeside(folder: string): string[] {
  const [evals, own] = [dirname(folder), basename(folder)];
  const prefix = own.slice(0, own.indexOf("-") + 1);
  return namesIn(evals).flatMap((name) => (name.startsWith(prefix) && name !== own ? join(evals, name) : []));
}

export class SavedEval {
  readonly ledger: FileLedger;
  /** Holds the trials' folders. */
  readonly scratch: string;
  /** The earlier one is gone, with the trials that had no verdict. */
  readonly lostScratch: boolean;
  readonly #folder: string;
  readonly #release: Release;

  static async open(folder: string, totalUsd: number | undefined, newScratch: () => string) {
    makePrivateDir(folder);
    const release = await tryLock(join(folder, "eval.lock"));
    if (!release)
      throw new ToolhelmError("busy", "Another process is at work on this eval. Let it finish first.");
    return new SavedEval(folder, release, totalUsd, newScratch);
  }

  private constructor(
    folder: string,
    release: Release,
    totalUsd: number | undefined,
    newScratch: () => string,
  ) {
    [this.#folder, this.#release] = [folder, release];
    const earlier = readTextIfThere(join(folder, "scratch"));
    this.scratch = earlier && existsSync(earlier) ? earlier : newScratch();
    this.lostScratch = earlier !== undefined && earlier !== this.scratch;
    writePrivate(join(folder, "scratch"), this.scratch);
    this.ledger = new FileLedger(join(folder, "ledger.json"), totalUsd ?? Infinity);
  }

  /** Gives each trial the number that it had, or a new one. `outdated` is how many earlier trials are not among them. */
  enrol(identities: string[]): { numbers: Map<string, number>; outdated: number } {
    const path = join(this.#folder, "trials.json");
    const all = [...new Set<string>([...JSON.parse(readTextIfThere(path) ?? "[]"), ...identities])];
    writePrivate(path, JSON.stringify(all));
    const numbers = new Map(all.map((identity, index) => [identity, index + 1]));
    return { numbers, outdated: all.length - identities.length };
  }

  verdict(name: string): Trial | undefined {
    return JSON.parse(readTextIfThere(join(this.#folder, `${name}.json`)) ?? "null") ?? undefined;
  }

  keep(name: string, trial: Trial): void {
    writePrivate(join(this.#folder, `${name}.json`), JSON.stringify(trial));
  }

  /** Gives whether it was kept: `stopped` early, or with replies still to come. */
  close(stopped: boolean): boolean {
    const { all, outstanding } = this.ledger.submissions;
    const kept = outstanding.length > 0 || (stopped && all.some(({ sent }) => sent));
    this.ledger.close();
    this.#release();
    if (!kept) rmSync(this.#folder, { recursive: true, force: true });
    return kept;
  }
}
