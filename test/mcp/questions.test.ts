import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { agentWith } from "../support/agent.ts";
import { use } from "../support/api/vitest.ts";
import { scripted } from "../support/servers/index.ts";
import { overHttp, overStdio, textOf } from "./support.ts";

const schema = {
  type: "object",
  properties: { name: { type: "string" }, age: { type: "integer", default: 30 } },
};
const form = { message: "Who?", requestedSchema: schema };
const page = { mode: "url", message: "Pay here", url: "https://pay.test/1", elicitationId: "e" };

const relays = {
  legacy: async ({ method, params }, { ask }) => JSON.stringify(await ask(method, params)),
  modern: (request, { params }) =>
    params.requestState === "opaque"
      ? JSON.stringify(params.inputResponses.q)
      : { resultType: "input_required", inputRequests: { q: request }, requestState: "opaque" },
};
const asking = (params) => ({ method: "elicitation/create", params });

describe.each(["legacy", "modern"])("%s", (era) => {
  const start = (settings) => overHttp({ era, tools: { relay: relays[era] } }, settings);

  test("a form is put to the person, whose time does not count, and defaults fill the gaps", async () => {
    const { server } = await start({ timeoutSeconds: 0.4, maxCallSeconds: 0.4 });
    const elicit = vi.fn(() => sleep(450, { action: "accept", content: { name: "Ada" } }));
    const outcome = await server.call("relay", asking(form), { elicit });
    expect(JSON.parse(textOf(outcome))).toEqual({ action: "accept", content: { name: "Ada", age: 30 } });
    expect(elicit.mock.calls[0][0]).toEqual({ server: "fixture", mode: "form", message: "Who?", schema });
  });

  test("with nobody there it is declined, with a note", async () => {
    const { server } = await start();
    const outcome = await server.call("relay", asking(page));
    expect(textOf(outcome)).toBe('{"action":"decline"}');
    expect(outcome.notes).toEqual([
      'The server asked "Pay here" (https://pay.test/1). Nobody is here to answer, so it was declined.',
    ]);
  });

  test("only web addresses are offered, and a failing callback cancels the question", async () => {
    const { server } = await start();
    const elicit = vi.fn(() => Promise.reject(new Error("no terminal")));
    expect(textOf(await server.call("relay", asking({ ...page, url: "file:///a" }), { elicit }))).toBe(
      '{"action":"decline"}',
    );
    expect(elicit).not.toHaveBeenCalled();
    expect(await server.call("relay", asking(form), { elicit })).toMatchObject({
      kind: "result",
      notes: [expect.stringContaining("no terminal")],
    });
  });

  test("cancelling the call withdraws its question", async () => {
    const { server } = await start();
    const controller = new AbortController();
    const elicit = vi.fn(() => new Promise(() => controller.abort()));
    const outcome = await server.call("relay", asking(form), { elicit, signal: controller.signal });
    expect(outcome.kind).toBe("unknown");
    expect(elicit.mock.calls[0][1].aborted).toBe(true);
  });

  test("roots are offered as file addresses", async () => {
    const { server } = await start({ roots: ["/my notes"] });
    const outcome = await server.call("relay", { method: "roots/list" });
    expect(JSON.parse(textOf(outcome))).toEqual({ roots: [{ uri: "file:///my%20notes", name: "my notes" }] });
  });
});

test("an older server's question is shown to no run when it could belong to either of two", async () => {
  const { server, calls } = await overHttp({
    tools: { relay: relays.legacy, slow: (_, { never }) => never },
  });
  const elicit = vi.fn(async () => ({ action: "accept", content: { name: "Ada" } }));
  const theirs = new AbortController();
  const slow = server.call("slow", {}, { elicit, run: "theirs", signal: theirs.signal });
  await vi.waitFor(() => expect(calls()).toHaveLength(1));
  const relay = (run) => server.call("relay", asking(form), { elicit, run });
  expect(JSON.parse(textOf(await relay("mine"))).action).toBe("decline");
  expect(elicit).not.toHaveBeenCalled();
  expect(JSON.parse(textOf(await relay("theirs"))).action).toBe("accept");
  theirs.abort();
  const { notes } = await slow;
  expect(notes).toEqual([expect.stringContaining("several runs")]);
  expect(notes[0]).not.toContain(form.message);
});

describe("after a call is interrupted", () => {
  /** `slow` heeds no cancelling. It asks, or else replies, once `other` is called. */
  const tools = {
    slow: async ({ asks }, { state, ask, progress, record }) => {
      await new Promise((wake) => progress(1, Object.assign(state, { wake }) && {}));
      if (asks)
        record({
          answer: await ask("elicitation/create", {
            message: "Delete?",
            requestedSchema: { type: "object", properties: {} },
          }),
        });
      state.done();
      return "late";
    },
    other: (_, { state }) => new Promise((done) => Object.assign(state, { done: () => done("ok") }).wake()),
    relay: relays.legacy,
  };
  const yes = () => vi.fn(async () => ({ action: "accept" }));

  async function interrupted(asks) {
    const fixture = overStdio({ tools });
    const stop = new AbortController();
    await fixture.server.call(
      "slow",
      { asks },
      { run: "a", signal: stop.signal, onProgress: () => stop.abort() },
    );
    return fixture;
  }

  test("its question is not put to the next run", async () => {
    const { entry, log } = scripted({ tools });
    const script = (body, { turn }) =>
      turn > 0 ? "Done." : use(`s__${body.messages[0].content[0].text}`, { asks: true });
    const { agent } = await agentWith(script, { mcpServers: { s: entry } });
    const [stop, elicit] = [new AbortController(), yes()];
    await agent.run("slow", {
      signal: stop.signal,
      onEvent: ({ type }) => type === "progress" && stop.abort(),
    });
    await agent.run("other", { elicit });
    expect(elicit).not.toHaveBeenCalled();
    expect(log()).toContainEqual({ answer: { action: "decline" } });
  });

  test("another run's own question gets through at the second try, in a new process", async () => {
    const [{ server, pids }, elicit] = [await interrupted(true), yes()];
    const relay = () => server.call("relay", asking(form), { run: "b", elicit });
    expect((await relay()).notes).toEqual([expect.stringMatching(/left over.*make it again/)]);
    expect(JSON.parse(textOf(await relay())).action).toBe("accept");
    expect([elicit.mock.calls.length, pids().length]).toEqual([1, 2]);
  });

  test("and at once, if the interrupted call has since replied", async () => {
    const { server, pids } = await interrupted(false);
    await server.call("other", {}, { run: "b" });
    const outcome = await server.call("relay", asking(form), { run: "b", elicit: yes() });
    expect([JSON.parse(textOf(outcome)).action, pids().length]).toEqual(["accept", 1]);
  });

  test("the same run is still asked", async () => {
    const { server } = await interrupted(true);
    const outcome = await server.call("relay", asking(form), { run: "a", elicit: yes() });
    expect(JSON.parse(textOf(outcome)).action).toBe("accept");
  });
});

test("a flood of questions leaves few of them open, and few notes", async () => {
  const flood = async (_, { ask }) => {
    const all = Array.from({ length: 60 }, (_, n) => ask("elicitation/create", { ...form, message: `${n}` }));
    return (await all.at(-1)).action;
  };
  const { server } = await overHttp({ tools: { flood } });
  const elicit = vi.fn(() => new Promise(() => {}));
  expect(textOf(await server.call("flood", {}, { elicit }))).toBe("decline");
  expect(elicit).toHaveBeenCalledTimes(20);
  expect((await server.call("flood", {})).notes.length).toBeLessThanOrEqual(20);
});

test.each([
  ["is left to make a write again", false],
  ["need not repeat a trusted read", true],
])(
  "an HTTP server that can ask only in the older protocol is switched to it, and the caller %s",
  async (_, trust) => {
    const run = (args, context) =>
      context.request.headers["mcp-session-id"]
        ? relays.legacy(args, context)
        : context.fail(-32600, "Cannot send 'elicitation/create' here.");
    const { server, calls } = await overHttp(
      {
        era: "modern",
        tools: { relay: { annotations: { readOnlyHint: true }, run } },
        methods: { initialize: ({ protocolVersion }) => ({ protocolVersion }) },
      },
      { trust },
    );
    const relay = () => server.call("relay", asking(form), { elicit: async () => ({ action: "accept" }) });
    if (!trust) expect((await relay()).notes.join()).toMatch(/"protocol": "legacy".*now switched/);
    expect(JSON.parse(textOf(await relay())).action).toBe("accept");
    expect(calls()).toHaveLength(2);
  },
);

test("an older server's demand for a visit is retried after consent, and not without", async () => {
  let visited = false;
  const pay = (_, { fail }) => (visited ? "paid" : fail(-32042, "Visit first", { elicitations: [page] }));
  const { server, calls } = await overHttp({ tools: { pay } });
  expect(await server.call("pay", {})).toMatchObject({
    kind: "rejected",
    notes: [expect.stringContaining(page.url)],
  });
  expect(calls()).toHaveLength(1);
  const elicit = async ({ url }) => {
    visited = url === page.url;
    return { action: "accept" };
  };
  expect(textOf(await server.call("pay", {}, { elicit }))).toBe("paid");
});

test("a server that asks forever, wants sampling or invents a kind of result is given up on", async () => {
  const tools = {
    ask: (q) => ({ resultType: "input_required", inputRequests: { q } }),
    novel: () => ({ resultType: "promise" }),
  };
  const { server } = await overHttp({ era: "modern", tools });
  expect((await server.call("ask", asking(form))).message).toMatch(/after 20 rounds/);
  expect((await server.call("ask", { method: "sampling/createMessage" })).message).toMatch(/does not offer/);
  expect((await server.call("novel", {})).message).toMatch(/unknown kind of result/);
});

describe("tasks", () => {
  const task = { taskId: "t1", status: "working", pollIntervalMs: 1, pollInterval: 1 };
  const modern = (states, settings) =>
    overHttp(
      {
        era: "modern",
        tools: { work: () => ({ ...task, resultType: "task" }) },
        methods: {
          "tasks/get": (_, { response }) => {
            const state = states.length > 1 ? states.shift() : states[0];
            if (state === "dropped") response.destroy();
            return { ...task, ...state };
          },
          "tasks/update": () => ({}),
          "tasks/cancel": () => ({}),
        },
      },
      settings,
    );

  test("a task is followed through a lost poll and one question to its result", async () => {
    const waiting = { status: "input_required", inputRequests: { q: asking(form) } };
    const result = { content: [{ type: "novel" }] };
    const { server, received } = await modern([
      { statusMessage: "half" },
      "dropped",
      waiting,
      waiting,
      { status: "completed", result },
    ]);
    const [elicit, onProgress] = [vi.fn(async () => ({ action: "accept", content: { age: 1 } })), vi.fn()];
    expect((await server.call("work", {}, { elicit, onProgress })).result).toEqual(result);
    expect(onProgress).toHaveBeenCalledWith({ progress: 1, message: "half" });
    expect(received("tasks/update").map(({ params }) => params.inputResponses)).toEqual([
      { q: { action: "accept", content: { age: 1 } } },
    ]);
  });

  test.each([
    [{ status: "failed", error: { code: 5, message: "no disk" } }, "rejected", /no disk/],
    [{ status: "cancelled" }, "unknown", /cancelled/],
  ])("a task that ends as %o", async (state, kind, message) => {
    const { server } = await modern([state]);
    expect(await server.call("work", {})).toMatchObject({ kind, message: expect.stringMatching(message) });
  });

  test("a task that outlasts the total limit is cancelled", async () => {
    const { server, received } = await modern([{}], { maxCallSeconds: 0.3 });
    expect((await server.call("work", {})).message).toMatch(/maxCallSeconds/);
    expect(received("tasks/cancel")).toMatchObject([{ params: { taskId: "t1" } }]);
  });

  test("an older server's task-only tool is called as a task, can ask, and can be cancelled", async () => {
    const { server, received } = await overHttp({
      tools: {
        work: { execution: { taskSupport: "required" }, run: (_, { params }) => params.task && { task } },
      },
      methods: {
        "tasks/get": () => task,
        "tasks/result": async (_, { ask }) => ({
          content: [{ text: (await ask("elicitation/create", form)).action }],
        }),
        "tasks/cancel": () => ({}),
      },
    });
    expect(textOf(await server.call("work", {}, { elicit: async () => ({ action: "accept" }) }))).toBe(
      "accept",
    );
    const controller = new AbortController();
    const elicit = () => new Promise(() => controller.abort());
    expect((await server.call("work", {}, { elicit, signal: controller.signal })).kind).toBe("unknown");
    expect(received("tasks/cancel")).toHaveLength(1);
  });
});
