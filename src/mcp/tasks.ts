// Calls a tool, and follows the call to its end if the server turns it into a task.
import { isObject, type JsonObject } from "../core/json.ts";
import type { Exchange } from "./exchange.ts";
import { Dropped, NoReply, Rejected, Unsent } from "./link.ts";

const CANCEL_MS = 1000;
const POLL_MS = { least: 20, usual: 1000, most: 30_000 };

export async function callTool(
  exchange: Exchange,
  name: string,
  args: JsonObject,
  tool?: JsonObject,
): Promise<JsonObject> {
  const { modern } = exchange.connection;
  const asTask = !modern && isObject(tool?.execution) && tool.execution.taskSupport === "required";
  const result = await exchange.complete(
    "tools/call",
    { name, arguments: args, ...(asTask && { task: {} }) },
    tool,
  );
  const task = modern ? result.resultType === "task" && result : asTask && result.task;
  if (!isObject(task)) return result;
  try {
    return await (modern ? followTask(exchange, task) : followOlderTask(exchange, task));
  } catch (error) {
    if (error instanceof Rejected) throw error;
    // The call has already failed, and a task that cannot be cancelled changes nothing about that.
    const signal = AbortSignal.timeout(CANCEL_MS);
    await exchange.connection.request("tasks/cancel", { taskId: task.taskId }, { signal }).catch(() => {});
    throw error;
  }
}

async function followTask(exchange: Exchange, created: JsonObject): Promise<JsonObject> {
  const answered = new Set<string>();
  const next = poller(exchange, created);
  for (let task = created; ; task = await next(task)) {
    if (task.status === "completed" && isObject(task.result)) return task.result;
    if (task.status === "failed" && isObject(task.error)) throw new Rejected(task.error);
    if (task.status === "input_required" && isObject(task.inputRequests)) {
      // A question stays listed until the server has taken its answer in.
      const fresh = Object.entries(task.inputRequests).filter(([key]) => !answered.has(key));
      if (fresh.length === 0) continue;
      for (const [key] of fresh) answered.add(key);
      const inputResponses = await exchange.answer(Object.fromEntries(fresh));
      await exchange.send("tasks/update", { taskId: created.taskId, inputResponses });
    } else if (task !== created && !isRunning(task)) {
      throw new NoReply(`The task ended without a result: ${task.statusMessage ?? task.status}.`);
    }
  }
}

/** `tasks/result` waits for the end and carries any questions. Polling beside it shows that the task lives. */
async function followOlderTask(exchange: Exchange, created: JsonObject): Promise<JsonObject> {
  const watch = async () => {
    const next = poller(exchange, created);
    for (let task = created; isRunning(task); ) task = await next(task);
  };
  watch().catch(() => {});
  return exchange.send("tasks/result", { taskId: created.taskId });
}

/** Makes a function that reports one state of the task, waits as long as it asks, and fetches the next. */
function poller(exchange: Exchange, { taskId }: JsonObject): (task: JsonObject) => Promise<JsonObject> {
  const longest = Math.min(POLL_MS.most, exchange.connection.config.timeoutSeconds * 500);
  let said: unknown;
  let progress = 0;
  return async ({ statusMessage, pollIntervalMs, pollInterval }) => {
    if (typeof statusMessage === "string" && statusMessage !== said) {
      exchange.progress({ progress: ++progress, message: statusMessage });
    }
    said = statusMessage;
    const asked = pollIntervalMs ?? pollInterval;
    await exchange.wait(
      Math.max(POLL_MS.least, Math.min(typeof asked === "number" ? asked : POLL_MS.usual, longest)),
    );
    return exchange.send("tasks/get", { taskId }).catch((error) => {
      // The task outlives a poll that went astray. If all do, the call's silence ends it.
      const astray = error instanceof Dropped || error instanceof Unsent;
      if (astray && !exchange.connection.lost) return { status: "working", pollIntervalMs: asked };
      // A refused poll says nothing about the work itself.
      throw error instanceof Rejected
        ? new NoReply(`The server lost track of the task: ${error.message}`)
        : error;
    });
  };
}

function isRunning({ status }: JsonObject): boolean {
  return status === "working" || status === "input_required";
}
