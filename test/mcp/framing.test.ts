import fc from "fast-check";
import { expect, test } from "vitest";
import { Framer } from "../../src/mcp/stdio/framing.ts";
import { Tail } from "../../src/mcp/stdio/tail.ts";

function frame(text, size = 1e9, limit = undefined) {
  const seen = { messages: [], stray: [], floods: 0 };
  const listener = {
    message: (m) => seen.messages.push(m),
    stray: (s) => seen.stray.push(s),
    flood: () => seen.floods++,
  };
  const framer = new Framer(listener, limit);
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) framer.write(bytes.subarray(at, at + size));
  return seen;
}
const reply = (id, text) => ({ result: { text }, jsonrpc: "2.0", id });

test("every message is found, whatever junk comes before it and wherever the chunks end", () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'{}[]"\\:, \n\ra😀\ufeff'), maxLength: 20 });
  const property = fc.property(
    fc.array(fc.tuple(awkward, awkward)),
    fc.integer({ min: 1, max: 40 }),
    (pairs, size) => {
      const text = pairs.map(([junk, body], id) => `${junk}${JSON.stringify(reply(id, body))}\r\n`).join("");
      expect(frame(text, size).messages).toEqual(pairs.map(([, body], id) => reply(id, body)));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("junk is kept, and messages that share a line stay in order", () => {
  const [one, two] = [reply(1, "a"), reply(2, "b")];
  const seen = frame(`ready\n{"level":"info"}\nat 50%${JSON.stringify(one)}${JSON.stringify(two)} done\n`);
  expect(seen).toMatchObject({ messages: [one, two], stray: ["ready", '{"level":"info"}', "at 50% done"] });
});

test("replies that bend the rules still end their requests", () => {
  const lines = ['"result":{"_meta":null},"error":null,"took":3', '"result":null', '"error":"no"'];
  expect(frame(lines.map((line) => `{"jsonrpc":"2.0","id":1,${line}}\n`).join("")).messages).toMatchObject([
    { result: {} },
    { error: { message: expect.stringContaining("neither") } },
    { error: { message: "no" } },
  ]);
});

test("an oversized reply fails its own request, with the id at either end", () => {
  const big = "x".repeat(300);
  const lines = [{ jsonrpc: "2.0", id: 1, result: { big } }, reply(2, big), reply(3, "small")];
  const { messages } = frame(lines.map((line) => `${JSON.stringify(line)}\n`).join(""), 7, 100);
  const refused = { message: expect.stringContaining("over the limit") };
  expect(messages).toMatchObject([{ id: 1, error: refused }, { id: 2, error: refused }, reply(3, "small")]);
});

test("a line that never ends is reported", () => {
  expect(frame("x".repeat(399), 10, 100).floods).toBe(0);
  expect(frame("x".repeat(410), 10, 100).floods).toBe(1);
});

test("a tail that shortens traces keeps the top of each, however the text is cut", () => {
  const frames = (count) => Array.from({ length: count }, (_, n) => `  at f${n} (a.js:1:1)`);
  const text = ["first", ...frames(50), "second", ...frames(4), "last"].join("\n");
  for (const pieces of [[text], [...text]]) {
    const tail = new Tail({ shortenTraces: true });
    for (const piece of pieces) tail.write(piece);
    expect(tail.lines()).toEqual(["first", ...frames(4), "  (more frames)", "second", ...frames(4), "last"]);
  }
});

test("a tail keeps a bounded number of bounded lines", () => {
  const tail = new Tail();
  for (let n = 0; n < 100; n++) tail.write(`line ${n}\r\n\n`);
  tail.write("y".repeat(5000));
  expect(tail.lines()).toEqual([
    ...Array.from({ length: 19 }, (_, n) => `line ${n + 81}`),
    `${"y".repeat(999)}…`,
  ]);
});
