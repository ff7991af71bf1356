import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect, entry } from "../server/connect.ts";
import { folder } from "../support/folder.ts";

test.each(["v1", "v2"])("tidies a folder for the %s client", async (line) => {
  const dir = folder({ "a.txt": "one\ntwo\n" });
  const { client, text } = await connect([entry("builtin-files")], { cwd: dir, line });
  const { tools } = await client.listTools();
  const names = (readOnly) =>
    tools
      .filter((tool) => Boolean(tool.annotations?.readOnlyHint) === readOnly)
      .map((tool) => tool.name)
      .sort();
  expect(names(true)).toEqual(["list", "read", "search"]);
  expect(names(false)).toEqual(["edit", "move", "write"]);

  expect(await text("write", { path: "new/b.md", content: "héllo" })).toBe("Created new/b.md (6 bytes).");
  await text("edit", { path: "a.txt", oldText: "two", newText: "$& three" });
  await text("move", { from: "a.txt", to: "text/a.txt" });
  expect(readFileSync(join(dir, "text/a.txt"), "utf8")).toBe("one\n$& three\n");
  expect(await text("read", { path: "new/b.md" })).toBe("héllo");
  expect(await text("search", { pattern: "THREE" })).toBe("text/a.txt:2:$& three");
  expect(await text("list")).toBe("new/\ntext/");
  expect(await text("list", { glob: "*.md" })).toMatch(/^new\/b.md\t6\t\d{4}-\d\d-\d\dT\d\d:\d\dZ$/);
});
