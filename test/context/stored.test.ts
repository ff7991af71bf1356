import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as stored from "../../src/host-tools/results/read.ts";
import { sizesOf } from "../../src/host-tools/sizes.ts";
import { seeded } from "../bridge/schemas.ts";

const sizes = sizesOf({ context: {} }, { windowTokens: 200_000 });
const preview = (id, text) => stored.preview(id, text, sizes);
const readStored = (text, where) => stored.readStored(text, where, sizes.pageBytes);
const rows = Array.from({ length: 3000 }, (_, id) => ({
  id,
  name: `user ${id}`,
  ...(id === 3 && { admin: true }),
}));
const log = rows.map(({ id }) => `event ${id}`).join("\n");
const pieces = fc.tuple(fc.constantFrom("a", "é", "語", "😀", "\n", '{"k":1}\n', "a,b\r\n"), fc.nat(3000));
const anyText = fc
  .array(pieces, { minLength: 1, maxLength: 6 })
  .map((all) => `x${all.map(([it, n]) => it.repeat(n)).join("")}`);

describe("a preview", () => {
  test("gives the size, both ends and the three ways to the rest", () => {
    const shown = preview("toolu_1", log);
    expect(shown).toContain(`${log.length} characters, 3000 lines`);
    expect(shown).toMatch(/read_result.*readResult\("toolu_1"\).*\{\{result:toolu_1\}\}/);
    expect(shown).toMatch(/Start:\nevent 0\n.*End:\nevent \d+\n.*event 2999$/s);
  });

  test.each([
    [
      JSON.stringify({ next: null, rows }),
      "JSON: {next: null, rows: [3000 items like {id: number, name: string, admin: boolean}]}",
    ],
    [JSON.stringify({ ...rows }), "and 2998 more keys"],
    [rows.map((row) => JSON.stringify(row)).join("\n"), "JSON lines, each like {id: number, name: string}"],
    [
      `\ufeffid;name\r\n${rows.map(({ id }) => `${id};"a;b"`).join("\r\n")}`,
      "A table of 2 columns. Its first row: id;name\n",
    ],
    [`${"[".repeat(20_000)}${"]".repeat(20_000)}`, "JSON: [1 item like"],
  ])("gives the shape, case %#", (text, shape) => {
    expect(preview("id", text)).toContain(shape);
  });
});

test("for any text, the preview and pages are within size, and the pages add up to it", () => {
  fc.assert(
    fc.property(anyText, (text) => {
      expect(Buffer.byteLength(preview("toolu_0123456789abcdefghijklmn", text))).toBeLessThanOrEqual(2000);
      expect(Buffer.byteLength(readStored(text, { pattern: "[^x]{1,900}" }))).toBeLessThanOrEqual(8000);
      let read = "";
      for (let offset = 0; offset >= 0; ) {
        const page = readStored(text, { offset });
        expect(Buffer.byteLength(page)).toBeLessThanOrEqual(8000);
        read += page.slice(0, page.lastIndexOf("\n")).replace(/^\[cut\]…|…\[cut\]$/g, "");
        offset = Number(/Next: offset (\d+)\.\]$/.exec(page)?.[1]);
      }
      expect(read).toBe(text);
    }),
    seeded(60),
  );
});

test("an offset may count from the end, and one past the end says so", () => {
  expect(readStored(log, { offset: -4 })).toMatch(/^\[cut\]…2999\n.*This is the end/);
  expect(readStored("abc", { offset: 3 })).toContain("the result has 3 characters");
});

test("a length counts characters, and splits none", () => {
  expect(readStored("ab😀cd", { offset: 1, length: 2 })).toMatch(/^\[cut\]…b😀…\[cut\]\n.*Next: offset 4/);
});

describe("a search", () => {
  test("gives lines with their numbers and offsets, in any case", () => {
    expect(readStored("one\r\nTwo\r\nthree", { pattern: "^t\\w+$" })).toBe(
      "line 2, offset 5: Two\nline 3, offset 10: three\n[2 matches.]",
    );
    expect(readStored(log, { pattern: "absent" })).toBe('[No match for "absent".]');
  });

  test("gives the surroundings of a match in one huge line", () => {
    const found = readStored(JSON.stringify(rows), { pattern: 'user 1500"' });
    expect(found).toContain('{"id":1500,"name":"user 1500"}');
    expect(found.length).toBeLessThan(500);
  });

  test("goes on from the offset that it gives, and misses nothing", () => {
    const found = [];
    for (let offset = 0; offset >= 0; ) {
      const page = readStored(log, { pattern: "7$", offset });
      found.push(...page.match(/event \d+/g));
      offset = Number(/pattern with offset (\d+)/.exec(page)?.[1]);
    }
    expect(found).toEqual(log.split("\n").filter((line) => line.endsWith("7")));
  });

  test("takes a pattern as plain text if it is invalid, finds nothing or never ends", () => {
    expect(readStored("f(x", { pattern: "f(" })).toMatch(/^line 1.*not a usable/s);
    expect(readStored("costs $5", { pattern: "$5" })).toContain("[1 match.]");
    expect(readStored(`${"a".repeat(60)}!`, { pattern: "(a+)+$" })).toContain("took too long");
  });
});
