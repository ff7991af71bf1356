// The wording that the terminal's view of a run and the web page share.
import { plural } from "../../core/text.ts";
import { dollars, duration, tokenCounts } from "../../terminal/print.ts";
import type { Aside, CallEntry, Turn } from "./story.ts";

export const STATUS: Record<CallEntry["status"], string> = {
  ok: "ok",
  error: "error",
  invalid: "invalid",
  denied: "denied",
  skipped: "skipped",
  not_started: "not started",
  unknown: "outcome unknown",
  running: "running",
  waiting: "waiting for approval",
};

const ASIDES: Record<Aside["type"], string> = {
  user: "User",
  note: "Note to the model",
  summary: "Summary that replaced the conversation",
  spent: "Other request",
  repair: "Repair",
  stop: "Stopped",
};

export function asideTitle({ type, costUsd }: Aside): string {
  return costUsd === undefined ? ASIDES[type] : `${ASIDES[type]} · ${dollars(costUsd)}`;
}

export function turnFigures({ tookMs, costUsd, usage, stop, kept }: Turn): string {
  const usual = stop === "end_turn" || stop === "tool_use";
  const figures = [duration(tookMs), dollars(costUsd), tokenCounts(usage), !usual && stop];
  return [...figures, !kept && "reply dropped"].filter(Boolean).join(" · ");
}

/** The start of a long text, and how much is left out. */
export function excerpt(text: string, lines: number, characters: number): string {
  const start = text.slice(0, characters).split("\n", lines).join("\n").toWellFormed();
  if (start.length >= text.trimEnd().length) return text.trimEnd();
  return `${start}\n… ${plural(text.length - start.length, "more character")} (--full shows all)`;
}

export function localTime(iso: string): string {
  const time = new Date(iso);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}
