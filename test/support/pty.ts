// Runs the built command in a real pseudo-terminal, from the system's `script`, and reads its screen.
import { spawn } from "node:child_process";
import xterm from "@xterm/headless";
import { expect, onTestFinished, vi } from "vitest";
import { shellWord } from "../../src/terminal/print.ts";
import { BIN } from "./cli.ts";

export const KEY = {
  enter: "\r",
  up: "\x1b[A",
  down: "\x1b[B",
  left: "\x1b[D",
  escape: "\x1b",
  ctrlC: "\x03",
  ctrlD: "\x04",
};

/** `place` is what `project()` gives. */
export function inTerminal(place, args, { columns = 100, rows = 30, env = {} } = {}) {
  const command = `stty cols ${columns} rows ${rows}; exec ${[process.execPath, BIN, ...args].map(shellWord).join(" ")}`;
  const script =
    process.platform === "linux" ? 'script -qefc "$0" /dev/null' : 'script -q /dev/null sh -c "$0"';
  // BSD's script refuses the socket that Node gives a child for stdin, so cat stands between.
  const child = spawn("sh", ["-c", `cat | { ${script}; echo "exit $?" >&2; }`, command], {
    cwd: place.dir,
    detached: true,
    env: {
      ...place.env,
      SHELL: "/bin/sh",
      TERM: "xterm-256color",
      NO_COLOR: undefined,
      FORCE_COLOR: undefined,
      CI: undefined,
      ...env,
    },
  });
  const terminal = new xterm.Terminal({ cols: columns, rows, scrollback: 10_000, allowProposedApi: true });
  let raw = "";
  child.stdin.on("error", () => {});
  child.stdout.setEncoding("utf8").on("data", (text) => {
    raw += text;
    terminal.write(text);
  });
  let status = "";
  child.stderr.on("data", (text) => {
    status += text;
    child.stdin.end();
  });
  const exited = new Promise((resolve) =>
    child.on("close", () => terminal.write("", () => resolve(Number(/exit (\d+)/.exec(status)?.[1])))),
  );
  onTestFinished(async () => {
    if (!status && !child.signalCode) process.kill(-child.pid, "SIGKILL");
    await exited;
  });

  /** What a person would see, scrollback included. */
  const screen = () => {
    const { active } = terminal.buffer;
    const lines = Array.from({ length: active.length }, (_, i) =>
      active.getLine(i).translateToString().trimEnd(),
    );
    return lines.join("\n").trimEnd();
  };
  const see = (wanted) =>
    vi.waitFor(() => expect(screen()).toMatch(wanted), { timeout: 20_000, interval: 15 });
  const type = (keys) => void child.stdin.write(keys);
  return {
    screen,
    see,
    type,
    exited,
    raw: () => raw,
    /** As when its window is closed. */
    hangUp: () => process.kill(-child.pid, "SIGKILL"),
    /** Waits for the prompt that is open to hold `question`, then types. */
    async answer(question, keys) {
      await see(new RegExp(`◆ +${question}[^◇■]*$`));
      type(keys);
    },
    /** Waits for the chat's empty prompt, and sends a line. */
    async say(line) {
      await see(/\n>$/);
      const before = screen();
      type(line + KEY.enter);
      await vi.waitFor(() => expect(screen()).not.toBe(before), { timeout: 20_000, interval: 15 });
    },
  };
}
