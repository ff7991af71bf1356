// A worker's health endpoint, for whatever restarts it or rolls out its successor.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { abortable } from "../../platform/abort.ts";
import { say } from "../../terminal/print.ts";

const ANSWER_MS = 3000;
/** However often it is asked, a check is made no more often than this. */
const FRESH_MS = 1000;

interface Check {
  /** Rejects with the cause. */
  run(): Promise<unknown>;
  /** How long a pass holds. */
  goodForMs?: number;
}

export class Health {
  #checks: [name: string, passes: () => Promise<boolean>][] | undefined;
  readonly #stopping: AbortSignal;
  readonly #server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0];
    if (path !== "/health" && path !== "/live") return void response.writeHead(404).end();
    const report = path === "/live" ? { status: "ok" } : await this.#report();
    response
      .writeHead(report.status === "ok" ? 200 : 503, { "content-type": "application/json" })
      .end(`${JSON.stringify(report)}\n`);
  });

  constructor(stopping: AbortSignal) {
    this.#stopping = stopping;
  }

  async listen(address: string): Promise<void> {
    const [, name = "127.0.0.1", port] = /^(?:([\w.-]+|\[[\da-f:.]+\]):)?(\d{1,5})$/i.exec(address) ?? [];
    if (!(Number(port) <= 65_535))
      throw new ToolhelmError("usage", "--health takes a port, or a host and a port, as in 0.0.0.0:8809.");
    this.#server.listen(Number(port), name.replace(/^\[|\]$/g, "")).unref();
    await once(this.#server, "listening").catch((error) => {
      throw new ToolhelmError(
        "usage",
        `Cannot listen for --health (${messageOf(error)}). Choose another address.`,
      );
    });
    say(`Health is at http://${name}:${(this.#server.address() as AddressInfo).port}/health`);
  }

  /** The worker has started, and is healthy while all of these pass. */
  watch(checks: Record<string, Check>, clean: (text: string) => string): void {
    this.#checks = Object.entries(checks).map(([name, check]) => [name, watched(name, check, clean)]);
  }

  /** Anyone who can reach the port may ask, so causes go only to the log. */
  async #report() {
    const results = this.#stopping.aborted
      ? []
      : await Promise.all((this.#checks ?? []).map(async ([name, passes]) => ((await passes()) ? [] : name)));
    if (this.#stopping.aborted) return { status: "draining" };
    if (!this.#checks) return { status: "starting" };
    const failing = results.flat();
    return failing.length > 0 ? { status: "unhealthy", failing } : { status: "ok" };
  }
}

function watched(name: string, { run, goodForMs = FRESH_MS }: Check, clean: (text: string) => string) {
  /** One that hangs is waited for again, so that checks never pile up. */
  let running: Promise<unknown> | undefined;
  let verdict = Promise.resolve(true);
  let [passed, until] = [true, 0];

  async function judge(): Promise<boolean> {
    running ??= run().finally(() => {
      running = undefined;
    });
    const late = AbortSignal.timeout(ANSWER_MS);
    const cause = await abortable(running, late).then(
      () => undefined,
      (error) => (late.aborted ? `No answer in ${ANSWER_MS / 1000} s.` : clean(messageOf(error))),
    );
    if (passed && cause !== undefined) say(`Unhealthy: ${name}. ${cause}`, "red");
    if (!passed && cause === undefined) say(`Healthy again: ${name}.`);
    passed = cause === undefined;
    until = performance.now() + (passed ? goodForMs : FRESH_MS);
    return passed;
  }

  return () => {
    if (performance.now() >= until) [until, verdict] = [Infinity, judge()];
    return verdict;
  };
}
