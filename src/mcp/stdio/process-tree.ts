// Ends a server together with every process that it started.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const TERM_GRACE_MS = 1000;
const CENSUS_DELAY_MS = 200;
const living = new Set<ProcessTree>();

/** The last resort, for a host that exits without closing its servers. */
function killAll(): void {
  for (const tree of living) {
    tree.takeCensus();
    tree.signal("SIGKILL");
  }
}

export class ProcessTree {
  readonly #leader: number;
  /** Descendants, which may have left the process group, as browsers do. Start times tell reused ids apart. */
  readonly #known = new Map<number, string>();
  #census: NodeJS.Timeout | undefined;

  /** `leader` must lead a process group of its own. */
  constructor(leader: number) {
    this.#leader = leader;
    if (living.size === 0) process.on("exit", killAll);
    living.add(this);
  }

  /** The server has been at work. A census soon after finds what a later crash would leave behind. */
  watch(): void {
    this.#census ??= setTimeout(() => this.takeCensus(), CENSUS_DELAY_MS).unref();
  }

  /** Notes the descendants. Once their parent is gone, nothing leads to them. */
  takeCensus(): void {
    clearTimeout(this.#census);
    this.#census = undefined;
    const found = new Set([this.#leader, ...this.#survivors().map(({ pid }) => pid)]);
    for (const pid of found) {
      for (const child of childrenOf(pid)) {
        found.add(child);
        this.#known.set(child, stateOf(child)?.born ?? "");
      }
    }
  }

  #survivors(): { pid: number; group: number }[] {
    return [...this.#known].flatMap(([pid, born]) => {
      const state = stateOf(pid);
      if (state?.born === born) return { pid, group: state.group };
      this.#known.delete(pid);
      return [];
    });
  }

  /** Whether anyone was there to get it. */
  signal(signal: NodeJS.Signals | 0): boolean {
    if (process.platform === "win32") {
      if (!send(this.#leader, 0)) return false;
      if (signal) spawnSync("taskkill", ["/pid", String(this.#leader), "/t", "/f"], { windowsHide: true });
      return true;
    }
    // Members of the group get the signal below, and a second SIGTERM often means "skip the clean-up".
    for (const { pid, group } of this.#survivors()) if (group !== this.#leader) send(pid, signal);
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
    clearTimeout(this.#census);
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
function stateOf(pid: number): { group: number; born: string } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : { group: Number(fields[2]), born: fields[19] ?? "" };
  } catch {
    return undefined;
  }
}
