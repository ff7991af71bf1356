import fc from "fast-check";
import { expect, test } from "vitest";
import { MarkdownStream } from "../../src/commands/chat/markdown-stream.ts";

function streamed(chunks, width = 40) {
  const stream = new MarkdownStream();
  const lines = chunks.flatMap((chunk) => {
    stream.add(chunk);
    return stream.take(width).settled;
  });
  return [...lines, ...stream.take(width, true).settled].join("\n");
}

const BLOCKS = {
  "## Plan": "## Plan",
  "Some **bold** and `code` in <b>tags</b>, [a link](http://a.test).":
    "Some bold and `code` in <b>tags</b>, a\nlink (http://a.test).",
  "1. one\n2. two\n   - inner\n3. three": "1. one\n2. two\n   • inner\n3. three",
  "- [x] done\n- [ ] open": "• [x] done\n• [ ] open",
  "````js\nlet a;\n\n```\n# no heading\n````": "````js\nlet a;\n\n```\n# no heading\n````",
  "> quoted\n> twice": "│ quoted\n│ twice",
  "| a | n |\n|---|--:|\n| 日本 | 10 |": "a      n\n────  ──\n日本  10",
  "bell\x07 \x1b[2J\x9b": "bell\\u0007 \\u001b[2J\\u009b",
};

test("the result is the same however the text is split", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 });
  const property = fc.property(
    fc.shuffledSubarray(Object.keys(BLOCKS)),
    sizes,
    fc.boolean(),
    (blocks, cuts, crlf) => {
      const text = blocks.join("\n\n").replaceAll("\n", crlf ? "\r\n" : "\n");
      const chunks = [];
      for (let at = 0; at < text.length; at += chunks.at(-1).length)
        chunks.push(text.slice(at, at + cuts[chunks.length % cuts.length]));
      expect(streamed(chunks)).toBe(blocks.map((block) => BLOCKS[block]).join("\n\n"));
    },
  );
  fc.assert(property, { seed: 4, numRuns: 150 });
});

test("long code and lists are given out as they come, so the draft stays short", () => {
  for (const [opening, line] of [
    ["```\n", "code\n"],
    ["", "- item\n"],
  ]) {
    const stream = new MarkdownStream();
    stream.add(opening + line.repeat(500));
    const { settled, draft } = stream.take(40);
    expect(settled.length).toBeGreaterThanOrEqual(499);
    expect(draft.length).toBeLessThanOrEqual(1);
  }
});

test("a table that is too wide becomes a list, and text that is too tangled to read is shown as written", () => {
  expect(streamed(["| name | note |\n|-|-|\n| first | rather long |"], 17)).toBe(
    "name: first\nnote: rather long",
  );
  for (const tangle of [">".repeat(20_000), ">".repeat(900), "_a*".repeat(100_000)])
    expect(streamed([`${tangle} end\n`])).toBe(`${tangle} end`);
});
