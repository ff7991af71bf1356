import fc from "fast-check";
import { expect, test } from "vitest";
import { modelName } from "../../src/bridge/names.ts";
import { awkwardText, seeded } from "./schemas.ts";

const none = new Set();

test.each([
  ["github", "create_issue", "github__create_issue"],
  ["my notes", "make note", "my_notes__make_note"],
  ["docs", "admin.users/list", "docs__admin_users_list"],
  ["café", "résumé", "cafe__resume"],
])("%s and %s give %s", (server, tool, name) => {
  expect(modelName(server, tool, none)).toBe(name);
});

test("a long server name gives way to the tool's, under a hash that tells servers apart", () => {
  const [one, two] = ["1", "2"].map((end) => modelName("s".repeat(44) + end, "t".repeat(20), none));
  expect(one).toMatch(/^s{35}__t{20}_[\da-f]{6}$/);
  expect(two).not.toBe(one);
});

test("a name with nothing left after cleaning does not depend on the order of the list", () => {
  const first = modelName("s", "搜索", none);
  expect(first).toMatch(/^s__tool_[\da-f]{6}$/);
  expect(modelName("s", "翻译", new Set([first]))).toBe(modelName("s", "翻译", none));
});

test("any names come out legal and distinct", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(awkwardText, awkwardText), { maxLength: 30 }), (pairs) => {
      const taken = new Set();
      for (const [server, tool] of pairs) taken.add(modelName(server, tool, taken));
      expect(taken.size).toBe(pairs.length);
      for (const name of taken) expect(name).toMatch(/^[\w-]{1,64}$/);
    }),
    seeded(100),
  );
});
