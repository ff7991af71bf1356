// The JavaScript that runs inside QuickJS ahead of a script, and gives it call, readResult and console.

/** Evaluates to a function that takes the host's `emit(type, json, id)` and gives `{ run, reserve, reply }`. */
export const PRELUDE = String.raw`(emit) => {
  const { parse, stringify } = JSON;
  const waiting = new Map();
  let lastId = 0;

  const replacer = (key, value) =>
    value instanceof Map ? Object.fromEntries(value)
    : value instanceof Set ? [...value]
    : value instanceof Promise ? "[a Promise: await it]"
    : value instanceof Error || typeof value === "bigint" ? String(value)
    : value;
  const show = (value) =>
    typeof value !== "object" || value instanceof Error ? String(value) : stringify(value, replacer);
  const showSafely = (value) => {
    try { return show(value); } catch (error) { return "[" + error.message + "]"; }
  };

  // Text is parsed on first use, which spares the memory when a script reads only the text.
  const result = ({ text, data }) => data !== undefined ? { text, data } : {
    text,
    get data() {
      let value;
      try { value = parse(text.replace(/^\ufeff/, "")); } catch (error) { if (!(error instanceof SyntaxError)) throw error; }
      return (this.data = value);
    },
    set data(value) { Object.defineProperty(this, "data", { value, writable: true }); },
  };

  const ask = async (type, request) => {
    // Made now, so that its stack has the script's line.
    const failure = new Error();
    const id = ++lastId;
    emit(type, stringify(request), id);
    const reply = parse(await new Promise((resolve) => waiting.set(id, resolve)));
    if (reply.error === undefined) return result(reply);
    failure.message = reply.error;
    throw failure;
  };

  globalThis.call = async (name, args) => {
    args ??= {};
    if (typeof name !== "string" || typeof args !== "object" || Array.isArray(args) || args instanceof Promise) {
      throw new TypeError('call takes a name and an object: call("server.tool", { key: value })');
    }
    return ask("call", [name, args]);
  };
  globalThis.readResult = (id) => ask("read", [String(id)]);
  const log = (...values) => emit("log", stringify(values.map(showSafely).join(" ")), 0);
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };

  return {
    run: async (script) => {
      const value = await script();
      return stringify(value === undefined ? "" : show(value));
    },
    reserve: (bytes) => void new ArrayBuffer(bytes),
    reply: (id, json) => {
      waiting.get(id)(json);
      waiting.delete(id);
    },
  };
}`;
