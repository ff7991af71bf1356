import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test } from "vitest";
import { addServer, initConfig } from "../../src/config/edit.ts";
import { loadConfig } from "../../src/config/load.ts";
import { folder } from "../support/folder.ts";

test("the starter's files server runs, and writes neither the config nor a disabled server's code", async () => {
  const dir = folder();
  const { path } = initConfig(join(dir, "nightly.json"));
  addServer(path, "later", { command: "node", args: ["later.js"], disabled: true });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport(loadConfig(path).servers[0].launch));
  try {
    const write = (file) => client.callTool({ name: "write", arguments: { path: file, content: "new" } });
    await write("note.md");
    expect(readFileSync(join(dir, "note.md"), "utf8")).toBe("new");
    for (const file of ["nightly.json", "later.js"]) {
      expect(await write(file)).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining("protected") }],
      });
    }
  } finally {
    await client.close();
  }
});
