// A server in a child process, spoken to over its stdin and stdout.

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import spawn from "cross-spawn";
import type { StdioLaunch } from "../../config/types.ts";
import { messageOf } from "../../core/errors.ts";
import { stringifyExact } from "../../core/json.ts";
import { errorCode } from "../../platform/files.ts";
import { within } from "../clock.ts";
import { type Link, MAX_MESSAGE_BYTES, TOO_LARGE, Unsent } from "../link.ts";
import { isUnnamedError, UnnamedErrors } from "../unnamed-errors.ts";
import { serverEnvironment } from "./environment.ts";
import { Framer } from "./framing.ts";
import { ProcessTree } from "./process-tree.ts";
import { Tail } from "./tail.ts";

/** How long a server has to leave by itself once its stdin is closed. */
const EOF_GRACE_MS = 300;
/** The same for one that may have something to save. */
const SAVE_SECONDS = 5;
/** Of replies to the server's own requests that it has not read. Each also costs about a kilobyte to queue. */
const BACKLOG = { mostBytes: 32 * 2 ** 20, overhead: 1024 };
/** How long to wait for a dead server's last words when a descendant keeps its pipes open. */
const DRAIN_MS = 100;
const BUSY_BYTES = 4096;
const LINES_QUOTED = 10;

export class StdioLink implements Link {
  readonly hasSession = true;
  finished = false;
  /** Set once the server has been sent a write. Told if the server then has to be killed. */
  onKill: ((text: string) => void) | undefined;
  readonly #unnamed = new UnnamedErrors();
  #backlog = 0;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #tree: ProcessTree | undefined;
  readonly #framer: Framer;
  readonly #stderr = new Tail({ shortenTraces: true });
  readonly #stray = new Tail();
  readonly #exited: Promise<void>;
  readonly #drained: Promise<void>;
  readonly #cleanUp: (() => Promise<void>) | undefined;
  #transport: Transport | undefined;
  #ending: string | undefined;
  #closing: Promise<void> | undefined;

  /** `cleanUp` runs once every process has ended. */
  constructor({ command, args, env, cwd }: StdioLaunch, cleanUp?: () => Promise<void>) {
    this.#cleanUp = cleanUp;
    const detached = process.platform !== "win32";
    const child = spawn(command, args, {
      cwd,
      env: serverEnvironment(env, command),
      detached,
      windowsHide: true,
    });
    this.#child = child as ChildProcessWithoutNullStreams;
    this.#tree = child.pid === undefined ? undefined : new ProcessTree(child.pid);
    this.#framer = new Framer({
      message: (message) => this.#receive(message),
      stray: (text) => this.#stray.write(`${text}\n`),
      flood: () => this.#end(`The server was stopped, as a line on its stdout ${TOO_LARGE}.`),
    });
    this.#drained = new Promise((resolve) => child.on("close", () => resolve()));
    this.#exited = new Promise((resolve) => {
      child.on("error", (error) => resolve(this.#end(spawnFailure(command, error))));
      child.on("exit", (code, signal) =>
        resolve(this.#end(`The server ${signal ? `was ended by ${signal}` : `exited with code ${code}`}.`)),
      );
    });
    // A failed write is reported to its own callback.
    child.stdin?.on("error", () => {});
    child.stderr?.setEncoding("utf8").on("data", (text: string) => this.#stderr.write(text));
    child.stdout?.on("close", () => this.close());
    child.stdout?.on("data", (chunk: Buffer) => {
      this.#framer.write(chunk);
      // Node would read megabytes in one go, and a flood of short lines would hold up timers and signals.
      if (chunk.length < BUSY_BYTES) return;
      child.stdout?.pause();
      setImmediate(() => child.stdout?.resume());
    });
  }

  /** False if the program could not be run at all. */
  get spawned(): boolean {
    return this.#tree !== undefined;
  }

  get lost(): string | undefined {
    return this.#closing && `${this.#ending ?? "The server closed its pipes."}${this.lastWords()}`;
  }

  get unnamedError(): Link["unnamedError"] {
    return this.#unnamed.last;
  }

  stopForNotReading(): void {
    this.#end("The server was stopped, as it no longer read what it was sent.");
  }

  /** Text to append to a failure, or nothing. */
  lastWords(): string {
    const { stderr, stray } = this.output();
    const quote = (stream: string, lines: string[]) =>
      lines.length > 0 ? [`Its last lines on ${stream}:`, ...lines.slice(-LINES_QUOTED)] : [];
    const lines = [...quote("stdout", stray), ...quote("stderr", stderr)];
    return lines.length > 0 ? ` ${lines.join("\n")}` : "";
  }

  output(): { stderr: string[]; stray: string[] } {
    const unfinished = this.#framer.unfinished().trim();
    return { stderr: this.#stderr.lines(), stray: [...this.#stray.lines(), unfinished].filter(Boolean) };
  }

  transport(): Transport {
    // The client library takes a transport for stdio if it has these two keys.
    const marks = { pid: this.#child.pid, stderr: null };
    const transport: Transport = {
      ...marks,
      start: async () => {},
      send: (message) => this.#send(message),
      close: async () => {
        if (this.#transport !== transport) return;
        this.#transport = undefined;
        transport.onclose?.();
      },
    };
    this.#transport = transport;
    return transport;
  }

  close(): Promise<void> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  async #send(message: JSONRPCMessage): Promise<void> {
    // Some servers end a line at these two as well, such as any that uses Node 24's readline.
    const json = stringifyExact(message).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
    const line = Buffer.from(`${json}\n`);
    if (line.length > MAX_MESSAGE_BYTES) throw new Unsent(`The request ${TOO_LARGE}.`);
    // A server that could not be spawned may have no pipes, and is about to say why.
    if (!this.spawned) await this.#exited;
    const weight = "method" in message ? 0 : line.length + BACKLOG.overhead;
    if (weight && this.#backlog > BACKLOG.mostBytes) this.stopForNotReading();
    this.#backlog += weight;
    this.#unnamed.sent(message);
    const failed =
      this.#closing || (await new Promise<unknown>((done) => this.#child.stdin.write(line, done)));
    this.#backlog -= weight;
    if (!failed) return;
    void this.close();
    throw new Unsent(this.lost);
  }

  #receive(message: JSONRPCMessage): void {
    this.#tree?.watch();
    try {
      const placed = this.#unnamed.received(message);
      if (!isUnnamedError(message)) this.#transport?.onmessage?.(message);
      for (const error of placed) this.#transport?.onmessage?.(error);
    } catch (error) {
      // The client library overflows the stack when it describes a deeply nested message that it did not expect.
      this.#stray.write(`(a message that could not be read: ${messageOf(error)})\n`);
    }
  }

  #end(reason: string): void {
    this.#ending ??= reason;
    void this.close();
  }

  async #stop(): Promise<void> {
    const { stdin, stdout, stderr } = this.#child;
    this.#tree?.takeCensus();
    stdin?.end();
    const onKill = this.#ending ? undefined : this.onKill;
    await within(onKill ? SAVE_SECONDS * 1000 : EOF_GRACE_MS, this.#exited);
    if (!this.#ending)
      onKill?.(
        `was still running ${SAVE_SECONDS} s after its input was closed, so it was killed. What it had not saved by then may be lost.`,
      );
    const ended = this.#tree?.end();
    await Promise.race([this.#exited, ended]);
    await within(DRAIN_MS, this.#drained);
    this.#framer.endLine();
    for (const pipe of [stdin, stdout, stderr]) pipe?.destroy();
    await this.#transport?.close();
    await ended;
    await this.#cleanUp?.();
    this.finished = true;
  }
}

function spawnFailure(command: string, error: Error): string {
  const code = errorCode(error);
  if (code === "EACCES") return `The command "${command}" is not an executable file.`;
  if (code === "EMFILE" || code === "ENFILE")
    return `The command "${command}" could not be run, as too many files are open. Raise \`ulimit -n\`, or run fewer tasks at once.`;
  if (code !== "ENOENT") return `The command "${command}" could not be run: ${error.message}.`;
  const fix = /\s/.test(command) ? 'Put its arguments in "args".' : "Install it, or give its full path.";
  return `The command "${command}" was not found. ${fix}`;
}
