// toolhelm/server: what a file of tools imports.
export * as z from "zod";
export { bm25 } from "../core/bm25.ts";
export { withLock } from "../platform/lock.ts";
export { type HostPaths, hostPaths } from "./host.ts";
export { replaceFile } from "./replace-file.ts";
export { defineTool, type Media, media, type Tool, type ToolContext } from "./tool.ts";
