// What each host means by a server's `timeout`.
import type { JsonObject } from "../../core/json.ts";
import { serverSchema } from "../schema.ts";
import { type Host, isClineEntry } from "./hosts.ts";

const MOST_SECONDS = 2_000_000;
const IN_SECONDS: Host[] = ["Cline", "Codex", "Zed"];
/** Here progress does not extend it. */
const TOTAL: Host[] = [...IN_SECONDS, "Claude Code"];
const WITH_TIMEOUT: Host[] = [...TOTAL, "Gemini CLI", "opencode"];

/** The settings that stand for it. */
export function timeoutsOf(entry: JsonObject, fileHost: Host, warn: (message: string) => void): JsonObject {
  if (entry.timeout === undefined || entry.timeout === null) return {};
  const timeout = typeof entry.timeout === "string" ? Number(entry.timeout) : entry.timeout;
  // Cline's entries are pasted into the files of hosts that ignore a timeout.
  const host = !WITH_TIMEOUT.includes(fileHost) && isClineEntry(entry) ? "Cline" : fileHost;
  const inSeconds = IN_SECONDS.includes(host);
  if (typeof timeout !== "number" || !(inSeconds ? timeout > 0 : timeout >= 1000)) {
    warn(
      `Its timeout is not used: it is not ${inSeconds ? "a number of seconds" : "1000 or more milliseconds"}.`,
    );
    return {};
  }
  const seconds = Math.min(inSeconds ? timeout : timeout / 1000, MOST_SECONDS);
  const isTotal = TOTAL.includes(host) || seconds > serverSchema.shape.maxCallSeconds.parse(undefined);
  return {
    timeoutSeconds: seconds,
    ...(isTotal && { maxCallSeconds: seconds }),
    ...(host === "opencode" && { startSeconds: seconds }),
  };
}
