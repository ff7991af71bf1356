// What an eval with --batch-api keeps until it is over, so that the same command can go on with it.
import { existsSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { DEFAULT_CONFIG } from "../../config/dialects/hosts.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Flags } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import { makePrivateDir, readTextIfThere, writePrivate } from "../../platform/files.ts";
import { type Release, tryLock } from "../../platform/lock.ts";
import { digest, stateDir } from "../../platform/paths.ts";
import { FileLedger } from "../../store/file-ledger.ts";
import type { Suite } from "./suite.ts";
import type { Trial } from "./trial.ts";

/** Another suite, agent or set of flags is another eval, whose trials must not be mixed with these. */
export function savedFolder(suite: Suite, config: string | undefined, flags: Flags): string {
  const path = resolve(config ?? DEFAULT_CONFIG);
  const cases = suite.cases.map(({ slug, hash, trials, fixture, allow, deny }) => {
    return [slug, hash, trials, fixture, allow, deny];
  });
  return join(
    stateDir(),
    "evals",
    digest(canonical([suite.path, cases, path, readTextIfThere(path), flags])),
  );
}

export class SavedEval {
  readonly ledger: FileLedger;
  /** Holds the trials' folders. */
  readonly scratch: string;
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
    writePrivate(join(folder, "scratch"), this.scratch);
    this.ledger = new FileLedger(join(folder, "ledger.json"), totalUsd ?? Infinity);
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
