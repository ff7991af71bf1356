// What the host adds to a call to a built-in server, and what it takes from the result.
import { isObject, type JsonObject } from "../../core/json.ts";
import type { CatalogTool } from "../../mcp/catalog.ts";
import { type BuiltinCall, CALL_KEY, DATA_KEY, NOTE_KEY } from "../../tool-sdk/builtin-call.ts";
import { logName } from "../../undo/logs.ts";
import type { Call } from "./result.ts";
import type { Run } from "./run.ts";
import type { Vetted } from "./vet.ts";

export function metaOf(
  run: Run,
  { id, parent }: Pick<Call, "id" | "parent">,
  { tool, args }: Vetted,
): JsonObject | undefined {
  const { header } = run.history;
  if (!tool.server.builtin || !header) return run.hooks.meta;
  const call: BuiltinCall = {
    id,
    log: logName(header, run.parts.store.local ? "here" : "elsewhere"),
    author: { id: header.id, dir: header.dir, config: header.config, user: header.user },
    script: parent !== undefined,
    ...run.policy.reachOf(tool, args),
  };
  return { ...run.hooks.meta, [CALL_KEY]: call };
}

/** For the journal: what `undo` has to do about a call to this tool. Undefined where it can do nothing. */
export function undoOf({ server, safe, readOnly }: CatalogTool): "needless" | "kept" | undefined {
  if (server.builtin) return readOnly ? "needless" : "kept";
  return safe ? "needless" : undefined;
}

function metaIn({ server }: CatalogTool, result: unknown): JsonObject {
  return server.builtin && isObject(result) && isObject(result._meta) ? result._meta : {};
}

export const dataOf = (tool: CatalogTool, result: unknown): unknown => metaIn(tool, result)[DATA_KEY];

export function notesOf(tool: CatalogTool, result: unknown): string[] {
  const note = metaIn(tool, result)[NOTE_KEY];
  return typeof note === "string" ? [note] : [];
}
