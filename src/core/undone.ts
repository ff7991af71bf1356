// What stands between the model's answer and "done": calls that did not happen, or its own word that it failed.
import type { CallStatus, Ending, ResultFact } from "./facts.ts";
import { canonical, type JsonObject } from "./json.ts";
import { clip } from "./text.ts";

/** The host's tool with which the model says that it could not do the task. */
export const REPORT_FAILURE = "report_failure";

export const RUN_CODE = "run_code";

const WORDS: Partial<Record<CallStatus, string>> = {
  error: "failed, and was not put right",
  denied: "was denied",
  not_started: "never started",
  invalid: "was not a valid call",
  unknown: "has an unknown outcome",
  skipped: "was listed by the dry run, and not made",
};

/** A call that did not succeed, and has not been made again with success. */
interface Owed {
  tool: string;
  /** In canonical form. */
  args: string;
  status: CallStatus;
  /** By a rule, which no other call gets round. */
  forbidden?: boolean;
  /** A later call may have made up for it. */
  followed?: boolean;
  /** It is not known to be a write, so its error may be an answer, as "no such file" is. Or it may not be wanted. */
  mayBeAnswer?: boolean;
  readOnly?: boolean;
  /** The script that made it. */
  parent?: string;
}

/** Calls that did not succeed, or a limit that was near, where the task may have been done all the same. */
export interface Doubt {
  /** One on each line. */
  calls: string;
  /** If it was not. */
  ending: Ending;
}

const MOST_LISTED = 20;
const FAILED_SCRIPT: Owed = { tool: RUN_CODE, args: "", status: "error" };

const serverOf = (tool: string) => tool.split(".", 1)[0];

/** Of the work on one message. */
export class Undone {
  /** The limit that the model has been told is near. */
  nearing: Ending | undefined;
  #owed: Owed[] = [];
  /** Those of the present round, which the model cannot have made up for yet. */
  #latest: Owed[] = [];
  /** By tool, the reads that did not happen. They matter only if no call at all reached a server. */
  readonly #reads = new Map<string, CallStatus>();
  #reached = false;
  /** The latest script failed, and nothing has been done since. What it was meant to change is not known. */
  #scriptFailed = false;
  /** An earlier one did, and may have left some of its calls unmade. */
  #scriptBrokeOff = false;
  /** The last script of which a call did not succeed. That call is judged in its place. */
  #excused: string | undefined;
  /** The model's own reason. After a resume, a call that succeeds takes it back. */
  #reported: { reason: string; resumed?: boolean } | undefined;

  /** `listed` are the calls that a dry run left out, and that are now wanted, surely or perhaps. */
  constructor(listed: { tool: string; args: JsonObject }[] = [], surely = true) {
    for (const { tool, args } of listed)
      this.#latest.push({ tool, args: canonical(args), status: "skipped", mayBeAnswer: !surely });
    this.endRound();
  }

  add({ id, parent, tool, status, readOnly, by }: ResultFact, args: JsonObject, isHosts: boolean): void {
    const owe = (mayBeAnswer = false) =>
      this.#latest.push({
        tool,
        status,
        args: canonical(args),
        forbidden: status === "denied" && by !== "the user",
        mayBeAnswer,
        readOnly,
        parent,
      });
    if (parent && status !== "ok") this.#excused = parent;
    if (tool === RUN_CODE) this.#scriptFailed = status === "error" && id !== this.#excused;
    else if (["ok", "error", "skipped"].includes(status)) this.#scriptFailed = false;
    this.#scriptBrokeOff ||= this.#scriptFailed;
    if (isHosts) {
      if (tool === REPORT_FAILURE && status === "ok") this.#reported = { reason: String(args.reason) };
      if (status === "unknown") owe();
      if (status === "not_started") this.#reads.set(tool, status);
    } else if (status === "error") {
      this.#reached = true;
      owe(readOnly !== false);
    } else if (status === "ok" || status === "skipped") this.#succeed(tool, args, readOnly === true, parent);
    // A name that is no tool's says nothing of what was meant.
    else if (readOnly || (status === "invalid" && readOnly === undefined)) this.#reads.set(tool, status);
    else owe();
  }

  /**
   * The user's script did not finish. It may have thrown in order to hand the task over, so that is only a doubt.
   * `cutOff` are its writes during which the host died.
   */
  handOver(cutOff: { tool: string; args: JsonObject }[]): void {
    this.#scriptBrokeOff = true;
    for (const { tool, args } of cutOff)
      this.#latest.push({ tool, args: canonical(args), status: "unknown" });
  }

  endRound(): void {
    const all = [...this.#owed, ...this.#latest.splice(0)];
    // Tries at one call count once.
    this.#owed = [...new Map(all.map((call) => [`${call.tool} ${call.args}`, call])).values()];
  }

  resume(): void {
    if (this.#reported) this.#reported.resumed = true;
  }

  /** The model has said that the task is done without the calls in doubt. */
  confirm(): void {
    [this.#owed, this.#scriptBrokeOff, this.nearing] = [[], false, undefined];
  }

  /** How a run must end whose model has given its answer, unless it settles a `doubt`. Undefined for done. */
  get ending(): Ending | undefined {
    if (this.nearing) return this.nearing;
    if (this.#reported) {
      const reason = `The model could not do the task: ${clip(this.#reported.reason, 2000)}`;
      return { outcome: "incomplete", cause: "reported_failure", reason };
    }
    const sure = this.#surelyUndone();
    const calls = sure.length > 0 ? sure : this.#owed.filter((call) => !call.mayBeAnswer);
    return calls.length > 0 ? notAllDone(calls) : undefined;
  }

  /** Set only if the model's word would decide how the run ends. */
  get doubt(): Doubt | undefined {
    const calls = [...this.#owed, ...(this.#scriptBrokeOff ? [FAILED_SCRIPT] : [])];
    if (this.#reported || this.#surelyUndone().length > 0) return undefined;
    if (calls.length === 0 && !this.nearing) return undefined;
    const lines = calls.map(({ tool, args }) => `${clip(tool, 100)} ${clip(args, 200)}`.trimEnd());
    if (lines.length > MOST_LISTED)
      lines.splice(MOST_LISTED, Infinity, `and ${lines.length - MOST_LISTED} more`);
    return { calls: lines.join("\n"), ending: this.nearing ?? notAllDone(calls) };
  }

  #surelyUndone(): Pick<Owed, "tool" | "status">[] {
    return [
      ...this.#owed.filter((call) => !call.followed && !call.mayBeAnswer),
      ...(this.#reached ? [] : [...this.#reads].map(([tool, status]) => ({ tool, status }))),
      ...(this.#scriptFailed ? [FAILED_SCRIPT] : []),
    ];
  }

  #succeed(tool: string, args: JsonObject, readOnly: boolean, parent: string | undefined): void {
    this.#reached = true;
    if (this.#reported?.resumed) this.#reported = undefined;
    if (this.#owed.length + this.#latest.length === 0) return;
    const key = canonical(args);
    // Unlike the model, a script sees a result within its round, and may try again.
    if (parent)
      this.#latest = this.#latest.filter(
        (call) => call.parent !== parent || call.tool !== tool || call.args !== key,
      );
    const ofTool = this.#owed.filter((call) => call.tool === tool);
    const same = ofTool.find((call) => call.args === key);
    const replaced = same ?? ofTool.find((call) => !call.forbidden && !call.followed);
    // A failed read is of no account once the model has gone on.
    this.#owed = this.#owed.filter((call) => call !== same && !call.readOnly);
    for (const call of this.#owed) {
      // The model is told to check on an unknown outcome, and may put a bad call right with another tool.
      if (call.status === "unknown")
        call.followed ||= !call.tool.includes(".") || serverOf(call.tool) === serverOf(tool);
      else call.followed ||= call === replaced || (!readOnly && ["invalid", "error"].includes(call.status));
    }
  }
}

export function notAllDone(calls: Pick<Owed, "tool" | "status">[]): Ending {
  const words = new Set(calls.map(({ tool, status }) => `${clip(tool, 100)} ${WORDS[status]}`));
  const reason = `Not all was done: ${clip([...words].join("; "), 2000)}.`;
  return { outcome: "incomplete", cause: "call_not_made", reason };
}
