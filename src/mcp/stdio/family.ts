// Ends a server together with every process that it started.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const TERM_GRACE_MS = 1000;
const living = new Set<Family>();

/** The last resort, for a host that exits without closing its servers. */
function killAll(): void {
  for (const family of living) {
    family.takeCensus();
    family.signal("SIGKILL");
  }
}

export class Family {
  readonly #leader: number;
  /** Descendants, which may have left the process group, as browsers do. */
  readonly #known = new Set<number>();

  /** `leader` must lead a process group of its own. */
  constructor(leader: number) {
    this.#leader = leader;
    if (living.size === 0) process.on("exit", killAll);
    living.add(this);
  }

  /** Notes the descendants. Once their parent is gone, nothing leads to them. */
  takeCensus(): void {
    const found = new Set([this.#leader]);
    for (const pid of found) {
      for (const child of childrenOf(pid)) {
        found.add(child);
        this.#known.add(child);
      }
    }
  }

  /** Whether anyone was there to get it. */
  signal(signal: NodeJS.Signals | 0): boolean {
    if (process.platform === "win32") {
      if (!send(this.#leader, 0)) return false;
      if (signal) spawnSync("taskkill", ["/pid", String(this.#leader), "/t", "/f"], { windowsHide: true });
      return true;
    }
    for (const pid of this.#known) {
      const state = stateOf(pid);
      if (!state) this.#known.delete(pid);
      // Members of the group get the signal below, and a second SIGTERM often means "skip the clean-up".
      else if (state.group !== this.#leader) send(pid, signal);
    }
    return send(-this.#leader, signal) || this.#known.size > 0;
  }

  async end(): Promise<void> {
    const deadline = performance.now() + TERM_GRACE_MS;
    let anyone = this.signal("SIGTERM");
    while (anyone && performance.now() < deadline) {
      await sleep(10);
      anyone = this.signal(0);
    }
    if (anyone) this.signal("SIGKILL");
    living.delete(this);
    if (living.size === 0) process.off("exit", killAll);
  }
}

function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** Empty for a process that is gone, and on systems without /proc. */
function childrenOf(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
      readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").split(" ").filter(Boolean).map(Number),
    );
  } catch {
    return [];
  }
}

/** Undefined once the process has ended, even if nobody has collected it. */
function stateOf(pid: number): { group: number } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const [state, , group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return state === "Z" ? undefined : { group: Number(group) };
  } catch {
    return undefined;
  }
}
