// The one place where our servers meet the MCP SDK.

import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import * as z from "zod";
import { version } from "../../package.json";
import { messageOf } from "../core/errors.ts";
import { didYouMean } from "../core/text.ts";
import { toListing, toResult } from "./convert.ts";
import { coerced, exactArguments, refused, tooLong } from "./numbers.ts";
import { claimStdout, wholeLines } from "./stdio.ts";
import { isTool, type Tool, type ToolContext } from "./tool.ts";

/** Tools by name, such as the exports of a module. Whatever is not a tool is ignored. */
type Tools = Record<string, unknown>;

// After stdin closes, running calls get this long to answer, then as long again to clean up.
const GRACE_MS = 500;

// Only elicitation needs Ajv, which the SDK would otherwise set up at every start.
const jsonSchemaValidator: Pick<AjvJsonSchemaValidator, "getValidator"> = {
  getValidator: (schema) => new AjvJsonSchemaValidator().getValidator(schema),
};

/** A server that is ready to `connect` to any transport. */
export function createMcpServer(name: string, tools: Tools, instructions?: string): Server {
  return build(name, tools, instructions).server;
}

/** Serves on stdin and stdout until the client has gone or `stop` aborts. The caller then ends the process. */
export async function serveStdio(
  name: string,
  tools: Tools,
  instructions?: string,
  stop?: AbortSignal,
): Promise<void> {
  const { server, running } = build(name, tools, instructions, true);
  const output = claimStdout();
  const input = process.stdin.pipe(wholeLines());
  const gone = new Promise((resolve, reject) => {
    input.on("end", resolve).on("error", reject);
    process.stdout.on("error", resolve);
    stop?.addEventListener("abort", resolve);
    if (stop?.aborted) resolve(undefined);
  });
  server.onerror = (error) => console.error(`${name}: ${error.message}`);
  await server.connect(new StdioServerTransport(input, output, { maxBufferSize: Number.POSITIVE_INFINITY }));
  await gone;

  const settle = async () => {
    // The SDK takes a few ticks to start a call, and a few to send its answer.
    await tick();
    await Promise.race([Promise.all(running), sleep(GRACE_MS)]);
    await tick();
  };
  await settle();
  await server.close();
  await settle();
  await new Promise((flushed) => output.end(flushed));
}

/** `marked` is whether the transport marks long numbers, as `wholeLines` does. */
function build(name: string, exported: Tools, instructions?: string, marked = false) {
  const tools = new Map(
    Object.entries(exported).filter((entry): entry is [string, Tool] => isTool(entry[1])),
  );
  const listings = [...tools].flatMap(([key, tool]) => (tool.unlisted ? [] : toListing(key, tool)));
  const running = new Set<Promise<CallToolResult>>();
  const server = new Server(
    { name, version },
    { capabilities: { tools: {} }, instructions, jsonSchemaValidator },
  );

  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: listings }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal, sendNotification }) => {
    const tool = tools.get(params.name);
    if (!tool) {
      const hint = didYouMean(
        params.name,
        listings.map(({ name }) => name),
      );
      throw new McpError(ErrorCode.InvalidParams, `There is no tool "${params.name}".${hint}`);
    }
    const progressToken = params._meta?.progressToken;
    const progress: ToolContext["progress"] = (done, total, message) => {
      if (progressToken === undefined || !running.has(call)) return;
      const params = { progressToken, progress: done, total, message };
      sendNotification({ method: "notifications/progress", params }).catch((error) =>
        server.onerror?.(error),
      );
    };
    const call = callTool(tool, params.arguments ?? {}, marked, {
      signal,
      progress,
      meta: params._meta ?? {},
    });
    running.add(call);
    return call.finally(() => running.delete(call));
  });
  return { server, running };
}

async function callTool(
  tool: Tool,
  given: unknown,
  marked: boolean,
  context: ToolContext,
): Promise<CallToolResult> {
  try {
    const { args, long } = exactArguments(given, marked);
    const parsed = await (tool.input ?? z.object({})).safeParseAsync(args);
    const unfit = parsed.success ? coerced(parsed.data, long) : refused(parsed.error, args, long);
    if (unfit !== undefined) return failure(tooLong(unfit));
    if (!parsed.success) return failure(`Invalid arguments:\n${z.prettifyError(parsed.error)}`);
    context.signal.throwIfAborted();
    return await toResult(tool, await tool.run(parsed.data, context));
  } catch (error) {
    // These are slips in the tool's code, whose author needs the line.
    if (error instanceof TypeError || error instanceof ReferenceError) console.error(error.stack);
    // fetch, for one, says only "fetch failed" and keeps the reason in the cause.
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
    return failure(messageOf(error) + cause);
  }
}

function failure(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
