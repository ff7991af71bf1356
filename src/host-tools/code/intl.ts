// Does for a script what needs locales or time zones, with Node's own Intl.

interface Request {
  kind: string;
  method: string;
  locales?: string | string[];
  options?: object;
  /** Each as its type and its text. */
  values: [string, string][];
}

type Methods = Record<string, (...values: unknown[]) => unknown>;

const { Collator, DateTimeFormat, NumberFormat, PluralRules, RelativeTimeFormat } = Intl;
const KINDS = new Map<string, new (locales?: string | string[], options?: object) => unknown>(
  Object.entries({ Collator, DateTimeFormat, NumberFormat, PluralRules, RelativeTimeFormat }),
);
const METHODS = /^(toLocale\w+|format(ToParts|Range)?|select|resolvedOptions)$/;

/** Making one costs far more than using it, and a loop uses the same one. */
let latest: { key: string; made: unknown } | undefined;

/** From a request's JSON to its answer's. */
export function intl(json: string): string {
  const { kind, method, locales, options, values }: Request = JSON.parse(json);
  const args = values.map(untagged);
  if (!METHODS.test(method)) throw new TypeError(`There is no ${method}.`);
  const instance = instanceOf(kind, locales, options) as Methods | undefined;
  return JSON.stringify(
    instance ? instance[method]?.(...args) : (args[0] as Methods)[method]?.(locales, options),
  );
}

/** From the JSON of `[a, b, locales, options]` to their order. */
export function compare(json: string): number {
  const [a, b, locales, options] = JSON.parse(json);
  return (instanceOf("Collator", locales ?? undefined, options ?? undefined) as Intl.Collator).compare(a, b);
}

function instanceOf(kind: string, locales: Request["locales"], options: Request["options"]): unknown {
  const key = JSON.stringify([kind, locales, options]);
  const Kind = KINDS.get(kind);
  if (Kind && latest?.key !== key) latest = { key, made: new Kind(locales, options) };
  return Kind && latest?.made;
}

function untagged([type, text]: [string, string]): unknown {
  if (type === "Date") return new Date(Number(text));
  if (type === "number") return Number(text);
  if (type === "bigint") return BigInt(text);
  return type === "undefined" ? undefined : text;
}
