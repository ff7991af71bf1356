// What the built-in servers know of the run that is calling. Under another host, that is nothing.
import { Changes } from "../undo/changes.ts";
import { LOG_NAME, UndoLog } from "../undo/log.ts";
import { expireDaily, undoRoot } from "../undo/logs.ts";
import { type BuiltinCall, CALL_KEY } from "./builtin-call.ts";
import type { ToolContext } from "./tool.ts";

export const undoFolder = undoRoot(process.env.TOOLHELM_STORE || undefined);

export function callOf({ meta }: ToolContext): BuiltinCall | undefined {
  return meta[CALL_KEY] as BuiltinCall | undefined;
}

export function logOf(context: ToolContext): UndoLog | undefined {
  const call = callOf(context);
  if (!call) return undefined;
  if (!LOG_NAME.test(call.log)) throw new Error(`${call.log} is not the name of an undo log.`);
  try {
    expireDaily(undoFolder);
  } catch {
    // A folder that cannot be written is reported by the first change that needs it.
  }
  return new UndoLog(undoFolder, call.log);
}

export function changesOf(context: ToolContext): Changes {
  const [call, log] = [callOf(context), logOf(context)];
  return new Changes(call && log && { log, author: call.author, call: call.id }, context.signal);
}
