import { describe, expect, test } from "vitest";
import { names, overHttp, overStdio, textOf } from "./support.ts";

describe.each([
  ["stdio", "legacy", overStdio, "2025-11-25"],
  ["stdio", "modern", overStdio, "2026-07-28"],
  ["HTTP", "legacy", overHttp, "2025-11-25"],
  ["HTTP", "modern", overHttp, "2026-07-28"],
])("%s, %s", (_transport, era, start, protocol) => {
  test("lists and calls", async () => {
    const { server } = await start({ era, tools: { add: ({ a, b }) => String(a + b) } });
    const listing = await server.list();
    expect(listing).toMatchObject({ protocol });
    expect(names(listing)).toEqual(["add"]);
    expect(textOf(await server.call("add", { a: 1, b: 2 }))).toBe("3");
  });
});
