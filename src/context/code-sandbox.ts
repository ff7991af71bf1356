// Runs one script in QuickJS, which has no files, network or environment. The process ends with the script,
// so only the handles that could add up are freed.
import type { MessagePort } from "node:worker_threads";
import variant from "@jitl/quickjs-wasmfile-release-sync";
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSHandle } from "quickjs-emscripten-core";
import { isObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { PRELUDE } from "./code-prelude.ts";
import { CODE_LIMITS, type FromRunner, type ToRunner, tooSlow } from "./code-protocol.ts";

// Node's types leave WebAssembly to the DOM's.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
};

const PAGES_PER_MB = 16;
const STACK_BYTES = 1 << 20;
const NO_MEMORY = `The script ran out of memory (${CODE_LIMITS.memoryMb} MB). Keep only the fields that you need from each result.`;

export async function serveScript(port: MessagePort): Promise<void> {
  // QuickJS's own memory limit misses gradual growth, so the cap is on the memory that it lives in.
  const wasmMemory = new WebAssembly.Memory({
    initial: 16 * PAGES_PER_MB,
    maximum: CODE_LIMITS.memoryMb * PAGES_PER_MB,
  });
  const vm = (await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }))).newContext();
  vm.runtime.setMaxStackSize(STACK_BYTES);

  const send = (message: FromRunner) => port.postMessage(message);
  const fail = (text: string) => send({ type: "done", text, isError: true });
  let source: string[] = [];
  let [computeMs, spentMs, resumedAt] = [0, 0, 0];
  let [calls, open, printed] = [0, 0, 0];
  let answer: QuickJSHandle | undefined;
  const overtime = () => spentMs + performance.now() - resumedAt > computeMs;
  vm.runtime.setInterruptHandler(overtime);

  function print(json: string, type: "log" | "done"): void {
    if (printed > CODE_LIMITS.outputChars) return;
    const text: string = JSON.parse(json);
    printed += text.length + 1;
    if (printed <= CODE_LIMITS.outputChars) send({ type, text, isError: false });
    else
      fail(
        `The script's output passed ${CODE_LIMITS.outputChars} characters. Filter or sum up before you return or log.`,
      );
  }

  function explain(thrown: QuickJSHandle): string {
    const error: unknown = overtime() ? undefined : vm.dump(thrown);
    if (error === undefined && overtime()) return tooSlow(computeMs);
    const { name = "Error", message, stack } = isObject(error) ? error : { message: error, stack: "" };
    const nearlyFull = wasmMemory.buffer.byteLength > CODE_LIMITS.memoryMb * 0.9 * 2 ** 20;
    if (message === "out of memory" || (nearlyFull && !message)) return NO_MEMORY;
    const line = Number(/script\.js:(\d+)/.exec(String(stack))?.[1]);
    const quoted = source[line - 1];
    const where = quoted === undefined ? "" : `\n  at line ${line}: ${clip(quoted.trim(), 200)}`;
    return `${name}: ${clip(String(message ?? JSON.stringify(error)), 4000)}${where}`;
  }

  const emit = vm.newFunction("emit", (typeHandle, jsonHandle, id) => {
    const [type, json] = [vm.getString(typeHandle), vm.getString(jsonHandle)];
    if (type === "log") print(json, "log");
    else if (++calls <= CODE_LIMITS.calls) {
      open++;
      send({ type: type === "call" ? "call" : "read", id: vm.getNumber(id), json });
    } else if (calls === CODE_LIMITS.calls + 1) {
      fail(
        `The script was stopped after ${CODE_LIMITS.calls} calls, the most that one may make. Those calls were made: do the rest in another script.`,
      );
    }
  });
  resumedAt = Number.POSITIVE_INFINITY;
  const prelude = vm.callFunction(vm.evalCode(PRELUDE, "prelude.js").unwrap(), vm.undefined, emit).unwrap();

  function advance(message: ToRunner): QuickJSHandle | undefined {
    if (message.type === "reply") {
      open--;
      const json = vm.newString(message.json);
      const { error } = vm.callFunction(
        vm.getProp(prelude, "reply"),
        vm.undefined,
        vm.newNumber(message.id),
        json,
      );
      json.dispose();
      return error;
    }
    ({ computeMs } = message);
    source = message.code.split("\n");
    // The script starts on the wrapper's line, so that line numbers are its own.
    const script = vm.evalCode(`(async () => {${message.code}\n})`, "script.js");
    const running = script.error
      ? script
      : vm.callFunction(vm.getProp(prelude, "run"), vm.undefined, script.value);
    if (!running.error) answer = running.value;
    return running.error;
  }

  port.on("message", (message: ToRunner) => {
    resumedAt = performance.now();
    const error = advance(message) ?? vm.runtime.executePendingJobs().error;
    const state = answer && !error ? vm.getPromiseState(answer) : undefined;
    if (error) fail(explain(error));
    else if (state?.type === "rejected") fail(explain(state.error));
    else if (state?.type === "fulfilled") print(vm.getString(state.value), "done");
    else if (overtime()) fail(tooSlow(computeMs));
    else if (open === 0) fail("The script waits for a promise that nothing will settle.");
    spentMs += performance.now() - resumedAt;
  });
}
