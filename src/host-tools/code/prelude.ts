// The JavaScript that runs inside QuickJS ahead of a script, and gives it call, readResult and console.
import { PRELUDE_INTL } from "./prelude-intl.ts";
import { PRELUDE_JSON } from "./prelude-json.ts";
import { PRELUDE_REJECTIONS } from "./prelude-rejections.ts";
import { PRELUDE_WATCH } from "./prelude-watch.ts";

/** Evaluates to a function that takes the host's functions and gives `{ run, reserve, reply, throwUnhandled }`. */
export const PRELUDE = `(host) => {
  const { emit } = host;
  const { stringify } = JSON;
  const { revive, show, sendable } = (${PRELUDE_JSON})(host);
  (${PRELUDE_INTL})(host);
  const tellComputed = (${PRELUDE_WATCH})(host);
  const { track, throwUnhandled } = (${PRELUDE_REJECTIONS})();
  const waiting = new Map();
  let lastId = 0;

  const showSafely = (value) => {
    try { return show(value); } catch (error) { return "[" + error.message + "]"; }
  };

  const dataIn = (text) => {
    let value;
    try { value = JSON.parse(text); } catch (error) { if (error instanceof SyntaxError) return; throw error; }
    const repeated = host.repeatedKey(text);
    if (repeated) throw new Error("In this result, " + repeated + " JSON.parse(text) keeps the last.");
    return value;
  };

  // Text is parsed on first use, which spares the memory when a script reads only the text.
  const result = ({ text, data, media = [], noText, noData }) => {
    const made = {};
    const lazy = (key, get, enumerable) => {
      const set = (value) => Object.defineProperty(made, key, { value, writable: true, enumerable: true });
      Object.defineProperty(made, key, { get: () => set(get())[key], set, enumerable, configurable: true });
    };
    const refuse = (key, why) => lazy(key, () => { throw new Error("This result has no " + key + ". " + why); }, false);
    if (noText) refuse("text", noText);
    else made.text = text;
    if (noData) refuse("data", noData);
    else if (data !== undefined || noText) made.data = data;
    else lazy("data", () => dataIn(text), true);
    return Object.defineProperty(made, "media", { value: media, writable: true, enumerable: media.length > 0 });
  };

  const ask = async (type, request) => {
    // Made now, so that its stack has the script's line.
    const failure = new Error();
    const id = ++lastId;
    let json;
    // The host is told of a call that cannot be made, or a script that caught the error would hide it.
    try { json = sendable(request); } catch (error) { json = stringify([request[0], {}, String(error?.message)]); }
    tellComputed();
    emit(type, json, id);
    const reply = revive(await new Promise((resolve) => waiting.set(id, resolve)));
    if (reply.error === undefined) return result(reply);
    failure.message = reply.error;
    throw failure;
  };

  const call = async (name, args) => {
    args ??= {};
    if (typeof name !== "string" || typeof args !== "object" || Array.isArray(args) || args instanceof Promise) {
      throw new TypeError('call takes a name and an object: call("server.tool", { key: value })');
    }
    return ask("call", [name, args]);
  };
  globalThis.call = (name, args) => track(call(name, args));
  globalThis.readResult = (id) => track(ask("read", [String(id)]));
  const log = (...values) => emit("log", stringify(values.map(showSafely).join(" ")), 0);
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };

  return {
    run: async (script) => {
      const value = await script();
      tellComputed();
      return stringify(value === undefined ? "" : show(value));
    },
    throwUnhandled,
    reserve: (bytes) => void new ArrayBuffer(bytes),
    reply: (id, json) => {
      waiting.get(id)(json);
      waiting.delete(id);
    },
  };
}`;
