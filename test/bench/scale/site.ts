// A folder with a home and a config, in which whole processes are timed against a stand-in on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { startApi } from "../../support/api/index.ts";
import { sum } from "../measure.ts";

const PROBE = join(import.meta.dirname, "probe.cjs");
const TIMEOUT_MS = 120_000;
/** A command is repeated until it has had its runs or this much time. */
const ENOUGH_MS = 1200;

export const cli = (...args) => [join(import.meta.dirname, "../../../dist/bin.cjs"), ...args];
export const library = (...args) => [join(import.meta.dirname, "library.mjs"), ...args];

export class Site {
  /** By label, in the order of measurement. */
  figures = new Map();

  constructor({ scratch, runs }) {
    this.dir = mkdtempSync(join(scratch, "scale-"));
    this.runs = runs;
    this.usage = join(this.dir, "usage");
    // Nothing of the caller's environment gets through: no credential, proxy or Node option.
    this.env = {
      PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
      HOME: scratch,
      TMPDIR: scratch,
      TOOLHELM_HOME: join(this.dir, "state"),
      BENCH_USAGE: this.usage,
    };
  }

  write(name, content) {
    const path = join(this.dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    return path;
  }

  /** `catalog` is `{ server: tools[] }`. */
  configure(catalog, more = {}) {
    const server = ([name, tools]) => {
      const args = [join(import.meta.dirname, "../server.mjs"), this.write(`${name}.json`, tools)];
      return [name, { command: process.execPath, args, shared: true }];
    };
    this.write("agent.config.json", {
      mcpServers: Object.fromEntries(Object.entries(catalog).map(server)),
      permissions: { allow: ["*"] },
      limits: { maxTurns: 10_000, maxCostUsd: 10_000 },
      ...more,
    });
  }

  /** One of toolhelm's own servers, whose time and memory count with the host's. */
  builtin(name, ...args) {
    const env = { NODE_OPTIONS: `--require ${JSON.stringify(PROBE)}`, BENCH_USAGE: this.usage };
    this.configure({}, { mcpServers: { [name]: { builtin: name, args, env } } });
  }

  /** Keeps the best of each figure. `expect` must be in the output; `model` makes a script for each run. */
  async time(label, args, expect, options = {}) {
    const samples = [];
    const began = performance.now();
    do samples.push(await this.once(args, expect, options));
    while (samples.length < this.runs && performance.now() - began < ENOUGH_MS);
    const best = (key) => Math.min(...samples.map((sample) => sample[key]));
    this.figures.set(label, { ms: best("ms"), cpuMs: best("cpuMs"), megabytes: best("megabytes") });
  }

  /** The command, then the same through the library. */
  async timeBoth(label, args, expect, options) {
    await this.time(label, cli(...args), expect, options);
    await this.time(`${label}, library`, library(...args), expect, options);
  }

  async once(args, expect, { model = () => [], stdin = devNull, before, overlaps = false } = {}) {
    before?.();
    writeFileSync(this.usage, "");
    let standInMs = 0;
    const api = await startApi(model(), {
      keepRequests: false,
      onTiming(received, answered) {
        // With many runs in flight the host works on meanwhile, so nothing is taken off.
        if (!overlaps) standInMs += answered - received;
      },
    });
    const input = openSync(stdin, "r");
    const launch = performance.now();
    const child = spawn(process.execPath, ["--require", PROBE, ...args], {
      cwd: this.dir,
      env: { ...this.env, ...api.env },
      stdio: [input, "pipe", "pipe"],
      timeout: TIMEOUT_MS,
    });
    const output = Promise.all([text(child.stdout), text(child.stderr)]);
    const [status, signal] = await once(child, "exit");
    const ms = performance.now() - launch - standInMs;
    const [stdout, stderr] = await output;
    closeSync(input);
    await api.close();
    if (status !== 0 || api.refused.length > 0 || !stdout.includes(expect)) {
      const said = [api.refused[0], stdout.slice(-500), stderr.slice(-500)].filter(Boolean).join("\n");
      throw new Error(
        `"${args.slice(1).join(" ")}" ended with ${signal ?? status}; wanted "${expect}":\n${said}`,
      );
    }
    const used = readFileSync(this.usage, "utf8").trim().split("\n").map(JSON.parse);
    return { ms, cpuMs: sum(used.map(([cpu]) => cpu)), megabytes: sum(used.map(([, peak]) => peak)) };
  }
}
