// Runs the model's JavaScript in a child process, and makes the tool calls that it asks for.
import { spawn } from "node:child_process";
import { mapOf } from "../../bridge/subschemas.ts";
import { messageOf } from "../../core/errors.ts";
import { type JsonObject, stringifyExact } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import { type KeptValue, whyNoText } from "../../core/result-value.ts";
import { clip, plural } from "../../core/text.ts";
import { packageFile } from "../../platform/paths.ts";
import { LongIds } from "./long-ids.ts";
import { CODE_LIMITS, type FromRunner, type ToRunner } from "./protocol.ts";

export interface CodeHost {
  /** Throws if the call failed or was refused. The script sees the message. */
  call(name: string, args: JsonObject): Promise<KeptValue>;
  /** Told of a call that is not made, since its arguments would not arrive as the script meant them. */
  refuse?(name: string, why: string): Promise<unknown>;
  /** Why these arguments cannot be sent, if the host knows a reason of its own. */
  flawIn?(args: JsonObject): string | undefined;
  readResult(id: string): Promise<KeptValue>;
  signal?: AbortSignal;
  /** Ends the script with the reason as its error. Unlike `signal`, it lets in the calls that it has asked for. */
  stop?: AbortSignal;
  computeMs?: number;
}

interface Outcome {
  text: string;
  isError: boolean;
  notes?: string[];
  /** `text` holds a returned value, and other lines too. */
  mixed?: boolean;
  script?: { log: string; output: string };
}

/** Never rejects, and resolves only when every call that the script started has settled. */
export async function runCode(code: string, host: CodeHost): Promise<Outcome> {
  const { signal, stop, computeMs = CODE_LIMITS.computeMs } = host;
  if (signal?.aborted) return { text: "The script was cancelled before it started.", isError: true };
  const child = spawn(process.execPath, [packageFile("dist", "code-runner.js")], {
    env: { TZ: process.env.TZ },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    serialization: "advanced",
    // Ctrl-C in a terminal reaches the script through `signal` alone.
    detached: process.platform !== "win32",
  });
  // A send can fail only if the child is gone, which "close" reports.
  const send = (message: ToRunner) => child.send?.(message, () => {});
  const logs: string[] = [];
  const notes: string[] = [];
  const started: Promise<void>[] = [];
  const lateFailures: string[] = [];
  let [returned, ended] = [false, false];
  let calls = 0;

  const ids = new LongIds(code);

  async function call(json: string): Promise<KeptValue> {
    const [name, given, unsendable] = parseExact(json) as [string, unknown, string?];
    const args = mapOf(given);
    const rounded = ids.roundedIn(json);
    const flaw = unsendable ?? (rounded && `an argument holds ${rounded}`) ?? host.flawIn?.(args);
    if (flaw === undefined) {
      calls++;
      return host.call(name, args);
    }
    await host.refuse?.(name, flaw);
    throw new Error(`The call was not made: ${flaw}`);
  }

  async function answer({ type, id, json }: Extract<FromRunner, { id: number }>): Promise<void> {
    try {
      const value = await (type === "call" ? call(json) : host.readResult(JSON.parse(json)[0]));
      if (ended || stop?.aborted) return;
      const reply = stringifyExact(forScript(value));
      ids.note(reply);
      send({ type: "reply", id, json: reply });
    } catch (error) {
      if (stop?.aborted) return;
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
    stop?.addEventListener("abort", () => send({ type: "stop", text: stop.reason }));
    child.on("error", (error) => end(`The script could not be started: ${error.message}`));
    child.on("close", (status, killedBy) => end(`The script's process ended early (${killedBy ?? status}).`));
    child.on("message", (message: FromRunner) => {
      if (ended) return;
      if (message.type === "done") end(message.text, message.isError);
      else if (message.type === "log") logs.push(message.text);
      else if (message.type === "note") notes.push(message.text);
      else if (message.type === "computed") ids.noteComputed(JSON.parse(message.json));
      else if (message.type === "returned") returned = true;
      else if ("id" in message) started.push(answer(message));
    });
    send({ type: "run", code, computeMs });
  });
  await Promise.all(started);

  const parts = [...logs, outcome.text];
  if (outcome.isError && calls > 0 && !stop?.aborted)
    parts.push(`It had made ${plural(calls, "call")}, and nothing was undone.`);
  if (lateFailures[0] !== undefined) {
    const count = plural(lateFailures.length, "call");
    parts.push(`${count} failed after the script had ended. The first: ${clip(lateFailures[0], 500)}`);
  }
  const text = parts.filter(Boolean).join("\n");
  const rounded = outcome.isError ? undefined : ids.roundedIn(text);
  if (rounded) notes.push(`The output holds ${rounded}`);
  const mixed = !outcome.isError && outcome.text !== "" && outcome.text !== text;
  const script = { log: logs.join("\n"), output: outcome.text };
  return {
    text,
    isError: outcome.isError,
    script,
    ...(notes.length > 0 && { notes }),
    ...(mixed && { mixed }),
  };
}

/** What the prelude makes a result of. */
function forScript(value: KeptValue) {
  const { text, data, files: media, dataFlaw: noData } = value;
  const noText = text === undefined ? `${whyNoText(value)}${media ? " See its media." : ""}` : undefined;
  return { text, data, media, noText, noData };
}
