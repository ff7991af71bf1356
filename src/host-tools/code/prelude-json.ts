// The part of a script's prelude that carries values in and out of QuickJS unchanged, or throws.

/**
 * Evaluates to a function that takes the host's functions, mends the script's own JSON, and gives
 * `{ revive, show, sendable }`. A long integer is a BigInt. A long decimal must be a number to be of use, so its
 * digits are remembered by the place that it was read into.
 */
export const PRELUDE_JSON = String.raw`({ emit, mark, markLongNumbers }) => {
  const { parse, stringify } = JSON;
  const marks = new RegExp('"' + mark + '([^"]*)"', "g");
  const digitsAt = new WeakMap();
  const roundedFrom = new Map();

  const numberAt = (holder, key, text) => {
    if (/^-?\d+$/.test(text)) return BigInt(text);
    const value = Number(text);
    if (roundedFrom.size === 0) {
      const note = "A script computes with about 16 digits, so it took " + text.slice(0, 100) + " as " + value;
      emit("note", stringify(note + ", and rounded any other such decimal too."), 0);
    }
    roundedFrom.set(value, text);
    if (!digitsAt.has(holder)) digitsAt.set(holder, new Map());
    digitsAt.get(holder).set(key, text);
    return value;
  };

  const revive = (json, reviver) => !json.includes(mark) ? parse(json, reviver) : parse(json, function (key, read) {
    const value = typeof read === "string" && read.startsWith(mark) ? numberAt(this, key, read.slice(mark.length)) : read;
    return typeof reviver === "function" ? reviver.call(this, key, value) : value;
  });

  const write = (root, replace, space) => {
    let marked = false;
    const json = stringify(root, function (key, given) {
      const read = typeof given === "number" ? digitsAt.get(this)?.get(key) : undefined;
      const kept = read !== undefined && Object.is(Number(read), given);
      const value = replace(given, key, this, kept);
      const digits =
        typeof value === "bigint" ? String(value)
        : kept && Object.is(value, given) ? read
        : Object.is(value, -0) ? "-0"
        : undefined;
      if (digits === undefined) return value;
      marked = true;
      return mark + digits;
    }, space);
    return marked ? json.replace(marks, "$1") : json;
  };

  JSON.parse = (text, reviver) => {
    const json = String(text).replace(/^\ufeff/, "");
    const plain = parse(json);
    const marked = markLongNumbers(json);
    return marked || reviver ? revive(marked || json, reviver) : plain;
  };

  JSON.stringify = (root, replacer, space) => {
    if (Array.isArray(replacer)) return stringify(root, replacer, space);
    const replaces = typeof replacer === "function";
    // The plain way is several times quicker, and throws on a BigInt.
    if (!replaces && roundedFrom.size === 0) try { return stringify(root, null, space); } catch {}
    return write(root, (value, key, holder) => (replaces ? replacer.call(holder, key, value) : value), space);
  };

  const opened = (value) => value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value;
  const isNotFinite = (value) => typeof value === "number" && !Number.isFinite(value);

  const shown = (value, key, holder, kept) =>
    value instanceof Promise ? "[a Promise: await it]"
    : value instanceof Error || (isNotFinite(value) && !kept) ? String(value)
    : opened(value);

  /** What JSON would change or lose of an argument. */
  const lossIn = (value, key, holder) => {
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (value === null && holder[key] instanceof Date) return "an invalid Date";
    if (value === undefined) return Array.isArray(holder) ? "undefined" : undefined;
    if (typeof value !== "number") return /^(Object|Array|String|Boolean|BigInt|Null|Map|Set)$/.test(kind) ? undefined : "a value of type " + kind + ", which JSON cannot hold";
    if (roundedFrom.has(value))
      return value + ", rounded from " + roundedFrom.get(value).slice(0, 100) + ". Pass on the object that holds it, or make this call outside run_code";
    if (isNotFinite(value)) return value + ", which JSON cannot hold";
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21)
      return value + ", which may have been rounded. Keep a long integer as a BigInt";
  };

  return {
    revive,
    show: (value) => typeof value !== "object" || value instanceof Error ? String(value) : write(value, shown),
    sendable: (request) => write(request, (value, key, holder, kept) => {
      const loss = kept ? undefined : lossIn(value, key, holder);
      if (loss) throw new TypeError((Array.isArray(holder) ? "item " + key : stringify(key)) + " is " + loss + ".");
      return opened(value);
    }),
  };
}`;
