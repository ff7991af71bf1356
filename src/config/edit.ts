// Writes a new config, and adds a server to one without disturbing the rest of its text.
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import type { JsonObject } from "../core/json.ts";
import { readDocument } from "./document.ts";

export function initConfig(
  path: string,
  options: { from?: string } = {},
): { path: string; servers: string[]; warnings: string[] } {
  const mcpServers = options.from
    ? ((readDocument(options.from).value as JsonObject).mcpServers as JsonObject)
    : { files: { builtin: "files", args: ["."], trust: true } };
  writeFileSync(path, `${JSON.stringify({ mcpServers }, null, 2)}\n`, { flag: "wx" });
  return { path: resolve(path), servers: Object.keys(mcpServers), warnings: [] };
}

export function addServer(path: string, name: string, entry: JsonObject): void {
  const { text } = readDocument(path);
  writeFileSync(
    path,
    applyEdits(
      text,
      modify(text, ["mcpServers", name], entry, { formattingOptions: { insertSpaces: true, tabSize: 2 } }),
    ),
  );
}
