// Finds the request that an error with no id answers, where all replies share one stream.
import type { JSONRPCErrorResponse, JSONRPCMessage } from "@modelcontextprotocol/client";

export class UnnamedErrors {
  /** The latest that could not be placed, and when it came by `performance.now()`. */
  last: { message: string; at: number } | undefined;
  /** The requests that have no reply yet, each with the count of other messages that went before it. */
  readonly #waiting = new Map<number, number>();
  readonly #unplaced: JSONRPCErrorResponse[] = [];
  /** Some servers also answer a notification with such an error. They do so before they answer what follows it. */
  #others = 0;
  #othersPassed = 0;

  sent(message: JSONRPCMessage): void {
    if (!("method" in message && "id" in message)) this.#others++;
    else if (typeof message.id === "number") this.#waiting.set(message.id, this.#others);
    if ("method" in message && message.method === "notifications/cancelled")
      this.#waiting.delete(Number(message.params?.requestId));
  }

  /** The errors whose requests are certain now that `message` has come, with their ids. */
  received(message: JSONRPCMessage): JSONRPCMessage[] {
    if ("method" in message) return [];
    if (isUnnamedError(message)) {
      this.last = { message: message.error.message, at: performance.now() };
      if (this.#othersPassed === this.#others) this.#unplaced.push(message);
    } else {
      this.#othersPassed = Math.max(this.#othersPassed, this.#waiting.get(Number(message.id)) ?? 0);
      this.#waiting.delete(Number(message.id));
    }
    if (this.#unplaced.length < this.#waiting.size) return [];
    const errors = this.#unplaced.splice(0);
    const placed = [...this.#waiting.keys()].map((id, i) => ({ ...errors[i], id }) as JSONRPCMessage);
    this.#waiting.clear();
    return placed;
  }
}

export function isUnnamedError(message: JSONRPCMessage): message is JSONRPCErrorResponse {
  return "error" in message && message.id === undefined;
}
