// Takes a job's Message Batches to the API and brings their results back, whichever process sent them.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Config } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import { type BatchApi, UPLOAD_MS } from "../model/batch-api.ts";
import { batchPrice, costOfResult, entryParams } from "../model/batch-entry.ts";
import { failureOf } from "../model/failures.ts";
import type { Failure, ModelRequest } from "../model/model.ts";
import { headersOf } from "../model/params.ts";
import { type Submission, type Submissions, submissionOf } from "../store/submissions.ts";

const PAUSE_MS = { least: 200, most: 60_000 };
/** About three hours. Nothing is lost by giving up, but a job that is left alone should outlast an outage. */
const TRIES = 200;
/** How long the API may take to list a batch whose upload was cut off at its last byte. */
const LISTED_WITHIN_SECONDS = 60;
const KEPT_MS = 29 * 86_400_000;

export const isPassing = ({ kind }: Failure) => ["transient", "overloaded", "rate_limit"].includes(kind);

/** For a failure that has had all its tries. */
export function lasting(failure: Failure): Failure {
  const { kind } = failure;
  if (!isPassing(failure)) return failure;
  return {
    ...failure,
    kind: "fatal",
    cause: kind === "overloaded" || kind === "rate_limit" ? kind : "connection",
  };
}

const senders = new WeakMap<Submissions, Sender>();

export class Sender {
  /** The latest failure of a call that is being tried again. */
  trouble: string | undefined;
  readonly #submissions: Submissions;
  readonly #api: BatchApi;
  readonly #config: Config;
  readonly #signal: AbortSignal;
  readonly #waits = new Map<string, { over: Promise<void>; end(): void }>();
  readonly #failures = new Map<string, Failure>();
  /** A body is in memory while it goes out. */
  readonly #oneUpload = pLimit(1);

  /** The job's one sender, which at once follows all that is outstanding. */
  static of(submissions: Submissions, api: BatchApi, config: Config): Sender {
    const sender = senders.get(submissions) ?? new Sender(submissions, api, config);
    senders.set(submissions, sender);
    return sender;
  }

  private constructor(submissions: Submissions, api: BatchApi, config: Config) {
    [this.#submissions, this.#api, this.#config] = [submissions, api, config];
    this.#signal = submissions.closed;
    setMaxListeners(0, this.#signal);
    for (const submission of submissions.outstanding) void this.#follow(submission);
  }

  /** Gives the entry's id. The submission holds `heldUsd` until its results are in. */
  queue(request: ModelRequest, heldUsd: number): string | Failure {
    const { model, endpoint } = request;
    const params = entryParams(request);
    if (Buffer.byteLength(params) > endpoint.requestBytes)
      return { kind: "too_long", message: "The request is larger than the API takes." };
    if (!this.#submissions.hasRoom(model, params)) this.flush();
    const terms = { model, price: batchPrice(endpoint.price), headers: headersOf(request), heldUsd };
    return this.#submissions.add(params, terms);
  }

  flush(): void {
    const submission = this.#submissions.seal();
    if (submission) void this.#follow(submission);
  }

  /** Undefined if that submission leaves nothing more to wait for. */
  waitFor(name: string): Promise<void> | undefined {
    const submission = this.#submissions.get(name);
    if (!submission || submission.ended || this.#failures.has(name)) return undefined;
    let end = () => {};
    const wait = this.#waits.get(name) ?? {
      over: new Promise<void>((resolve) => {
        end = resolve;
      }),
      end,
    };
    this.#waits.set(name, wait);
    return wait.over;
  }

  /** Why a submission was not taken, or could not be followed. */
  failureOf(name: string): Failure | undefined {
    return this.#failures.get(name);
  }

  async #follow(submission: Submission): Promise<void> {
    const submissions = this.#submissions;
    try {
      if (submission.sent && Date.now() - submission.sent.at > KEPT_MS) return this.#lose(submission);
      if (!submission.sent) await this.#submit(submission);
      else if (!submission.id) await this.#find(submission);
      if (submission.id) await this.#collect(submission, submission.id);
    } catch (error) {
      if (!this.#signal.aborted) this.#failures.set(submission.name, this.#explain(error, submission));
    } finally {
      if (!submission.ended && !this.#signal.aborted) submissions.abandon(submission);
      this.#waits.get(submission.name)?.end();
      this.#waits.delete(submission.name);
    }
  }

  #submit(submission: Submission): Promise<void> {
    const [submissions, api, signal] = [this.#submissions, this.#api, this.#signal];
    return this.#patiently(async () => {
      // An earlier try may have been taken, though no answer came.
      if (submission.sent) await this.#find(submission);
      if (submission.id) return;
      await this.#oneUpload(async () => {
        const [after, body] = [await api.newest(signal), submissions.bodyOf(submission)];
        submissions.update(submission, { sent: { at: Date.now(), after } });
        const { id } = await api.create(body, submission.headers, signal).catch((error) => {
          const { status, unanswered } = this.#failure(error);
          const refused = status ? status < 500 || status === 529 : !unanswered;
          if (refused && !signal.aborted) submissions.update(submission, { sent: undefined });
          throw error;
        });
        submissions.update(submission, { id });
      });
    });
  }

  /** Learns whether the API has it. A batch shows its entries' ids only with its results, so that may take as long. */
  async #find(submission: Submission): Promise<void> {
    const [submissions, api, signal] = [this.#submissions, this.#api, this.#signal];
    const { at = 0, after } = submission.sent ?? {};
    const graceMs = 1000 * Math.min(LISTED_WITHIN_SECONDS, this.#config.retry.idleSeconds ?? Infinity);
    const listedBy = Math.min(Date.now(), at + UPLOAD_MS) + graceMs;
    const others = new Set(submissions.all.map(({ id }) => id));
    const isOurs = async (id: string) => {
      for await (const line of api.results(id, signal))
        return submissionOf(String(JSON.parse(line).custom_id)) === submission.name;
      throw new Error("The results of a Message Batch ended early.");
    };
    await this.#poll(async () => {
      let certain = Date.now() >= listedBy;
      for (const { id, request_counts, processing_status } of await api.after(after, signal)) {
        const count = Object.values(request_counts).reduce((sum, part) => sum + part, 0);
        if (others.has(id) || count !== submission.count) continue;
        if (processing_status !== "ended") certain = false;
        else if (!(await isOurs(id))) others.add(id);
        else {
          submissions.update(submission, { id });
          return true;
        }
      }
      if (certain) submissions.update(submission, { sent: undefined });
      return certain;
    });
  }

  #collect(submission: Submission, id: string): Promise<void> {
    const [api, signal] = [this.#api, this.#signal];
    return this.#poll(async () => {
      const { processing_status, archived_at } = await api.retrieve(id, signal);
      if (processing_status !== "ended") return false;
      if (archived_at) this.#lose(submission);
      else
        await this.#submissions.end(
          submission,
          () => api.results(id, signal),
          (result) => costOfResult(result, submission.price),
        );
      return true;
    });
  }

  #lose(submission: Submission): void {
    this.#submissions.update(submission, { ended: { costUsd: 0, lostUsd: submission.heldUsd } });
  }

  /** Each pause is a tenth of the wait so far. */
  async #poll(isOver: () => Promise<boolean>): Promise<void> {
    for (const since = Date.now(); !(await this.#patiently(isOver)); )
      await this.#pause((Date.now() - since) / 10);
  }

  async #patiently<T>(work: () => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        const done = await work();
        this.trouble = undefined;
        return done;
      } catch (error) {
        const failure = this.#failure(error);
        if (this.#signal.aborted || !isPassing(failure) || tries >= (this.#config.retry.attempts ?? TRIES))
          throw error;
        this.trouble = failure.message;
        await this.#pause(failure.retryAfterMs ?? PAUSE_MS.least * 2 ** tries);
      }
    }
  }

  #pause(ms: number): Promise<void> {
    return sleep(Math.min(Math.max(ms, PAUSE_MS.least), PAUSE_MS.most), undefined, { signal: this.#signal });
  }

  #failure(error: unknown): Failure {
    if (error instanceof ToolhelmError) return { kind: "fatal", message: error.message };
    return failureOf(error, { provider: "anthropic", baseURL: this.#config.baseURL });
  }

  /** No run may take a fault of the whole batch for one of its own request, and pay to mend it. */
  #explain(error: unknown, submission: Submission): Failure {
    const failure = lasting(this.#failure(error));
    const { kind, status, message } = failure;
    if (!submission.sent) return kind === "too_long" ? { ...failure, kind: "fatal" } : failure;
    const advice =
      status === 404
        ? `The API does not know the Message Batch ${submission.id}. Use the key and workspace that submitted it, or delete ${this.#submissions.pathOf(submission)} to send its requests again.`
        : `${message}\nThe request stays submitted: run the same command again to collect it.`;
    return { ...failure, kind: kind === "credentials" ? kind : "fatal", message: advice };
  }
}
