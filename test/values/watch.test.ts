// A script that is watched for long numbers means what it did.
import { expect, test } from "vitest";
import { WATCH } from "../../src/host-tools/code/prelude-watch.ts";
import { watched } from "../../src/host-tools/code/watch.ts";

test.each([
  "let a = 1n\na++\n(a) > 1n ? a-- : 0\nreturn(a)+-2n",
  '"use strict"\nconst f = (n = -1) => n--\nreturn [f(), (function () { return this })(), (-2) ** 2]',
  "class A { #n = 1 + 1\n static b = -1\n m() { return #n in this && this.#n++ } }\nreturn [new A().m(), A.b]",
  "let s = ''; for (let i = 0, j = 9; i < 3; i++, j -= 2) s += `${i + j}${-i}`; return s // 1n + 1n",
  "const o = null; return [o?.a(1 + 1).b, Math?.max(1).x, Number.none?.(1).x, ['1'].map(Number), /1n+/.source]",
  "if (1 - 1) 1 + 1\nelse do 2 * 2\nwhile (0)\nreturn { [-1]: BigInt(...['7']), ...[+'2'] }",
])("%j", (code) => {
  const rewritten = watched(code);
  const run = (source) => new Function(WATCH, source)((value) => value);
  expect(rewritten).toContain(WATCH);
  expect(rewritten.split("\n")).toHaveLength(code.split("\n").length);
  expect(run(rewritten)).toEqual(run(code));
});
