// What stands between the model's answer and "done": calls that did not happen, or its own word that it failed.
import type { CallStatus, Ending, ResultFact } from "./facts.ts";
import { canonical, type JsonObject } from "./json.ts";
import { clip } from "./text.ts";

/** The host's tool with which the model says that it could not do the task. */
export const REPORT_FAILURE = "report_failure";

const RUN_CODE = "run_code";

const WORDS: Partial<Record<CallStatus, string>> = {
  error: "failed, and was not put right",
  denied: "was denied",
  not_started: "never started",
  invalid: "was not a valid call",
  unknown: "has an unknown outcome",
  skipped: "was listed by the dry run, and not made",
};

/** A call that may have been meant to change something, and is not known to have. */
interface Owed {
  tool: string;
  /** In canonical form. */
  args: string;
  status: CallStatus;
  /** By a rule, which no other call gets round. */
  forbidden?: boolean;
}

const serverOf = (tool: string) => tool.split(".", 1)[0];

/** Of the work on one message. */
export class Undone {
  #owed: Owed[] = [];
  /** Those of the present round, which the model cannot have made up for yet. */
  #latest: Owed[] = [];
  /** By tool, the reads that did not happen. They matter only if no call at all reached a server. */
  readonly #reads = new Map<string, CallStatus>();
  #reached = false;
  /** The latest script failed, and nothing has been done since. What it was meant to change is not known. */
  #scriptFailed = false;
  /** The last script of which a call did not succeed. That call is judged in its place. */
  #excused: string | undefined;
  /** The model's own reason. After a resume, a call that succeeds takes it back. */
  #reported: { reason: string; resumed?: boolean } | undefined;

  /** `listed` are the calls that a dry run left out, and that are now wanted. */
  constructor(listed: { tool: string; args: JsonObject }[] = []) {
    for (const { tool, args } of listed)
      this.#latest.push({ tool, args: canonical(args), status: "skipped" });
    this.endRound();
  }

  add({ id, parent, tool, status, readOnly, by }: ResultFact, args: JsonObject, isHosts: boolean): void {
    const owe = () =>
      this.#latest.push({
        tool,
        status,
        args: canonical(args),
        forbidden: status === "denied" && by !== "the user",
      });
    if (parent && status !== "ok") this.#excused = parent;
    if (tool === RUN_CODE) this.#scriptFailed = status === "error" && id !== this.#excused;
    else if (["ok", "error", "skipped"].includes(status)) this.#scriptFailed = false;
    if (isHosts) {
      if (tool === REPORT_FAILURE && status === "ok") this.#reported = { reason: String(args.reason) };
      if (status === "unknown") owe();
      if (status === "not_started") this.#reads.set(tool, status);
    } else if (status === "error") {
      this.#reached = true;
      if (readOnly === false) owe();
    } else if (status === "ok" || status === "skipped") this.#succeed(tool, args, readOnly === true);
    // A name that is no tool's says nothing of what was meant.
    else if (readOnly || (status === "invalid" && readOnly === undefined)) this.#reads.set(tool, status);
    else owe();
  }

  endRound(): void {
    const all = [...this.#owed, ...this.#latest.splice(0)];
    // Tries at one call count once.
    this.#owed = [...new Map(all.map((call) => [`${call.tool} ${call.args}`, call])).values()];
  }

  resume(): void {
    if (this.#reported) this.#reported.resumed = true;
  }

  /** How a run must end whose model has given its answer, if not as done. */
  get ending(): Ending | undefined {
    if (this.#reported) {
      const reason = `The model could not do the task: ${clip(this.#reported.reason, 2000)}`;
      return { outcome: "incomplete", cause: "reported_failure", reason };
    }
    const calls = [
      ...this.#owed.map(({ tool, status }) => [tool, status] as const),
      ...(this.#reached ? [] : this.#reads),
      ...(this.#scriptFailed ? [[RUN_CODE, "error"] as const] : []),
    ];
    const words = new Set(calls.map(([tool, status]) => `${clip(tool, 100)} ${WORDS[status]}`));
    if (words.size === 0) return undefined;
    const reason = `Not all was done: ${clip([...words].join("; "), 2000)}.`;
    return { outcome: "incomplete", cause: "call_not_made", reason };
  }

  #succeed(tool: string, args: JsonObject, readOnly: boolean): void {
    this.#reached = true;
    if (this.#reported?.resumed) this.#reported = undefined;
    if (this.#owed.length === 0) return;
    const key = canonical(args);
    const ofTool = this.#owed.filter((call) => call.tool === tool);
    const made = ofTool.find((call) => call.args === key) ?? ofTool.find((call) => !call.forbidden);
    this.#owed = this.#owed.filter((call) => {
      // The model is told to check on an unknown outcome, and may put a bad call right with another tool.
      if (call.status === "unknown") return call.tool.includes(".") && serverOf(call.tool) !== serverOf(tool);
      return call !== made && (readOnly || (call.status !== "invalid" && call.status !== "error"));
    });
  }
}
