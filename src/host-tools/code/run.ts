// Runs the model's JavaScript in a child process, and makes the tool calls that it asks for.
import { spawn } from "node:child_process";
import { NO_OUTPUT } from "../../bridge/result.ts";
import { mapOf } from "../../bridge/subschemas.ts";
import { messageOf } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json.ts";
import { clip, plural } from "../../core/text.ts";
import { packageFile } from "../../platform/paths.ts";
import { CODE_LIMITS, type FromRunner, type ToRunner } from "./protocol.ts";

export interface CodeHost {
  /** Throws if the call failed or was refused. The script sees the message. */
  call(name: string, args: JsonObject): Promise<{ text: string; data?: unknown }>;
  readResult(id: string): Promise<string>;
  signal?: AbortSignal;
  computeMs?: number;
}

interface Outcome {
  text: string;
  isError: boolean;
}

/** Never rejects, and resolves only when every call that the script started has settled. */
export async function runCode(code: string, host: CodeHost): Promise<Outcome> {
  const { signal, computeMs = CODE_LIMITS.computeMs } = host;
  if (signal?.aborted) return { text: "The script was cancelled before it started.", isError: true };
  const child = spawn(process.execPath, [packageFile("dist", "code-runner.js")], {
    env: {},
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    serialization: "advanced",
    // Ctrl-C in a terminal reaches the script through `signal` alone.
    detached: process.platform !== "win32",
  });
  // A send can fail only if the child is gone, which "close" reports.
  const send = (message: ToRunner) => child.send?.(message, () => {});
  const logs: string[] = [];
  const started: Promise<void>[] = [];
  const lateFailures: string[] = [];
  let [returned, ended] = [false, false];
  let calls = 0;

  async function answer({ type, id, json }: Extract<FromRunner, { id: number }>): Promise<void> {
    if (type === "call") calls++;
    try {
      const [name, args] = JSON.parse(json) as unknown[];
      const { text, data } =
        type === "call"
          ? await host.call(String(name), mapOf(args))
          : { text: await host.readResult(String(name)), data: undefined };
      if (!ended)
        send({ type: "reply", id, json: JSON.stringify({ text: text === NO_OUTPUT ? "" : text, data }) });
    } catch (error) {
      if (returned || ended) lateFailures.push(messageOf(error));
      if (!ended) send({ type: "reply", id, json: JSON.stringify({ error: messageOf(error) }) });
    }
  }

  const outcome = await new Promise<Outcome>((resolve) => {
    const cancel = () => end("The script was cancelled.");
    function end(text: string, isError = true): void {
      ended = true;
      signal?.removeEventListener("abort", cancel);
      child.kill("SIGKILL");
      resolve({ text, isError });
    }
    signal?.addEventListener("abort", cancel);
    child.on("error", (error) => end(`The script could not be started: ${error.message}`));
    child.on("close", (status, killedBy) => end(`The script's process ended early (${killedBy ?? status}).`));
    child.on("message", (message: FromRunner) => {
      if (ended) return;
      if (message.type === "done") end(message.text, message.isError);
      else if (message.type === "log") logs.push(message.text);
      else if (message.type === "returned") returned = true;
      else started.push(answer(message));
    });
    send({ type: "run", code, computeMs });
  });
  await Promise.all(started);

  const parts = [...logs, outcome.text];
  if (outcome.isError && calls > 0)
    parts.push(`It had made ${plural(calls, "call")}, and nothing was undone.`);
  if (lateFailures[0] !== undefined) {
    const count = plural(lateFailures.length, "call");
    parts.push(`${count} failed after the script had ended. The first: ${clip(lateFailures[0], 500)}`);
  }
  const text =
    parts.filter(Boolean).join("\n").trimEnd() ||
    "The script returned nothing. Use `return` to give an answer.";
  return { text: text.toWellFormed(), isError: outcome.isError };
}
