import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { resultsOf, serverToolResult, serverToolUse, standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";
import { BATCH, DOLLAR_REPLY, gate, numbered, PATIENT, PRICED, rowsIn, taskOf } from "./support.ts";

const HALF = [...BATCH, "--batch-api"];

async function setUp(script, rows, config = {}, options = {}) {
  const api = await standIn(script, options);
  // A lost upload is looked for as long as this.
  const retry = { idleSeconds: 2, ...config.retry };
  const here = project({ mcpServers: {}, ...config, retry }, { api, files: { "in.jsonl": rows } });
  return {
    ...here,
    api,
    batch: (...args) => here.cli(...HALF, ...args),
    rows: () => rowsIn(here),
    answers: () => rowsIn(here).map(({ answer }) => answer),
    sizes: () => api.batches.map(({ count }) => count),
    streamed: () => api.requests.filter(({ stream }) => stream).length,
    runIds: async () => {
      const { batch } = JSON.parse(here.read("out.jsonl").split("\n")[0]);
      return (await here.cli("runs", batch, "--json")).json.runs.map(({ runId }) => runId);
    },
  };
}

function echoing(more = { shared: true }) {
  const server = scripted({ tools: { echo: ({ task }) => task } });
  return {
    server,
    config: { mcpServers: { s: { ...server.entry, ...more } }, permissions: { allow: ["s.*"] } },
  };
}

/** Two requests, each at the cost of `DOLLAR_REPLY`. */
const echoThenTell = (body, { turn }) => ({
  ...DOLLAR_REPLY,
  content: turn === 0 ? use("s__echo", { task: taskOf(body) }) : textOf(resultsOf(body)[0]),
});

async function killAt(here, held, args = HALF) {
  const first = here.start(args);
  await vi.waitFor(() => expect(held.reached).toBe(true), PATIENT);
  first.child.kill("SIGKILL");
  await first.done;
}

test("all rows share each round at half price, and a run is replayed from its journal", async () => {
  const { server, config } = echoing();
  const here = await setUp(echoThenTell, numbered(12), { ...PRICED, ...config });
  const { code, json } = await here.batch("--concurrency", "2", "--max-servers", "1");
  expect([code, json.costUsd, here.sizes(), here.streamed()]).toEqual([0, 12, [12, 12], 0]);
  expect(here.rows()[11]).toMatchObject({ answer: "t11", turns: 2, calls: 1, costUsd: 1 });
  expect(server.calls()).toHaveLength(12);
  expect((await here.cli("replay", here.rows()[0].runId)).code).toBe(0);
});

describe("a host that is killed pays for nothing twice", () => {
  test.each([
    ["upload", 1],
    ["accept", 1],
    ["accept", 2],
    ["poll", 1],
    ["results", 2],
  ])("at the %s of round %i", async (stage, round) => {
    const { server, config } = echoing();
    const held = gate(stage, round);
    const here = await setUp(echoThenTell, numbered(3), { ...PRICED, ...config }, held);
    await killAt(here, held, [...HALF, "--max-total-cost", "3.3"]);
    // An upload that was cut off never arrives.
    if (stage !== "upload") held.open();
    expect((await here.batch()).json).toMatchObject({ outcome: "done", costUsd: 3 });
    expect([here.answers(), here.sizes(), server.calls().length]).toEqual([["t0", "t1", "t2"], [3, 3], 3]);
    expect(here.rows().map(({ costUsd }) => costUsd)).toEqual([1, 1, 1]);
  });

  test("while a round is gathered, with a tool at work", async () => {
    const server = scripted({ tools: { echo: ({ task }, { never }) => (task === "t2" ? never : task) } });
    const mcpServers = { s: { ...server.entry, shared: true, stateless: true } };
    const here = await setUp(echoThenTell, numbered(3), {
      ...PRICED,
      mcpServers,
      permissions: { allow: ["s.*"] },
    });
    const first = here.start([...HALF, "--concurrency", "1"]);
    await vi.waitFor(() => expect(server.calls()).toHaveLength(3), PATIENT);
    first.child.kill("SIGKILL");
    await first.done;
    await here.batch();
    expect([here.answers().slice(0, 2), here.sizes().slice(0, 2)]).toEqual([
      ["t0", "t1"],
      [3, 3],
    ]);
    expect(server.calls()).toHaveLength(3);
  });

  test("and tells its batch from another of the same size", async () => {
    const held = gate("upload");
    const here = await setUp(taskOf, numbered(2), {}, held);
    await killAt(here, held);
    await here.cli("batch", "in.jsonl", "--out", "other.jsonl", "--batch-api");
    expect((await here.batch()).code).toBe(0);
    expect([here.answers(), here.sizes()]).toEqual([
      ["t0", "t1"],
      [2, 2],
    ]);
  });

  test("in a rerun without the flag, or a resume of one run", async () => {
    const { config } = echoing();
    const held = gate("poll");
    const here = await setUp(echoThenTell, numbered(3), { ...PRICED, ...config }, held);
    await killAt(here, held);
    held.open();
    expect((await here.cli("resume", (await here.runIds())[0], "--json")).json).toMatchObject({
      outcome: "done",
      costUsd: 1.5,
    });
    expect((await here.cli(...BATCH)).json).toMatchObject({ outcome: "done", costUsd: 4.5 });
    expect([here.answers(), here.sizes(), here.streamed()]).toEqual([["t0", "t1", "t2"], [3], 3]);
  });

  test("and counts a reply that a new message has overtaken", async () => {
    const held = gate("poll");
    const here = await setUp(() => DOLLAR_REPLY, numbered(1), PRICED, held);
    await killAt(here, held);
    const { json } = await here.cli("resume", (await here.runIds())[0], "Do this instead.", "--json");
    expect([json.turns, json.costUsd, here.streamed()]).toEqual([1, 1.5, 1]);
  });

  test("in the middle of a summary", async () => {
    const { config } = echoing();
    const held = gate("poll", 3);
    let tooLong = true;
    const script = (body, at) => {
      const said = JSON.stringify(body.messages);
      if (said.includes("Summarize the conversation")) return { ...DOLLAR_REPLY, content: "So far so good." };
      if (said.includes("So far so good.")) return DOLLAR_REPLY;
      if (at.turn === 0 || !tooLong) return echoThenTell(body, at);
      tooLong = false;
      return { status: 400, message: "prompt is too long" };
    };
    const here = await setUp(script, numbered(1), { ...PRICED, ...config }, held);
    await killAt(here, held);
    const { json } = await here.batch();
    expect(json).toMatchObject({ outcome: "done", costUsd: 1.5 });
    expect([here.rows()[0].costUsd, here.sizes()]).toEqual([1.5, [1, 1, 1, 1]]);
    expect((await here.cli("replay", here.rows()[0].runId)).code).toBe(0);
  });

  test.each([
    ["YES", "done"],
    ["NO", "limit"],
  ])("while it asks whether the task was done, and hears %s", async (confirm, outcome) => {
    const server = scripted({
      tools: { echo: () => ({ isError: true, content: [{ type: "text", text: "No." }] }) },
    });
    const config = {
      mcpServers: { s: server.entry },
      permissions: { allow: ["s.*"] },
      limits: { maxTurns: 2 },
    };
    config.mcpServers.s.shared = true;
    const held = gate("poll", 3);
    const here = await setUp(echoThenTell, numbered(1), config, { onBatch: held.onBatch, confirm });
    await killAt(here, held);
    await here.batch();
    expect([here.rows()[0].outcome, here.sizes(), here.api.confirmations.length]).toEqual([
      outcome,
      [1, 1, 1],
      1,
    ]);
    expect((await here.cli("replay", here.rows()[0].runId)).stderr).toContain("The replay matches");
  });
});

test("Ctrl-C says what stays submitted, and the wait is off the clock", async () => {
  const held = gate("process");
  const here = await setUp(taskOf, numbered(2), {}, held);
  const first = here.start(HALF);
  await vi.waitFor(() => expect(first.seen.stderr).toContain("(msgbatch_"), PATIENT);
  first.child.kill("SIGINT");
  const { json, stderr } = await first.done;
  expect(json).toMatchObject({ exitCode: 130, left: 2 });
  expect(stderr).toMatch(/Still submitted.* 2 requests in a Message Batch \(msgbatch_.*Run the same command/);

  // Without the flag the runs wait open, for longer than their time limit.
  const second = here.start([...BATCH, "--timeout", "5"]);
  await vi.waitFor(() => expect(second.seen.stderr).toContain("Waiting for 2 requests"), PATIENT);
  setTimeout(held.open, 5500);
  expect([(await second.done).code, here.sizes(), here.streamed()]).toEqual([0, [2], 0]);
});

test("sends expired, cancelled and overloaded entries again, and mends or fails the others as a stream would", async () => {
  const fates = { t0: ["expired"], t1: ["canceled"], t5: ["expired", "expired", "expired"] };
  const errors = {
    t2: [{ status: 529 }],
    t3: [{ status: 400, message: "This model does not take effort." }],
    t4: [{ status: 400, message: "Unacceptable." }],
  };
  const onBatch = (stage) => stage === "process" && ((params) => fates[taskOf(params)]?.shift());
  const script = (body) => errors[taskOf(body)]?.shift() ?? DOLLAR_REPLY;
  const here = await setUp(
    script,
    numbered(6),
    { ...PRICED, effort: "low", retry: { attempts: 3 } },
    { onBatch },
  );
  expect((await here.batch()).json).toMatchObject({ counts: { done: 4, failed: 2 }, costUsd: 2 });
  expect(here.sizes()).toEqual([6, 5, 1]);
  expect(here.rows().slice(4)).toMatchObject([
    { cause: "bad_request", reason: expect.stringContaining("400: Unacceptable.") },
    { reason: expect.stringContaining("expired") },
  ]);
  expect((await here.batch()).json).toMatchObject({ counts: { done: 6 }, costUsd: 3 });
});

test("rides out a busy API and lost answers with one batch", async () => {
  const faults = {
    upload: [{ status: 529 }, "drop"],
    accept: ["drop"],
    poll: [{ status: 500 }],
    results: ["drop"],
  };
  const here = await setUp(taskOf, numbered(2), {}, { onBatch: (stage) => faults[stage]?.shift() });
  expect([(await here.batch()).code, here.sizes()]).toEqual([0, [2]]);
  expect(Object.values(faults).flat()).toEqual([]);
});

test("stops for a batch that is refused or unknown, and counts results that are gone at their most", async () => {
  const faults = {
    upload: [{ status: 400, message: "Your credit balance is too low." }],
    poll: [{ status: 404 }],
  };
  const onBatch = (stage, batch) => {
    if (stage === "process") batch.archived = here.sizes().length === 1;
    return faults[stage]?.shift();
  };
  const here = await setUp(() => DOLLAR_REPLY, numbered(2), PRICED, { onBatch });
  expect((await here.batch()).json.reason).toContain("credit balance");
  expect((await here.batch()).json.reason).toContain("Use the key and workspace that submitted it");
  expect(here.sizes()).toEqual([2]);
  const { json, stderr } = await here.batch("--max-total-cost", "1.7");
  expect(json).toMatchObject({ outcome: "limit", counts: { done: 1 }, costUsd: 0.5 });
  expect(stderr).toContain("is set aside for requests that were cut off");
});

test("the limits count half the price, and runs that wait for money hold up no round", async () => {
  const { config } = echoing();
  const cheap = (body, at) => ({ ...echoThenTell(body, at), usage: { output_tokens: 20 } });
  const here = await setUp(cheap, numbered(5), { ...PRICED, ...config });
  const { json, stderr } = await here.batch(
    "--max-total-cost",
    "1.7",
    "--max-cost",
    "0.7",
    "--concurrency",
    "2",
  );
  expect(json).toMatchObject({ outcome: "done", costUsd: 0.5 });
  expect(here.sizes()[0]).toBe(3);
  expect(stderr).toContain("More runs wait for room under the total limit.");

  const dear = await setUp(echoThenTell, numbered(5), { ...PRICED, ...config });
  expect((await dear.batch("--max-total-cost", "2.2")).json).toMatchObject({ outcome: "limit", costUsd: 2 });
  expect(dear.api.requests).toHaveLength(4);
  await dear.batch("--max-total-cost", "10", "--max-cost", "0.9");
  expect(dear.rows()).toMatchObject(Array(5).fill({ outcome: "limit", costUsd: 0.5 }));
});

test("a run keeps its own server between rounds, within --max-servers", async () => {
  const server = scripted({
    tools: { next: (_, { state }) => `${Object.assign(state, { n: (state.n ?? 0) + 1 }).n}` },
  });
  const script = (body, { turn }) => (turn < 3 ? use("s__next") : textOf(resultsOf(body)[0]));
  const config = {
    system: "Count. ".repeat(1000),
    mcpServers: { s: server.entry },
    permissions: { allow: ["s.*"] },
  };
  const here = await setUp(script, numbered(3), config);
  expect((await here.batch("--concurrency", "1", "--max-servers", "2")).code).toBe(0);
  expect([here.answers(), here.sizes()]).toEqual([
    ["3", "3", "3"],
    [3, 2, 2, 2, 1, 1, 1],
  ]);

  // The shared prefix is cached for an hour, and a conversation once it has gone on.
  const own = here.api.requests.filter((body) => taskOf(body) === "t0");
  expect(own.map((body) => [body.system[0].cache_control.ttl, body.cache_control?.ttl].join())).toEqual([
    "1h,",
    "1h,",
    "1h,1h",
    "1h,1h",
  ]);
  const usd = ({ input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens }) =>
    (input_tokens * 2 +
      output_tokens * 10 +
      cache_read_input_tokens * 0.1 +
      cache_creation_input_tokens * 4) /
    2e6;
  const sum = (figures) => figures.reduce((a, b) => a + b);
  expect(sum(here.rows().map(({ costUsd }) => costUsd))).toBeCloseTo(sum(here.api.usage.map(usd)), 7);
});

test("long integers stay exact, to the tool and back to the model", async () => {
  const { server, config } = echoing();
  const input = '{"task":"x","a":12345678901234567890,"b":1234567890123456}';
  const here = await setUp([{ ...use("s__echo"), cutJson: input }, "ok"], numbered(1), config, {
    thinking: false,
  });
  expect((await here.batch()).code).toBe(0);
  expect(server.calls()).toHaveLength(1);
  expect(String(here.api.batches[1].body)).toContain(`"input":${input}`);
});

test("refuses at once what has no Message Batches", async () => {
  const here = await setUp(taskOf, numbered(1));
  const refusal = async (...args) => {
    const { code, json } = await here.batch(...args);
    expect(code).toBe(2);
    return json.reason;
  };
  const configure = (config) => writeFileSync(join(here.dir, "agent.config.json"), JSON.stringify(config));
  expect(await refusal("--provider", "bedrock")).toContain("no Message Batches API on Amazon Bedrock");
  expect(await refusal("--temporal", "127.0.0.1:9")).toContain("does not work with --temporal");
  expect(await refusal("--database", "postgres://127.0.0.1:9/x")).toContain("--database");
  configure({ serverTools: [{ type: "web_fetch_20250910", name: "web_fetch" }] });
  expect(await refusal()).toContain("web_fetch");
  configure({ baseURL: here.api.url, model: "qwen" });
  expect(await refusal()).toContain("no Message Batches API on the endpoint for qwen");
  const gateway = await standIn([], { pages: { "/v1/messages/batches": { status: 404 } } });
  configure({ baseURL: gateway.url });
  expect(await refusal()).toContain(`no Message Batches API on ${gateway.url}`);
  expect([here.api.requests, readdirSync(here.dir).includes("out.jsonl")]).toEqual([[], false]);
});

const SEARCHING = { serverTools: [{ type: "web_search_20250305", name: "web_search" }] };

test("a request whose web caps have fallen is paid for once", async () => {
  const search = serverToolUse();
  const content = [search, serverToolResult(search), use("s__echo", { task: "x" })];
  const script = (_, { turn }) => (turn ? "Done." : { content, usage: { output_tokens: 180_000 } });
  const here = await setUp(script, numbered(1), { ...echoing().config, ...SEARCHING });
  expect((await here.batch("--max-cost", "1.2")).code).toBe(0);
  expect(here.api.requests.map(({ tools }) => tools.find((tool) => tool.max_uses).max_uses)).toEqual([3, 1]);
});

test("a batch that has passed its total limit does not exit 0, though every row is done", async () => {
  const here = await setUp([{ content: "Found.", usage: { input_tokens: 900_000 } }], numbered(1), SEARCHING);
  expect((await here.batch("--max-total-cost", "0.5")).code).toBe(4);
  expect(here.answers()).toEqual(["Found."]);
});

describe("what was submitted", () => {
  test.each([
    [1, [1, 1], false],
    [2, [1, 1, 1], true],
  ])("in round %i is used after --accept-changes, unless it rests on a call", async (round, sizes, told) => {
    const { config } = echoing();
    const held = gate("poll", round);
    const script = (body, at) => (at.turn === 0 ? echoThenTell(body, at) : DOLLAR_REPLY);
    const here = await setUp(script, numbered(1), { ...PRICED, ...config }, held);
    await killAt(here, held);
    const changed = JSON.parse(here.read("agent.config.json"));
    changed.mcpServers.s.env = { ...changed.mcpServers.s.env, PLACE: "elsewhere" };
    writeFileSync(join(here.dir, "agent.config.json"), JSON.stringify(changed));
    const { code, stderr } = await here.batch("--accept-changes");
    expect([code, here.sizes(), stderr.includes("paid for but not used")]).toEqual([0, sizes, told]);
  });

  test.each([[HALF], [BATCH]])("counts though its only row is removed: %j", async (rerun) => {
    const held = gate("poll", 2);
    const script = (body, at) => (taskOf(body) === "t1" ? echoThenTell(body, at) : DOLLAR_REPLY);
    const here = await setUp(script, numbered(2), { ...PRICED, ...echoing().config }, held);
    await killAt(here, held);
    writeFileSync(join(here.dir, "in.jsonl"), here.read("in.jsonl").split("\n")[0]);
    const { json, stderr } = await here.cli(...rerun);
    expect([json.costUsd, stderr.includes("Still submitted")]).toEqual([1.5, false]);
  });

  test.each([
    ["missing", ([one]) => [one], 2, [2, 1], 1],
    ["missing from one download", ([one]) => [one], 1, [2], 1],
    ["repeated", ([one, two]) => [one, one, two], 1, [2], 1],
  ])("is collected though a result is %s", async (_, spoil, times, sizes, costUsd) => {
    let [whole, downloads] = [undefined, 0];
    const onBatch = (stage, batch) => {
      if (stage !== "results" || here.sizes().length > 1) return;
      whole ??= batch.results;
      batch.results = downloads++ < times ? spoil(whole.split(/(?<=\n)/)).join("") : whole;
    };
    const here = await setUp(() => DOLLAR_REPLY, numbered(2), PRICED, { onBatch });
    const { code, json } = await here.batch();
    expect([code, here.sizes(), json.costUsd]).toEqual([0, sizes, costUsd]);
  });
});
