// Runs one script in QuickJS, which has no files, network or environment. The process ends with the script,
// so only the handles that could add up are freed.
import type { MessagePort } from "node:worker_threads";
import variant from "@jitl/quickjs-wasmfile-release-sync";
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSHandle } from "quickjs-emscripten-core";
import { keyTwice } from "../../bridge/foreign-json.ts";
import { isObject, numberMark } from "../../core/json.ts";
import { markLongNumbers, repeatedKey } from "../../core/json-text.ts";
import { clip } from "../../core/text.ts";
import { compare, intl } from "./intl.ts";
import { roundedLiteral } from "./literals.ts";
import { PRELUDE } from "./prelude.ts";
import { CODE_LIMITS, type FromRunner, type ToRunner, tooSlow } from "./protocol.ts";

// Node's types leave WebAssembly to the DOM's.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
};

const PAGES_PER_MB = 16;
const STACK_BYTES = 1 << 20;
const NO_MEMORY = `The script ran out of memory (${CODE_LIMITS.memoryMb} MB). Keep only the fields that you need from each result.`;
const TOO_MANY_CALLS = `The script was stopped after ${CODE_LIMITS.calls} calls, the most that one may make. Do the rest in another.`;
const TOO_MUCH_PASSED = `The script's arguments passed ${CODE_LIMITS.argumentChars} characters in all. Do the rest in another.`;
const TOO_MUCH_OUTPUT = `The script's output passed ${CODE_LIMITS.outputChars} characters. Filter or sum up before you return or log.`;

/** What the prelude has the host do. Each gives an empty text if there is nothing to say. */
const TEXT_FUNCTIONS: Record<string, (text: string) => string> = {
  intl,
  markLongNumbers(json) {
    const marked = markLongNumbers(json, numberMark);
    return marked === json ? "" : marked;
  },
  repeatedKey(json) {
    const key = repeatedKey(json);
    return key === undefined ? "" : keyTwice(key);
  },
};

const lineIn = (stack: unknown) => Number(/script\.js:(\d+)/.exec(String(stack))?.[1]);

/** Undefined for a script that is spared the parser. Unwatched, it may send no id's rounded form at all. */
async function instrumented(code: string): Promise<string | undefined> {
  const watched = /\b\d\w*n\b|BigInt/.test(code) ? (await import("./watch.ts")).watched(code) : undefined;
  if (!/\basync\b|\bnew\s+Promise\b/.test(code)) return watched;
  return (await import("./track.ts")).tracked(watched ?? code);
}

export async function serveScript(port: MessagePort): Promise<void> {
  // QuickJS's own memory limit misses gradual growth, so the cap is on the memory that it lives in.
  const wasmMemory = new WebAssembly.Memory({
    initial: 16 * PAGES_PER_MB,
    maximum: CODE_LIMITS.memoryMb * PAGES_PER_MB,
  });
  const vm = (await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }))).newContext();
  vm.runtime.setMaxStackSize(STACK_BYTES);

  const send = (message: FromRunner) => stopped || port.postMessage(message);
  const fail = (text: string) => {
    send({ type: "done", text, isError: true });
    stopped = true;
  };
  let source: string[] = [];
  let [computeMs, spentMs, resumedAt] = [0, 0, 0];
  let [calls, open, printed, passed] = [0, 0, 0, 0];
  let stopped = false;
  let answer: QuickJSHandle | undefined;
  const overtime = () => spentMs + performance.now() - resumedAt > computeMs;
  const nearlyFull = () => wasmMemory.buffer.byteLength > CODE_LIMITS.memoryMb * 0.9 * 2 ** 20;

  function print(json: string, type: "log" | "note" | "done"): void {
    const text: string = JSON.parse(json);
    printed += text.length + 1;
    if (printed > CODE_LIMITS.outputChars) fail(TOO_MUCH_OUTPUT);
    else send({ type, text, isError: false });
  }

  function explain(thrown: QuickJSHandle): string {
    const late = overtime();
    vm.runtime.removeInterruptHandler();
    const error: unknown = vm.dump(thrown);
    const { name = "Error", message, stack } = isObject(error) ? error : { message: error, stack: "" };
    const line = lineIn(stack);
    const quoted = source[line - 1];
    let where = quoted === undefined ? "" : `\n  at line ${line}: ${clip(quoted.trim(), 200)}`;
    if (line > source.length) where = "\n  at the end of the script: look for a bracket that is left open";
    // With no room left even for an error, QuickJS throws null.
    if (message === "out of memory" || (!message && nearlyFull())) return NO_MEMORY + where;
    if (late) return tooSlow(computeMs);
    return `${name}: ${clip(String(message ?? JSON.stringify(error)), 4000)}${where}`;
  }

  const emit = vm.newFunction("emit", (typeHandle, jsonHandle, id) => {
    const [type, json] = [vm.getString(typeHandle), vm.getString(jsonHandle)];
    if (type === "log" || type === "note") return print(json, type);
    if (type === "computed") return void send({ type, json });
    passed += json.length;
    if (++calls > CODE_LIMITS.calls) return fail(TOO_MANY_CALLS);
    if (passed > CODE_LIMITS.argumentChars) return fail(TOO_MUCH_PASSED);
    open++;
    send({ type: type === "call" ? "call" : "read", id: vm.getNumber(id), json });
  });
  const host = vm.newObject();
  vm.setProp(host, "emit", emit);
  vm.setProp(host, "mark", vm.newString(numberMark()));
  vm.setProp(
    host,
    "compare",
    vm.newFunction("compare", (json) => vm.newNumber(compare(vm.getString(json)))),
  );
  for (const [name, work] of Object.entries(TEXT_FUNCTIONS)) {
    const lent = vm.newFunction(name, (handle) => {
      const given = vm.getString(handle);
      // Neither copy of a string notices when there is no room for it.
      const text = given ? work(given) : undefined;
      if (text === undefined || lackOfRoom(text)) throw new Error("out of memory");
      return vm.newString(text);
    });
    vm.setProp(host, name, lent);
  }
  const prelude = vm.callFunction(vm.evalCode(PRELUDE, "prelude.js").unwrap(), vm.undefined, host).unwrap();
  const invoke = (name: string, ...args: QuickJSHandle[]) =>
    vm.callFunction(vm.getProp(prelude, name), vm.undefined, args);
  /** newString() does not notice when there is no room, so QuickJS is asked for the room first. */
  const lackOfRoom = (text: string): QuickJSHandle | undefined =>
    text ? invoke("reserve", vm.newNumber(Buffer.byteLength(text) + 1)).error : undefined;
  // The script starts on the wrapper's line, so that line numbers are its own.
  const compile = (code: string) => vm.evalCode(`(async () => {${code}\n})`, "script.js");
  const failingLine = (code: string) => {
    const { error } = compile(code);
    return error && lineIn(vm.dump(error).stack);
  };

  /** Starts the script or hands it a reply. Gives what was thrown, if anything. */
  function advance(message: ToRunner, watchedCode?: string): QuickJSHandle | undefined {
    if (message.type === "stop") return void fail(message.text);
    if (message.type === "reply") {
      open--;
      const marked = markLongNumbers(message.json, numberMark);
      const full = lackOfRoom(marked);
      if (full) return full;
      const json = vm.newString(marked);
      const { error } = invoke("reply", vm.newNumber(message.id), json);
      json.dispose();
      return error;
    }
    ({ computeMs } = message);
    vm.runtime.setInterruptHandler(overtime);
    source = message.code.split("\n");
    const script = compile(message.code);
    const rounding = script.error ? undefined : roundedLiteral(message.code, failingLine);
    if (rounding) return void fail(rounding);
    // Watching nests the code more deeply, which the compiler may not bear.
    const watching = watchedCode === undefined || script.error ? script : compile(watchedCode);
    const running = script.error ? script : invoke("run", watching.error ? script.value : watching.value);
    if (!running.error) answer = running.value;
    return running.error;
  }

  port.on("message", async (message: ToRunner) => {
    const watchedCode = message.type === "run" ? await instrumented(message.code) : undefined;
    resumedAt = performance.now();
    const error = advance(message, watchedCode) ?? vm.runtime.executePendingJobs().error;
    const state = answer && !error ? vm.getPromiseState(answer) : undefined;
    if (error) fail(explain(error));
    else if (state?.type === "rejected") fail(explain(state.error));
    else if (overtime()) fail(tooSlow(computeMs));
    // As in Node, work that nobody awaited runs to its end.
    else if (open > 0) {
      if (state?.type === "fulfilled") send({ type: "returned" });
    } else {
      // Only now, since a script may start several calls and then await each in turn.
      const unhandled = invoke("throwUnhandled").error;
      if (unhandled) fail(explain(unhandled));
      else if (state?.type === "fulfilled") print(vm.getString(state.value), "done");
      else fail(nearlyFull() ? NO_MEMORY : "The script waits for a promise that nothing will settle.");
    }
    spentMs += performance.now() - resumedAt;
  });
}
