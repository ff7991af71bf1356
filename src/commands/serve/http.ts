// Serves tools over Streamable HTTP. Nothing outlives the request that made it, so no session can leak.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { within } from "../../mcp/clock.ts";
import { errorCode } from "../../platform/files.ts";
import { say } from "../../terminal/print.ts";
import { createMcpServer } from "../../tool-sdk/mcp-server.ts";
import type { Access } from "./access.ts";
import type { Service } from "./serve.ts";

const PATH = "/mcp";
const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** When told to stop, calls get this long to answer, then as long again to clean up. */
const GRACE_MS = 500;

/** How to cancel each request under way, by its session and id. */
type UnderWay = Map<string, () => void>;

/** Resolves once `stop` has aborted and the last connection is closed. */
export async function serveHttp(service: Service, access: Access, stop: AbortSignal): Promise<void> {
  // A tool with a bad schema must fail now, and not with each request.
  createMcpServer(service.name, service.tools);
  const underWay: UnderWay = new Map();
  const answering = new Set<Promise<unknown>>();
  const server = createServer((request, response) => {
    if (!letIn(request, response, access)) return;
    const answered = answer(request, response, service, underWay)
      .catch((error) => {
        say(`A request failed: ${messageOf(error)}`, "red");
        response.destroy();
      })
      .finally(() => answering.delete(answered));
    answering.add(answered);
  });
  try {
    await once(server.listen(access.port, access.host), "listening");
  } catch (error) {
    const fix =
      errorCode(error) === "EADDRINUSE" ? "Choose another with --port." : "Check --host and --port.";
    throw new ToolhelmError("usage", `Cannot listen on port ${access.port} (${messageOf(error)}). ${fix}`);
  }
  const { address, family, port } = server.address() as AddressInfo;
  access.announce(new URL(`http://${family === "IPv6" ? `[${address}]` : address}:${port}${PATH}`));

  if (!stop.aborted) await once(stop, "abort");
  server.close();
  await within(GRACE_MS, Promise.all(answering));
  server.closeAllConnections();
  if (answering.size > 0) await sleep(GRACE_MS);
}

/** Answers any request that is not to go further, before its body is read. */
function letIn(request: IncomingMessage, response: ServerResponse, access: Access): boolean {
  const { host, origin, authorization } = request.headers;
  const refuse = (status: number, message: string, headers = {}) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } });
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(body);
    return false;
  };
  const objection = access.objection(host, origin);
  if (objection) return refuse(403, objection);
  if (!/^\/mcp\/?(\?|$)/.test(request.url ?? "")) return refuse(404, `The MCP endpoint is ${PATH}.`);
  if (origin !== undefined) {
    response.setHeader("access-control-allow-origin", origin);
    response.setHeader("access-control-expose-headers", "mcp-session-id, www-authenticate");
    if (request.method === "OPTIONS") {
      // A browser asks this first, and never with the token.
      const headers = request.headers["access-control-request-headers"] ?? "";
      response.writeHead(204, { "access-control-allow-headers": headers }).end();
      return false;
    }
  }
  if (!access.admits(authorization)) {
    const how = "Send this server's token in the header: Authorization: Bearer TOKEN.";
    return refuse(401, how, { "www-authenticate": "Bearer" });
  }
  if (request.method !== "POST") return refuse(405, "This server takes only POST.", { allow: "POST" });
  return true;
}

/**
 * Each POST has a server of its own, and closing that cancels its call. An answer cannot be fetched later,
 * so a caller that hangs up has cancelled. A session id only tells one caller's request ids from another's.
 */
async function answer(
  request: IncomingMessage,
  response: ServerResponse,
  { name, tools, instructions }: Service,
  underWay: UnderWay,
): Promise<void> {
  const closed = new Promise((resolve) => response.on("close", resolve));
  const server = createMcpServer(name, tools, instructions);
  const transport = new StreamableHTTPServerTransport({ maxRequestBodySize: MAX_BODY_BYTES });
  const cancel = () => void server.close();
  const session = request.headers["mcp-session-id"] ?? randomUUID();
  const keyOf = (id: unknown) => JSON.stringify([session, id]);
  const keys: string[] = [];
  // The SDK calls a listener that it finds here before its own.
  transport.onmessage = (message) => {
    if (!("method" in message)) return;
    if (message.method === "initialize") response.setHeader("mcp-session-id", session);
    if (message.method === "notifications/cancelled") underWay.get(keyOf(message.params?.requestId))?.();
    if (!("id" in message)) return;
    keys.push(keyOf(message.id));
    underWay.set(keyOf(message.id), cancel);
  };
  try {
    await server.connect(transport);
    await Promise.race([closed, transport.handleRequest(request, response).then(() => closed)]);
  } finally {
    for (const key of keys) if (underWay.get(key) === cancel) underWay.delete(key);
    await server.close();
  }
}
