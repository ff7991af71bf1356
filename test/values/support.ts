// Awkward JSON as text, a judge of what it means that shares no code with the product, and the mirror server.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { listen } from "../support/servers/index.ts";
import { reply } from "./mirror.mjs";

const digits = (most) => fc.stringMatching(new RegExp(`^[1-9][0-9]{0,${most}}$`), { size: "large" });
const number = fc.oneof(
  fc.constantFrom(
    ..."0 -0 -0.0 1.0 1e400 -1e400 1e-400 5e-324 1E+2 1e20 6.02e23 0.10000000000000001".split(" "),
    ..."9007199254740991 9007199254740993 1234567890123456789 -18446744073709551616".split(" "),
  ),
  digits(30),
  fc.tuple(digits(20), digits(25)).map((parts) => parts.join(".")),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
);
const ODD = ["\0", "\ufeff", "\r\n", "\n", " ", "\t", "\u2028", "\x1b[2J", "\ufffd", "😀", '"', "\\", "$&"];
const WORDS = ["__proto__", "constructor", "toJSON", "(no output)", "NaN", "1234567890123456789", "1e400"];
export const wholeText = fc
  .array(fc.oneof(fc.constantFrom(...ODD, ...WORDS), fc.string({ unit: "binary", maxLength: 4 })), {
    maxLength: 3,
  })
  .map((parts) => parts.join(""));
const string = wholeText.map((text) => JSON.stringify(text));

export const anyJson = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3, depthSize: "medium" },
    fc.oneof(number, number, string, fc.constantFrom("true", "false", "null")),
    fc.array(tie("value"), { maxLength: 4 }).map((items) => `[${items.join(", ")}]`),
    fc
      .uniqueArray(fc.tuple(string, tie("value")), { maxLength: 4, selector: ([key]) => key })
      .map((entries) => `{${entries.map((entry) => entry.join(" :"))}}`),
  ),
})).value;

const nested = (levels, inner) => "[".repeat(levels) + inner + "]".repeat(levels);
export const LONG = "1234567890123456789";
/** Always tried, beside the random ones. */
export const KNOWN = [
  LONG,
  "-0",
  "1e400",
  "0.1234567890123456789012",
  `{"__proto__":{"id":${LONG}}}`,
  nested(200, LONG),
  '"a\u2028b\\\\\u2029"',
];
/** Values that cannot be carried, each with what its refusal must say. */
export const UNFIT = [
  ['{"a":1,"\\u0061":2}', /key "a" is given twice/],
  ['"half \\ud83d"', /half a character|broken characters/],
  ['{"\\udc00":1}', /half a character|broken characters/],
  [nested(1000, LONG), /more than 256 levels/],
];

/** The value of JSON text, with each number as its exact digits and power of ten. */
export function meaning(json) {
  const spelled = json.replace(
    /"(?:[^"\\]|\\.)*"|(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?/g,
    (token, sign, whole, part = "", power = 0) => {
      if (token[0] === '"') return `"s${token.slice(1)}`;
      let [value, exponent] = [BigInt(whole + part), Number(power) - part.length];
      for (; value !== 0n && value % 10n === 0n; value /= 10n) exponent++;
      return `"${sign}${value}e${value === 0n ? 0 : exponent}"`;
    },
  );
  return JSON.parse(spelled);
}

/** What stands at a path in what `meaning` gave. */
export const at = (value, ...keys) =>
  keys.reduce((inner, key) => inner?.[typeof key === "number" ? key : `s${key}`], value);

/** A call whose arguments the model writes as `json`. */
export const rawUse = (name, json) => ({ ...use(name), cutJson: json });

/** `results` are what `give` answers with, as JSON text or bytes. `tools` is the JSON of more tools. */
export async function mirror(transport, results = [], tools = []) {
  const dir = folder({ ...results, taken: "", tools: tools.map((it) => `,${it}`).join("") });
  const lines = () => readFileSync(join(dir, "taken"), "utf8").split("\n").slice(0, -1);
  /** The meaning of `v` in each call that came, by its `n`. */
  const taken = () =>
    new Map(
      lines().map((line) => [
        JSON.parse(line).params.arguments.n,
        at(meaning(line), "params", "arguments", "v"),
      ]),
    );
  if (transport === "stdio") {
    const args = [fileURLToPath(new URL("./mirror.mjs", import.meta.url)), "--stdio", dir];
    return { entry: { command: process.execPath, args }, taken, lines };
  }
  const { origin } = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const bytes = reply(dir, await readAll(request));
    if (!bytes) return response.writeHead(202).end();
    if (transport === "HTTP")
      return response.writeHead(200, { "content-type": "application/json" }).end(bytes);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(Buffer.concat([Buffer.from("data: "), bytes, Buffer.from("\n\n")]));
  });
  return { entry: { url: `${origin}/mcp` }, taken, lines };
}

/** Passes requests on to a stand-in, and keeps their bodies as text. */
export async function tapped(api) {
  const bodies = [];
  const { origin } = await listen(async (request, response) => {
    const body = request.method === "POST" ? await readAll(request) : undefined;
    if (request.url.split("?")[0].endsWith("/messages")) bodies.push(body);
    const { "content-length": _, connection, host, ...headers } = request.headers;
    const answer = await fetch(api.url + request.url, { method: request.method, headers, body });
    response
      .writeHead(answer.status, { "content-type": answer.headers.get("content-type") })
      .end(await answer.text());
  });
  return { origin, bodies };
}
