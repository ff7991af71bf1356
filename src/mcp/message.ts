// Reads JSON-RPC as servers really write it. The client library drops a message with one key too many.
import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/client";
import { isObject } from "../core/json.ts";
import { failedReply, NoReply } from "./link.ts";

/** The message, rebuilt from the keys that count. Undefined if it is not JSON-RPC. */
export function toMessage(value: unknown): JSONRPCMessage | undefined {
  if (!isObject(value) || value.jsonrpc !== "2.0") return undefined;
  const { jsonrpc, method, params, result, error } = value;
  const id = (value.id ?? undefined) as RequestId | undefined;
  if (typeof method === "string") {
    return { jsonrpc, method, ...(id !== undefined && { id }), ...(isObject(params) && { params }) };
  }
  if (error) {
    const { code, message, data } = isObject(error) ? error : { code: 0, message: error, data: undefined };
    const words = typeof message === "string" ? message : "The server gave no reason.";
    return {
      jsonrpc,
      ...(id !== undefined && { id }),
      error: { code: Number.isSafeInteger(code) ? Number(code) : -32603, message: words, data },
    };
  }
  if (id === undefined) return undefined;
  if (!isObject(result))
    return failedReply(id, new NoReply("The reply holds neither a result nor an error."));
  if (!isObject(result._meta)) delete result._meta;
  return { jsonrpc, id, result };
}
