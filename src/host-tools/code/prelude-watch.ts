// The part of a script's prelude that collects the long numbers which a watched script computes.

export const WATCH = "__toolhelmWatch";
const MOST_NUMBERS = 100_000;

/**
 * Evaluates to a function that defines WATCH, and gives one that tells the host what is new. Of BigInts, only those
 * that could pass for a double matter.
 */
export const PRELUDE_WATCH = `({ emit }) => {
  const [{ stringify }, toBigInt, toNumber] = [JSON, BigInt, Number];
  const known = new Set();
  let fresh = [];

  const note = (kind, digits) => {
    if (known.size >= ${MOST_NUMBERS} || known.has(kind + digits)) return;
    known.add(kind + digits);
    fresh.push([kind, digits]);
    if (known.size === ${MOST_NUMBERS}) fresh.push(["unknown", ""]);
  };
  const isLong = (double) => double > 9007199254740991 && double < 1e21;

  globalThis.${WATCH} = (value, how) => {
    // A converter that is handed on, as in ids.map(Number), is called out of sight.
    if (typeof value === "function") note("unknown", "");
    else if (typeof value === "number") {
      const size = value < 0 ? -value : value;
      if (isLong(size)) note("double", "" + size);
    } else if (typeof value === "bigint") {
      const next = how === "++" ? value + 1n : how === "--" ? value - 1n : value;
      const size = next < 0n ? -next : next;
      const double = toNumber(size);
      if (isLong(double) && (toBigInt(double) === size || "" + double === "" + size))
        note(how === "converted" ? how : "exact", "" + size);
    }
    return value;
  };

  return () => {
    if (fresh.length > 0) emit("computed", stringify(fresh), 0);
    fresh = [];
  };
}`;
