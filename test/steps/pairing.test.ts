// The four rules of the loop, under random replies, failures and aborts. The stand-in refuses what the API would.
import fc from "fast-check";
import { expect, test } from "vitest";
import { createAgent } from "../../src/index.ts";
import { startApi, text, use } from "../support/api/index.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const call = fc.record({
  server: fc.constantFrom("a", "b"),
  tool: fc.constantFrom(
    "write",
    "write",
    "read",
    "read",
    "fail",
    "reject",
    "blank",
    "forbidden",
    "nothing",
    "drop",
  ),
  bad: fc.integer({ min: 0, max: 9 }).map((n) => n === 0),
  delay: fc.integer({ min: 0, max: 6 }),
});
const reply = fc.record({
  calls: fc.array(call, { maxLength: 5 }),
  stop: fc.oneof(
    { weight: 8, arbitrary: fc.constant(undefined) },
    {
      weight: 1,
      arbitrary: fc.constantFrom("max_tokens", "refusal", "schema_enforcement_failed", "something_new"),
    },
  ),
});
const scenario = fc.record({
  replies: fc.array(reply, { minLength: 1, maxLength: 5 }),
  abortAtEvent: fc.option(fc.integer({ min: 1, max: 20 })),
  maxTurns: fc.integer({ min: 1, max: 6 }),
  approvals: fc.constantFrom("yes", "no", "nobody"),
});

test("every call is answered once, in order, in a message of its own, and replies go back whole", async () => {
  let log = [];
  const inputSchema = { type: "object", properties: { key: { type: "string" } }, required: ["key"] };
  const server = (name) => {
    const tool = (finish, readOnlyHint = false) => ({
      inputSchema,
      annotations: { readOnlyHint },
      run: async ({ key, delay }, context) => {
        const entry = {
          server: name,
          key,
          readOnly: readOnlyHint,
          overlapped: log.filter((e) => e.open && e.server === name),
          open: true,
        };
        log.push(entry);
        await context.sleep(delay);
        entry.open = false;
        return finish(key, context);
      },
    });
    return scriptedHttp({
      tools: {
        write: tool((key) => key),
        read: tool((key) => key, true),
        forbidden: tool((key) => key),
        fail: tool((key) => ({ isError: true, content: [{ type: "text", text: key }] })),
        reject: tool((key, { fail }) => fail(-32603, key)),
        blank: tool(() => ({ content: [{ type: "text", text: " " }] })),
        drop: tool((_, { response, never }) => response.end() && never),
      },
    });
  };
  const [a, b] = [await server("a"), await server("b")];
  let next = () => "";
  const api = await startApi(() => next());
  Object.assign(process.env, api.env);
  const agent = createAgent(
    {
      mcpServers: { a: { ...a.entry, trust: true }, b: b.entry },
      permissions: { allow: ["a.*"], deny: ["*.forbidden"] },
    },
    { dir: folder() },
  );
  const outcomes = new Set();
  let overlaps = 0;

  const property = fc.asyncProperty(scenario, async ({ replies, abortAtEvent, maxTurns, approvals }) => {
    log = [];
    const sent = new Map();
    let turn = 0;
    next = () => {
      const { calls = [], stop } = replies[turn++] ?? {};
      const uses = calls.map(({ server, tool, bad, delay }, i) =>
        use(`${server}__${tool}`, { key: bad ? 1 : `${turn}.${i}`, delay }),
      );
      const content = [text(`turn ${turn}`), ...uses];
      sent.set(`turn ${turn}`, content);
      return { content, stop };
    };
    const abort = new AbortController();
    let events = 0;
    const first = await agent.run("go", {
      maxTurns,
      signal: abort.signal,
      onEvent: () => ++events === abortAtEvent && abort.abort(),
      approve: approvals === "nobody" ? undefined : () => approvals === "yes",
    });
    outcomes.add(first.outcome);
    turn = Math.max(turn, replies.length);
    expect((await agent.resume(first.runId, "and finish", { maxTurns: 5 })).outcome).toBe("done");
    expect(api.refused).toEqual([]);

    const { messages } = api.requests.at(-1);
    for (const [i, { role, content }] of messages.entries()) {
      if (role !== "assistant") continue;
      expect(content[0].type).toBe("thinking");
      expect(content.slice(1)).toMatchObject(sent.get(content[1].text));
      const uses = content.filter((block) => block.type === "tool_use");
      if (uses.length === 0) continue;
      const results = messages[i + 1].content;
      expect(results.map((block) => [block.type, block.tool_use_id])).toEqual(
        uses.map(({ id }) => ["tool_result", id]),
      );
      for (const [n, result] of results.entries()) {
        if (!result.is_error && !uses[n].name.endsWith("blank"))
          expect(result.content[0].text).toBe(uses[n].input.key);
        if (/fail|reject|forbidden|nothing|drop/.test(uses[n].name)) expect(result.is_error).toBe(true);
      }
    }
    expect(new Set(log.map(({ key }) => key)).size).toBe(log.length);
    for (const [i, entry] of log.entries()) {
      const mayOverlap = (other) => entry.server === "a" && entry.readOnly && other.readOnly;
      overlaps += entry.overlapped.length;
      expect(entry.overlapped.filter((other) => !mayOverlap(other))).toEqual([]);
      const later = log.slice(0, i).filter((other) => other.server === entry.server && other.key > entry.key);
      expect(later.filter((other) => !mayOverlap(other))).toEqual([]);
    }
  });
  try {
    await fc.assert(property, { seed: 20270102, numRuns: 120 });
  } finally {
    await agent.close();
    await api.close();
  }
  expect([...outcomes].sort()).toEqual(["done", "incomplete", "interrupted", "limit", "paused", "refused"]);
  expect(overlaps).toBeGreaterThan(0);
  expect([...a.calls(), ...b.calls()].filter(({ name }) => name === "forbidden")).toEqual([]);
});
