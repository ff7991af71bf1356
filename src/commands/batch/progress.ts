// Shows how a batch is going: a bar that redraws in a terminal, and a line now and then in a log.

import type { AgentEvent, RunResult } from "../../core/events.ts";
import { clip, firstLine, realName } from "../../core/text.ts";
import type { BatchRecord, Spending } from "../../store/batches.ts";
import { dollars, duration, oneLine, paint } from "../../terminal/print.ts";
import { eventLine } from "../../terminal/report.ts";
import type { Counts, Job, Plan } from "./plan.ts";

const REDRAW_MS = 250;
const LOG_MS = 10_000;
const BAR_CELLS = 20;
/** Of notices, and of rows that are not done. The results file has every row. */
const MOST_LINES = 20;
const ERASE = "\r\x1b[K";

export class Progress {
  readonly counts: Counts;
  readonly #total: number;
  readonly #record: BatchRecord;
  readonly #live = process.stderr.isTTY && process.env.TERM !== "dumb";
  readonly #timer: NodeJS.Timeout;
  readonly #since = performance.now();
  readonly #noticed = new Set<string>();
  readonly #before: number;
  #shownRows = 0;
  #stopped = false;
  #waitingUntil = 0;
  #waitingFor = "";

  constructor({ counts, total }: Plan, record: BatchRecord) {
    [this.counts, this.#total, this.#record] = [{ ...counts }, total, record];
    this.#before = this.finished;
    this.#timer = setTimeout(() => this.#tick(), this.#live ? REDRAW_MS : LOG_MS);
  }

  get finished(): number {
    return Object.values(this.counts).reduce((sum, count) => sum + count, 0);
  }

  get elapsedMs(): number {
    return performance.now() - this.#since;
  }

  /** Every run meets the same trouble, so each kind is shown once. */
  onEvent(event: AgentEvent): void {
    if (event.type === "retry") this.#waitingUntil = Math.max(this.#waitingUntil, Date.now() + event.waitMs);
    if (event.type !== "notice" && event.type !== "retry") return;
    const kind = event.type === "notice" ? event.text : event.reason.slice(0, 24);
    if (this.#noticed.has(kind) || this.#noticed.size >= MOST_LINES) return;
    this.#noticed.add(kind);
    this.#say(eventLine(event) ?? "");
  }

  /** A round may take hours, so a log gets a line only when there is news. */
  onWait(text: string): void {
    this.#waitingFor = oneLine(text);
    if (text && !this.#live) this.#say(this.#waitingFor);
  }

  onResult({ id }: Job, { outcome, reason = "", pending }: RunResult): void {
    this.counts[outcome] = (this.counts[outcome] ?? 0) + 1;
    if (outcome === "done" || ++this.#shownRows > MOST_LINES) return;
    const why = pending
      ? `${[...new Set(pending.map(realName))].join(", ")} needs approval.`
      : firstLine(reason);
    this.#say(
      paint(
        outcome === "failed" ? "red" : "yellow",
        oneLine(`✗ ${clip(String(id), 60)}: ${outcome}: ${why}`),
      ),
    );
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
    if (this.#live) process.stderr.write(ERASE);
  }

  #say(line: string): void {
    process.stderr.write(`${this.#live ? ERASE : ""}${line}\n`);
  }

  /** The cost may come from a database, and a slow answer must not pile up more questions. */
  async #tick(): Promise<void> {
    const spending = await this.#record.spending().catch(() => undefined);
    if (this.#stopped) return;
    if (spending && (this.#live || !this.#waitingFor)) this.#draw(spending);
    this.#timer.refresh();
  }

  #draw({ spentUsd, totalUsd }: Spending): void {
    const { finished } = this;
    const [fresh, notDone] = [finished - this.#before, finished - (this.counts.done ?? 0)];
    const leftMs = (this.elapsedMs / fresh) * (this.#total - finished);
    const text = [
      `${finished}/${this.#total}`,
      dollars(spentUsd) + (Number.isFinite(totalUsd) ? ` of $${totalUsd}` : ""),
      fresh > 0 &&
        !this.#waitingFor &&
        `${duration(Math.ceil(leftMs / 1000) * 1000).replace(".0s", "s")} left`,
      notDone > 0 && `${notDone} not done`,
      this.#waitingUntil > Date.now() && "backing off",
      this.#waitingFor,
    ]
      .filter(Boolean)
      .join(" · ");
    const full = Math.floor((BAR_CELLS * finished) / this.#total);
    const width = (process.stderr.columns || 80) - 1;
    const bar = text.length + BAR_CELLS < width ? `${"█".repeat(full).padEnd(BAR_CELLS, "░")} ` : "";
    process.stderr.write(this.#live ? ERASE + clip(bar + text, width) : `${text}\n`);
  }
}
