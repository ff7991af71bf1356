// Reads JSON text without the losses of JSON.parse, which rounds numbers and drops a repeated key.
import { ExactNumber, fitsDouble } from "./exact-number.ts";
import { isContainer, type JsonObject, numberMark } from "./json.ts";

/** Every number that a double would change has such a part. */
const MAY_BE_LONG = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/** JSON.parse, but a number that it would change is an ExactNumber. */
export function parseExact(json: string): unknown {
  // First as it is, since a mark could make JSON of what is not.
  const plain: unknown = JSON.parse(json);
  const marked = markLongNumbers(json, numberMark);
  if (marked === json) return plain;
  const mark = numberMark();
  const root = [JSON.parse(marked)];
  // A reviver would overflow the stack on a depth that JSON.parse reads.
  const holders: object[] = [root];
  for (let holder = holders.pop(); holder; holder = holders.pop()) {
    for (const [key, value] of Object.entries(holder)) {
      if (isContainer(value)) holders.push(value);
      else if (typeof value === "string" && value.startsWith(mark))
        (holder as JsonObject)[key] = new ExactNumber(value.slice(mark.length));
    }
  }
  return root[0];
}

/** Valid `json`, with a string that starts with `mark()` in place of each number that a double would change. */
export function markLongNumbers(json: string, mark: () => string): string {
  if (!MAY_BE_LONG.test(json)) return json;
  let [marked, copied] = ["", 0];
  eachToken(json, /"|-?\d[\d.eE+-]*/g, (token, start) => {
    if (token[0] === '"' || !MAY_BE_LONG.test(token) || fitsDouble(token)) return;
    marked += `${json.slice(copied, start)}"${mark()}${token}"`;
    copied = start + token.length;
  });
  return marked + json.slice(copied);
}

/** The first key that one object in valid `json` has twice. */
export function repeatedKey(json: string): string | undefined {
  const open: Set<string>[] = [];
  let last = "";
  let repeated: string | undefined;
  eachToken(json, /["{}:]/g, (token) => {
    if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    else if (token !== ":") last = token;
    else {
      const key: string = last.includes("\\") ? JSON.parse(last) : last.slice(1, -1);
      if (open.at(-1)?.has(key)) repeated ??= key;
      open.at(-1)?.add(key);
    }
  });
  return repeated;
}

/** `tokens` matches a string's first quote, and `visit` gets the whole string. A pattern would overflow on a long one. */
function eachToken(json: string, tokens: RegExp, visit: (token: string, start: number) => void): void {
  for (let match = tokens.exec(json); match; match = tokens.exec(json)) {
    if (match[0] === '"') tokens.lastIndex = stringEnd(json, match.index);
    visit(json.slice(match.index, tokens.lastIndex), match.index);
  }
}

function stringEnd(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let slashes = 0;
    while (json[at - slashes - 1] === "\\") slashes++;
    if (slashes % 2 === 0) return at + 1;
  }
  return json.length;
}
