// Runs a user's file of tools as an MCP server in this process.
import { mkdtempSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse } from "node:path";
import { pathToFileURL } from "node:url";
import { ToolhelmError } from "../core/errors.ts";
import { compile } from "./compile.ts";
import { claimStdout } from "./stdio.ts";
import { isTool } from "./tool.ts";

/**
 * Takes over stdin, stdout and `process.argv`, and resolves when the client has gone.
 * The caller then ends the process, since the user's code may hold timers or sockets.
 */
export async function serveModule(file: string, args: string[]): Promise<void> {
  // The SDK loads while the file compiles.
  const sdk = import("./mcp-server.ts");
  const { name, tools, instructions } = await loadModule(file, args);
  await (await sdk).serveStdio(name, tools, instructions);
}

/** Runs the file, for its exports. Takes over stdout and `process.argv`. */
export async function loadModule(file: string, args: string[]) {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new ToolhelmError(
      "usage",
      `There is no file ${file}. Check the path, or make one with "toolhelm new".`,
    );
  }
  const real = realpathSync(file);
  claimStdout();
  process.argv = [process.execPath, real, ...args];
  const code = await compile(real);

  const { name } = parse(real);
  const { default: unnamed, ...named } = await evaluate(code, real);
  const tools: Record<string, unknown> = { ...(isTool(unnamed) && { [name]: unnamed }), ...named };
  if (!Object.values(tools).some(isTool)) {
    const fix = "Add one: export const NAME = defineTool({ description, input, run }).";
    throw new ToolhelmError("usage", `${real} exports no tools. ${fix}`);
  }
  return {
    name,
    tools,
    instructions: typeof named.instructions === "string" ? named.instructions : undefined,
  };
}

/** Through a private temporary file, because Node applies no source map to a data: URL. */
async function evaluate(code: string, file: string): Promise<Record<string, unknown>> {
  const dir = mkdtempSync(join(tmpdir(), "toolhelm-"));
  const remove = () => rmSync(dir, { recursive: true, force: true });
  // The user's code may exit as it loads.
  process.once("exit", remove);
  try {
    writeFileSync(join(dir, "tools.mjs"), code);
    process.setSourceMapsEnabled(true);
    return await import(pathToFileURL(join(dir, "tools.mjs")).href);
  } catch (error) {
    // The frames of Node and of toolhelm would push the cause out of the last lines, which hosts show.
    const ours = new URL(".", import.meta.url).href;
    const isNoise = (line: string) => /^\s+at /.test(line) && (line.includes("node:") || line.includes(ours));
    const trace = String((error instanceof Error && error.stack) || error).split("\n");
    throw new ToolhelmError(
      "usage",
      `${file} failed to load:\n${trace.filter((line) => !isNoise(line)).join("\n")}`,
    );
  } finally {
    remove();
  }
}
