// Exit 0 is only for work that was done, and an ending says what it lacks.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { agentWith } from "../support/agent.ts";
import { serverToolResult, serverToolUse, standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const NO_FILE = { isError: true, content: [{ type: "text", text: "No such file." }] };
const tools = {
  read: { annotations: { readOnlyHint: true }, run: () => "data" },
  write: () => "written",
  other: () => "fine",
  fail: { annotations: { readOnlyHint: true }, run: () => NO_FILE },
  save: () => NO_FILE,
  hang: (_, { never }) => never,
  poll: () => sleep(2050, "running"),
};
const [read, write, other] = ["read", "write", "other"].map(
  (name) =>
    (v = "yes") =>
      use(`s__${name}`, { v }),
);

const script = (code) => use("run_code", { code });

async function agentFor(script, more = {}, api = {}) {
  const server = await scriptedHttp({ tools });
  const permissions = { allow: ["s.*"], deny: ["s.*(v=no)"] };
  const mcpServers = { s: { ...server.entry, stateless: true, ...more } };
  return { server, ...(await agentWith(script, { mcpServers, permissions }, { api })) };
}

test.each([
  ["the only call is denied", [read("no")], "s.read was denied"],
  ["the only call is to no tool", [use("s__nope")], "was not a valid call"],
  ["the only call has an unknown outcome", [use("s__hang")], "s.hang has an unknown outcome"],
  ["a write is denied between reads", [read(), write("no"), read()], "s.write was denied"],
  ["a rule's denial is followed by another write", [write("no"), write()], "s.write was denied"],
  [
    "the only write has bad arguments",
    [read(), use("s__write", { v: "{{result:none}}" })],
    "s.write was not a valid",
  ],
  ["one write of a round is denied", [[write("no"), write()]], "s.write was denied"],
  [
    "a script hides a denial",
    [use("run_code", { code: 'await call("s.write", {v: "no"}).catch(() => {})' })],
    "s.write",
  ],
  ["the only write fails", [use("s__save"), read()], "s.save failed"],
  ["the last script does not compile", [read(), script('await call("s.write", {v:)')], "run_code failed"],
  ["a script breaks off between writes", [script('await call("s.write"); null.x')], "run_code failed"],
  [
    "a script hides a write that was refused for its arguments",
    [read(), script('await call("s.write", {v: NaN}).catch(() => {})')],
    "s.write was not a valid",
  ],
  ["the model says that it failed", [read(), use("report_failure", { reason: "No access." })], "No access."],
])("not done: %s", async (_, calls, words) => {
  const { agent } = await agentFor([...calls, "Done."], { timeoutSeconds: 0.3 });
  expect(await agent.run("go")).toMatchObject({
    outcome: "incomplete",
    answer: "Done.",
    reason: expect.stringContaining(words),
  });
});

test.each([
  ["a denied read among others", [[read("no"), read()]]],
  ["a bad call that is put right", [use("s__nope"), other()]],
  ["a failed read that the model got past", [use("s__fail"), read()]],
])("done, with no question: %s", async (_, calls) => {
  const { agent, api } = await agentFor([...calls, "Done."]);
  expect([(await agent.run("go")).outcome, api.confirmations]).toEqual(["done", []]);
});

test.each([
  ["the model's", [write(), write()]],
  ["a script's", [script('await call("s.write").catch(() => call("s.write"))')]],
])("a write that succeeds at %s second try needs no question", async (_, calls) => {
  let tries = 0;
  const server = await scriptedHttp({ tools: { ...tools, write: () => (tries++ ? "written" : NO_FILE) } });
  const { agent, api } = await agentWith([...calls, "Done."], { mcpServers: { s: server.entry } });
  expect([(await agent.run("go")).outcome, api.confirmations]).toEqual(["done", []]);
});

const WORDS = [
  ["**Yes.**", "done"],
  ["No, one is missing.", "incomplete"],
  ["Yes, except for the first.", "incomplete"],
  ["I couldn't do it.", "incomplete"],
  [use("report_failure", { reason: "No." }), "incomplete"],
  [{ status: 400 }, "incomplete"],
  ["Done."],
];

test.each([
  ["a failed write, and then another", [use("s__save"), write()], "incomplete"],
  ["a bad write, and then another tool", [use("s__write", { v: "{{result:none}}" }), other()], "incomplete"],
  ["an unknown outcome that is checked", [use("s__hang"), read()], "incomplete"],
  ["a script that ends on a read's error", [script('await call("s.fail")')], "done"],
  ["a failed script, and then another", [script("null.x"), script("return 1")], "done"],
  ["a script that is given up for a direct call", [script("null.x"), read()], "done"],
  ["a read's error, which may be the answer", [use("s__fail")], "done"],
])("the model's word decides: %s", async (_, calls, withoutWord) => {
  const outcomes = [];
  for (const [confirm] of WORDS) {
    const { agent, api } = await agentFor([...calls, "The answer."], { timeoutSeconds: 1 }, { confirm });
    const result = await agent.run("go");
    expect([result.answer, result.turns, api.confirmations.length]).toEqual([
      "The answer.",
      calls.length + 1,
      1,
    ]);
    outcomes.push(result.outcome);
  }
  expect(outcomes).toEqual(WORDS.map(([, outcome]) => outcome ?? withoutWord));
});

test.each([
  ["NO", 6],
  ["YES", 0],
])(
  "after an error from a server that marks no reads, %s is exit %d, and is on record",
  async (confirm, code) => {
    const server = await scriptedHttp({ tools: { drop: () => NO_FILE } });
    const api = await standIn([use("s__drop", { id: 7 }), "It is not there.", "Hello."], { confirm });
    const p = project({ mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } }, { api });
    expect(await p.cli("run", "go")).toMatchObject({ code, stdout: "It is not there.\n" });
    const [asked] = api.confirmations;
    expect(asked.messages.at(-1).content[0].text).toContain('s.drop {"id":7}');
    const fact = p.facts().find(({ type }) => type === "confirmation");
    expect(fact.costUsd).toBeGreaterThan(0);
    expect((await p.cli("show")).stdout).toContain(`It said ${confirm.toLowerCase()}.`);
    expect((await p.cli("replay")).code).toBe(0);
    expect((await p.cli("resume", "last", "hi")).code).toBe(0);
    expect(JSON.stringify(api.requests.at(-1))).not.toContain("These calls");
  },
);

test("a run that is interrupted at that question is asked it again, and keeps its answer", async () => {
  const stop = new AbortController();
  const confirm = () => {
    if (stop.signal.aborted) return "NO";
    stop.abort();
    return sleep(200, "YES");
  };
  const { agent, api } = await agentFor([use("s__fail"), "The answer."], {}, { confirm });
  const { runId, outcome } = await agent.run("go", { signal: stop.signal });
  expect(outcome).toBe("interrupted");
  expect(await agent.resume(runId)).toMatchObject({ outcome: "incomplete", answer: "The answer." });
  expect(api.requests).toHaveLength(2);
});

test("a run that cannot pay for that question stops at its limit with its answer, and is asked on resume", async () => {
  const dear = { content: "The answer.", usage: { output_tokens: 9990 } };
  const { agent, api } = await agentFor([use("s__fail"), dear]);
  const { runId, ...result } = await agent.run("go", { maxCostUsd: 0.105 });
  expect([result.outcome, result.answer, api.confirmations]).toEqual(["limit", "The answer.", []]);
  expect(await agent.resume(runId)).toMatchObject({ outcome: "done", answer: "The answer." });
});

test("a resume tries again, and a new message starts with nothing undone", async () => {
  const giveUp = use("report_failure", { reason: "Down." });
  const script = [giveUp, "No.", "Still no.", other(), "Yes.", write("no"), "No.", "Still no.", "Hello."];
  const { agent } = await agentFor(script);
  const { runId, cause } = await agent.run("go");
  expect(cause).toBe("reported_failure");
  expect((await agent.resume(runId)).cause).toBe("reported_failure");
  expect((await agent.resume(runId)).outcome).toBe("done");
  expect((await agent.resume(runId, "more")).cause).toBe("call_not_made");
  expect((await agent.resume(runId)).cause).toBe("call_not_made");
  expect((await agent.resume(runId, "hi")).outcome).toBe("done");
});

test("an answer in JSON is given if a call was not made, and withheld if the model failed", async () => {
  const { agent } = await agentFor([
    write("no"),
    '{"n":1}',
    use("report_failure", { reason: "No." }),
    '{"n":0}',
  ]);
  const outputSchema = { type: "object", properties: { n: { type: "number" } } };
  expect(await agent.run("go", { outputSchema })).toMatchObject({ outcome: "incomplete", output: { n: 1 } });
  expect(await agent.run("go", { outputSchema })).not.toHaveProperty("output");
});

test("the result, the footer, show and a batch's lines count calls and name missing servers", async () => {
  const server = await scriptedHttp({ tools });
  const api = await standIn((_, { turn }) => (turn === 0 ? [read(), use("s__fail"), write("no")] : "Done."));
  const config = {
    mcpServers: { s: server.entry, gone: { command: "no-such-program" } },
    permissions: { allow: ["s.*"], deny: ["s.*(v=no)"] },
  };
  const p = project(config, { api, files: { "rows.jsonl": '{"task":"go"}\n' } });
  const figures = { callsByStatus: { ok: 1, error: 1, denied: 1 }, missingServers: ["gone"] };
  const words = "3 calls (1 error, 1 denied) · without gone";
  const ran = await p.cli("run", "go", "--json");
  expect(ran).toMatchObject({ code: 6, json: figures, stderr: expect.stringContaining(words) });
  expect((await p.cli("show", "--json")).json).toMatchObject(figures);
  expect((await p.cli("show")).stdout).toContain(words);
  expect((await p.cli("replay")).code).toBe(0);
  expect((await p.cli("batch", "rows.jsonl", "--out", "out.jsonl")).code).toBe(6);
  expect(JSON.parse(p.read("out.jsonl"))).toMatchObject(figures);
});

test("a dry run says so in every ending, until --no-dry-run makes its calls", async () => {
  const server = await scriptedHttp({ tools });
  const api = await standIn([write(), "Done.", write(), "Done.", write(), "Done."]);
  const p = project({ mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } }, { api });
  expect((await p.cli("run", "go", "--dry-run")).stderr).toContain("--no-dry-run");
  const still = await p.cli("resume", "last", "do it", "--json");
  expect(still).toMatchObject({ json: { dryRun: true }, stderr: expect.stringContaining("done (dry run)") });
  expect(server.calls()).toEqual([]);
  const { json } = await p.cli("resume", "last", "--no-dry-run", "--json");
  expect([json.outcome, json.dryRun, json.skipped, server.calls().length]).toEqual([
    "done",
    undefined,
    undefined,
    1,
  ]);
  expect(JSON.stringify(api.requests[4].messages.at(-1))).toContain("The dry run is over");
});

test("the end of a dry run is done only if every call that it listed is made", async () => {
  const { agent } = await agentFor([
    [write("a"), write("b")],
    "Done.",
    write("a"),
    "Done.",
    write("c"),
    "Done.",
  ]);
  const { runId } = await agent.run("go", { dryRun: true });
  expect((await agent.resume(runId, { dryRun: false })).reason).toContain(
    "s.write was listed by the dry run",
  );
  expect((await agent.resume(runId)).outcome).toBe("done");
});

test("a failed search is a notice, and cited pages come with the answer", async () => {
  const search = serverToolUse();
  const failed = serverToolResult(search, {
    type: "web_search_tool_result_error",
    error_code: "unavailable",
  });
  const page = { url: "https://example.com/a", title: "A" };
  const citations = [{ type: "web_search_result_location", ...page, cited_text: "x", encrypted_index: "y" }];
  const serverTools = [{ type: "web_search_20250305", name: "web_search" }];
  const { agent, of } = await agentWith([[search, failed, { type: "text", text: "So.", citations }]], {
    serverTools,
  });
  expect((await agent.run("go")).sources).toEqual([page]);
  expect(of("notice")[0].text).toBe("The API's web_search failed: unavailable.");
});

test("a long poll is not a loop, and a loop's stop names its setting", async () => {
  const { agent } = await agentFor(({ messages }, { turn }) => {
    if (JSON.stringify(messages[0]).includes("spin")) return use("s__other");
    return turn < 4 ? use("s__poll") : "Finished.";
  });
  const [waited, looped] = await Promise.all(
    ["wait", "spin"].map((task) => agent.run(task, { maxRepeats: 2 })),
  );
  expect(waited.outcome).toBe("done");
  expect(looped.reason).toContain("limits.maxRepeats");
});

test("a clock that steps back after a 429 holds up no request", async () => {
  const { agent } = await agentWith([{ status: 429, headers: { "retry-after-ms": "20" } }, "Hi."]);
  const earlier = Date.now() - 3_600_000;
  const onEvent = ({ type }) => type === "retry" && vi.setSystemTime(earlier);
  const result = await agent.run("go", { maxSeconds: 20, onEvent }).finally(vi.useRealTimers);
  expect(result.outcome).toBe("done");
});
