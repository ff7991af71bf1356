// The part of a script's prelude that gives it locales and time zones. QuickJS has none, and would ignore them.

/** Evaluates to a function that takes the host's functions, which do the work. What is not here is undefined. */
export const PRELUDE_INTL = `({ intl, compare }) => {
  const { parse, stringify } = JSON;
  const tagged = (value) => (value instanceof Date ? ["Date", String(value.getTime())] : [typeof value, Object.is(value, -0) ? "-0" : String(value)]);
  const ask = (kind, method, locales, options, values) =>
    parse(intl(stringify({ kind, method, locales, options, values: values.map(tagged) })));
  const define = (holder, name, value) => Object.defineProperty(holder, name, { value, writable: true, configurable: true });

  const localMethods = [
    [Date, "toLocaleString", "toLocaleDateString", "toLocaleTimeString"],
    [Number, "toLocaleString"],
    [BigInt, "toLocaleString"],
    [String, "toLocaleUpperCase", "toLocaleLowerCase"],
  ];
  for (const [type, ...methods] of localMethods) {
    for (const method of methods) {
      define(type.prototype, method, function (locales, options) {
        return ask("value", method, locales, options, [type === Date ? this : this.valueOf()]);
      });
    }
  }
  // A sort makes millions of these, so they have a shorter way.
  const comparing = (locales, options) => (a, b) => compare(stringify([String(a), String(b), locales, options]));
  define(String.prototype, "localeCompare", function (other, locales, options) {
    return comparing(locales, options)(this, other);
  });
  define(Array.prototype, "toLocaleString", function (locales, options) {
    return this.map((item) => item?.toLocaleString(locales, options)).join();
  });

  const formats = ["format", "formatToParts", "formatRange"];
  const kinds = {
    DateTimeFormat: formats,
    NumberFormat: formats,
    RelativeTimeFormat: ["format", "formatToParts"],
    Collator: [],
    PluralRules: ["select"],
  };
  globalThis.Intl = {};
  for (const [kind, methods] of Object.entries(kinds)) {
    Intl[kind] = function (locales, options) {
      const bound = (method) => [method, (...values) => ask(kind, method, locales, options, values.slice(0, 2))];
      const made = Object.fromEntries([...methods, "resolvedOptions"].map(bound));
      if (kind === "Collator") made.compare = comparing(locales, options);
      // A bad locale or time zone throws here, as it does elsewhere.
      made.resolvedOptions();
      return made;
    };
  }
}`;
