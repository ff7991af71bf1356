// Runs the built command as a user would, in a folder and with a HOME of its own.
import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { folder } from "./folder.ts";

export const BIN = fileURLToPath(new URL("../../dist/bin.cjs", import.meta.url));

/** `config` becomes agent.config.json. `api` is a stand-in, which the command's environment points to. */
export function project(config, { files = {}, api = undefined, env = {} } = {}) {
  const dir = folder({ ...(config && { "agent.config.json": config }), ...files });
  const home = folder();
  const state = join(home, "state");
  const fullEnv = { ...process.env, HOME: home, TOOLHELM_HOME: state, ...api?.env, ...env };

  /** `done` gives the exit code and output; `seen` is the output so far. */
  const start = (args, options = {}) => {
    const child = spawn(process.execPath, [BIN, ...args], {
      cwd: options.cwd ?? dir,
      env: { ...fullEnv, ...options.env },
    });
    child.stdin.on("error", () => {}).end(options.input);
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        seen[name] += text;
      });
    }
    const done = new Promise((resolve) =>
      child.on("close", (code, signal) => {
        const json = /^\{[^\n]*\}\n$/.test(seen.stdout) ? JSON.parse(seen.stdout) : undefined;
        resolve({ code, signal, ...seen, json });
      }),
    );
    return { child, seen, done };
  };
  const journalPath = () => {
    const names = readdirSync(join(state, "runs")).filter((name) => name.endsWith(".jsonl"));
    return join(state, "runs", names.sort().at(-1));
  };
  return {
    dir,
    state,
    env: fullEnv,
    start,
    cli: (...args) => start(args).done,
    read: (path) => readFileSync(join(dir, path), "utf8"),
    journalPath,
    /** The facts of the newest run. */
    facts: () =>
      readFileSync(journalPath(), "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
}
