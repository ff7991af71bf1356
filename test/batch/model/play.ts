// Plays a drawn sequence on the built command, and fails on the first broken promise.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { project } from "../../support/cli.ts";
import { BATCH, jsonl, PRICED, rowsIn } from "../support.ts";
import { ROWS, sequenceOf } from "./sequences.ts";
import { witness } from "./witness.ts";

const RULES = { allow: ["--allow", "s.write"], none: [], deny: ["--allow", "s.*", "--deny", "s.write"] };
const SIGNALS = { kill: "SIGKILL", "kill both": "SIGKILL", interrupt: "SIGINT", "hang up": "SIGHUP" };
const PLAIN = { rule: "allow", turns: 40, room: 1000, concurrency: 3, mishap: "none" };
const LONGEST_RUN_MS = 180_000;

/**
 * Plays `usual` sequences, or COUNT of them from SEED, one in each lane at a time. A lane is `{}`, or
 * `{ postgres, temporal, home }` for workers.
 */
export async function playAll(usual, lanes, seed = 1) {
  const [first, count] = [Number(process.env.SEED ?? seed), Number(process.env.COUNT ?? usual)];
  const tally = { sequences: 0, runs: 0, writes: 0 };
  const add = (name, n = 1) => Object.assign(tally, { [name]: (tally[name] ?? 0) + n });
  let [next, failure] = [first, undefined];
  await Promise.all(
    lanes.map(async (services) => {
      while (!failure && next < first + count) {
        await play(next++, services, add).catch((error) => {
          failure ??= error;
        });
      }
    }),
  );
  if (failure) throw failure;
  return tally;
}

async function play(seed, services, add) {
  const batch = new Batch(services, add);
  try {
    await batch.open();
    for (const step of sequenceOf(seed, Boolean(services.temporal))) {
      await batch.change(step);
      await batch.run(step);
    }
    const { left, counts = {} } = await batch.run(PLAIN);
    assert.ok(
      !left && !counts.failed && !counts.paused && !counts.interrupted,
      "a plain rerun did not finish",
    );
    if (counts.done !== ROWS && !batch.gone) {
      await batch.run({ ...PLAIN, retry: true, redo: true });
      // A write whose answer a kill cut off is never called done.
      const isOver = ({ id, outcome }) =>
        outcome === "done" || batch.seen.attempts.some(({ row, cutOff }) => row === id && cutOff);
      assert.equal(rowsIn(batch.desk).filter(isOver).length, ROWS, "--retry --redo-changed did not finish");
    }
    add("sequences");
    add("writes", batch.seen.writes.length);
  } catch (error) {
    throw new Error(`SEED=${seed}: ${error.message}\n${batch.story.join("\n")}`, { cause: error });
  } finally {
    await batch.close();
  }
}

class Batch {
  story = [];
  /** Its record has been pruned or lost. */
  gone = false;
  #tasks = Array.from({ length: ROWS }, (_, row) => `r${row}a`);
  #commands = [];
  #idle = true;
  /** While it is set, the API holds its replies, so that the next command finds runs in flight. */
  #frozen = false;
  #onEvent;
  #running;
  #worker;
  #queue = [];

  constructor(services, add) {
    Object.assign(this, services, { add });
  }

  async open() {
    this.seen = await witness(
      () => this.#accepted(),
      async (kind) => {
        const instead = await this.#onEvent?.(kind);
        while (this.#frozen && kind === "request") await sleep(20);
        return instead;
      },
    );
    const { api, server } = this.seen;
    const s = { ...server.entry, shared: true, stateless: true };
    const config = { ...PRICED, mcpServers: { s }, limits: { maxCostUsd: 1000, maxRepeats: 100 } };
    const env = this.temporal && {
      TOOLHELM_DATABASE_URL: await this.postgres.database(),
      TOOLHELM_TEMPORAL: this.temporal.address,
    };
    this.desk = project(config, { api, env });
    if (!this.temporal) return;
    this.site = project(config, { api, env: { ...env, TOOLHELM_HOME: this.home } });
    this.#queue = ["--queue", randomUUID()];
  }

  async change({ change, row }) {
    // There is nothing to lose before the first run.
    if (change === "none" || !this.#stamp()) return;
    this.story.push(change);
    this.add(change);
    if (change === "edit") this.#tasks[row] = `r${row}${this.#tasks[row].endsWith("a") ? "b" : "a"}`;
    if (change.startsWith("prune")) this.gone ||= await this.#prune(change === "prune by name");
    if (change !== "lose home") return;
    rmSync(this.desk.state, { recursive: true, force: true });
    this.gone ||= !this.temporal;
  }

  /** Gives the command's summary, if it lived to print one. */
  async run(step) {
    const { retry, redo, rule, turns, room, concurrency } = step;
    const { desk, seen } = this;
    const tasks = [...this.#tasks];
    writeFileSync(join(desk.dir, "in.jsonl"), jsonl(tasks.map((task, id) => ({ id, task }))));
    const earlier = this.#accepted();
    const recent = earlier.slice(
      Math.max(
        0,
        earlier.findLastIndex(({ sure }) => sure),
      ),
    );
    const given = room && Math.max(0, seen.billed + room) + 0.5;
    const total = given ?? (recent[0]?.sure ? Math.max(...recent.map(({ total }) => total)) : Infinity);
    const [stamp, away] = [this.#stamp(), step.change === "visit another home" && this.#stamp()];
    const command = { n: this.#commands.length, tasks, retry, rule, turns, total, alone: this.#idle, stamp };
    // With no record, it has no right to do anything.
    const recordless = this.gone || (away && !this.temporal);
    command.refused = recordless;
    this.#commands.push(command);

    const args = [
      ...[...RULES[rule], "--max-turns", `${turns}`, "--concurrency", `${concurrency}`],
      ...(given ? ["--max-total-cost", `${given}`] : []),
      ...[retry ? "--retry" : [], redo ? "--redo-changed" : []].flat(),
    ];
    this.story.push(`batch ${args.join(" ")} on ${tasks}`);
    const env = away ? { TOOLHELM_HOME: join(desk.dir, randomUUID()) } : {};
    this.#running = desk.start([...BATCH, ...args, ...this.#queue], { env });
    const { json = {}, code, signal, stderr } = await this.#watch(command, step);
    this.story.push(`  ${signal ?? code} ${JSON.stringify(json.counts) ?? ""} ${json.reason ?? ""}`);
    this.add("runs");
    const lines = rowsIn(desk);
    seen.checkDone(lines, this.#isSure(command) || json.counts ? tasks : undefined);
    const [fault] = [...seen.faults, ...seen.api.refused];
    assert.ok(!fault, fault);

    if (code === 2) {
      this.add("refusals");
      command.refused = true;
      const changed = recent.some((other) => `${other.tasks}` !== `${tasks}`) && !redo;
      assert.ok(recordless || changed, "refused for no good reason");
      assert.match(json.reason, recordless ? /record behind out.jsonl is not here/ : /has changed/);
    } else if (!command.struck) {
      assert.equal(json.total, ROWS, `the run broke down: ${stderr}`);
      assert.ok(json.left === 0 || /total cost limit/.test(json.reason), "the run stopped early");
      assert.ok(json.costUsd <= seen.billed + (this.refunded ?? 0), "more is counted than was billed");
    }
    assert.equal(new Set(lines.map(({ id }) => id)).size, lines.length, "a row has two lines");
    if (json.counts) assert.equal(lines.length, ROWS - json.left, "the summary and the results differ");
    this.#idle = !this.temporal || json.left === 0 || (this.#idle && command.refused);
    return json;
  }

  async close() {
    this.#frozen = false;
    await Promise.all([this.#running, this.#worker].map((one) => one?.child.kill("SIGKILL") && one.done));
    await this.seen?.close();
    for (const { dir, state } of [this.desk, this.site].filter(Boolean))
      for (const path of [dir, dirname(state)]) rmSync(path, { recursive: true, force: true });
  }

  /** Waits for the command, and brings its mishap about. */
  async #watch(command, step) {
    const { child, done } = this.#running;
    const { mishap, at, ms } = step;
    let [events, over, striking] = [0, false, undefined];
    void done.then(() => {
      over = true;
    });
    const strike = (waitMs) => {
      striking = sleep(waitMs).then(() => over || this.#strike(command, step));
      return striking.catch(() => {});
    };
    this.#onEvent = async (kind) => {
      if (mishap === "none" || !this.#isSure(command) || ++events < at || striking) return;
      if (mishap !== "API error") return void (await (ms === 0 ? strike(0) : void strike(ms)));
      if (kind !== "request") return;
      await strike(0);
      return { status: 422 };
    };
    const timer = setTimeout(() => child.kill("SIGKILL"), LONGEST_RUN_MS);
    while (!over && !this.#isSure(command)) await sleep(5);
    // On workers, long enough at times for every row to be queued.
    if (at === 0 && SIGNALS[mishap] && !striking) await strike(this.temporal ? ms * 150 : ms);
    if (!over && !striking) {
      this.#frozen = false;
      this.#startWorker();
    }
    const result = await done;
    clearTimeout(timer);
    this.#onEvent = undefined;
    await striking;
    await this.outage;
    // What a process sent before it died is yet to be read.
    if (result.signal) await sleep(10);
    return result;
  }

  async #strike(command, { mishap, at, ms, concurrency }) {
    this.story.push(`  ${mishap} at ${at}, after ${ms} ms`);
    this.add(`${mishap} in mid-run`);
    if (mishap === "kill worker" || mishap === "kill both") {
      const worker = this.#worker;
      this.#worker = undefined;
      worker?.child.kill("SIGKILL");
      if (mishap === "kill worker") this.#startWorker();
    }
    if (SIGNALS[mishap]) {
      command.struck = true;
      this.#running.child.kill(SIGNALS[mishap]);
      this.#frozen = Boolean(this.temporal) && mishap !== "interrupt";
      if (mishap === "interrupt") {
        // The API stops writing a reply that its client gives up.
        this.seen.billed -= concurrency;
        this.refunded = (this.refunded ?? 0) + concurrency;
      }
      await this.#running.done;
    }
    if (mishap === "prune" && (await this.#prune(true))) {
      assert.ok(ms > 0, "a live batch was pruned");
      this.gone = true;
    }
    if (mishap === "restart") await this.postgres.crash().then(this.postgres.start);
    if (mishap === "read-only") {
      await this.postgres.readOnly(true);
      // The answer that waits for this must come while it lasts.
      this.outage = sleep(2000).then(() => this.postgres.readOnly(false));
    }
  }

  #startWorker() {
    if (this.temporal) this.#worker ??= this.site.start(["worker", ...this.#queue]);
  }

  async #prune(byName) {
    const { batch, runId } = JSON.parse(this.desk.read("out.jsonl").split("\n")[0]);
    const which = byName ? [batch ?? runId.slice(0, 18)] : ["--keep", "0"];
    const { json } = await this.desk.cli("runs", "--prune", ...which, "--json");
    return json.removed?.length > 0;
  }

  /** A command touches the results file only once its flags hold. */
  #isSure(command) {
    command.sure ||= this.#stamp() !== command.stamp;
    return command.sure;
  }

  #accepted() {
    if (this.#commands.length > 0) this.#isSure(this.#commands.at(-1));
    return this.#commands.filter(({ refused }) => !refused);
  }

  #stamp() {
    const file = statSync(join(this.desk.dir, "out.jsonl"), { throwIfNoEntry: false });
    return file && `${file.ino} ${file.mtimeMs}`;
  }
}
