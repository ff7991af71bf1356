// What depends on a request's prefix: thinking signatures and the prompt cache.
import Anthropic from "@anthropic-ai/sdk";
import { expect, onTestFinished, test } from "vitest";
import { startApi, text, use } from "./index.ts";

const ephemeral = { type: "ephemeral" };
const tool = (name, more = {}) => ({
  name,
  description: "d".repeat(400),
  input_schema: { type: "object" },
  ...more,
});
const late = (name) => tool(name, { defer_loading: true });

/** Three turns, of which the first loads a deferred tool. `body` is the fourth request, not yet sent. */
async function converse() {
  const api = await startApi(() => use("a", { x: 1, y: 2 }));
  onTestFinished(api.close);
  const client = new Anthropic({ baseURL: api.url, apiKey: "dummy" });
  const body = {
    model: "claude-sonnet-5-6",
    max_tokens: 99,
    cache_control: ephemeral,
    tools: [tool("a"), tool("b"), late("found"), late("unused")],
    system: [{ ...text("s".repeat(4000)), cache_control: ephemeral }],
    messages: [{ role: "user", content: "Go." }],
  };
  for (const answer of [[{ type: "tool_reference", tool_name: "found" }], "two", "three"]) {
    const { content } = await client.messages.create(body);
    const result = { type: "tool_result", tool_use_id: content[1].id, content: answer };
    body.messages.push({ role: "assistant", content }, { role: "user", content: [result] });
  }
  return { body, usage: api.usage, send: async () => (await client.messages.create(body)).usage };
}

const size = (usage) =>
  usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
const set = Object.assign;
const unthink = (body, ...indexes) => indexes.map((i) => body.messages[i].content.shift());

test.each([
  ["a new system prompt", (body) => set(body, { system: "Other." })],
  ["an added tool", (body) => body.tools.push(tool("c"))],
  ["a reworded tool", (body) => set(body.tools[0], { description: "new" })],
  ["a reworded tool that was referenced", (body) => set(body.tools[2], { description: "new" })],
  ["a shortened result", (body) => set(body.messages[4].content[0], { content: "t" })],
  ["a sliding window", (body) => body.messages.splice(1, 2)],
  ["thinking removed from the middle", (body) => unthink(body, 3)],
])("%s is an edit", async (_, edit) => {
  const { body, send } = await converse();
  edit(body);
  await expect(send()).rejects.toThrow("bound to a different conversation");
});

test("thinking cannot be reworded", async () => {
  const { body, send } = await converse();
  body.messages[5].content[0].thinking = "Other.";
  await expect(send()).rejects.toThrow("cannot be modified");
});

test.each([
  ["key order", true, (body) => set(body.messages[1].content[1], { input: { y: 2, x: 1 } })],
  ["a marker", true, (body) => set(body.messages[2].content[0], { cache_control: ephemeral })],
  ["text spelled as a block", true, (body) => set(body.messages[0], { content: [text("Go.")] })],
  ["an unreferenced deferred tool", true, (body) => body.tools.splice(3, 1, late("new"))],
  ["tool order", false, (body) => body.tools.reverse()],
  ["effort", false, (body) => set(body, { output_config: { effort: "low" } })],
  ["another model", false, (body) => set(body, { model: "claude-opus-5-6", system: "Other." })],
  ["removing the oldest thinking", false, (body) => unthink(body, 1)],
  ["removing the newest thinking", true, (body) => unthink(body, 5)],
  ["removing all thinking", false, (body) => unthink(set(body, { system: "Other." }), 1, 3, 5)],
])("%s is no edit (cache kept: %s)", async (_, kept, change) => {
  const { body, send, usage } = await converse();
  change(body);
  expect((await send()).cache_read_input_tokens === size(usage[2])).toBe(kept);
});

test("a deferred definition is billed only once it is referenced", async () => {
  const { usage } = await converse();
  const definition = JSON.stringify(tool("a")).length / 4;
  expect(usage[0].cache_creation_input_tokens).toBe(Math.ceil(2 * definition + 1000.75));
  expect(usage[1].cache_creation_input_tokens).toBeGreaterThan(definition);
  expect(usage[2].cache_creation_input_tokens).toBeLessThan(definition);
});

test.each([
  [17, true],
  [18, false],
])("after %i more blocks, the look-back finds the last entry: %s", async (count, found) => {
  const { body, send, usage } = await converse();
  // With the last thinking, call and result, that makes 19 or 20 positions.
  body.messages.push({ role: "user", content: Array(count - 1).fill(text("x")) });
  expect((await send()).cache_read_input_tokens).toBe(found ? size(usage[2]) : size(usage[0]) - 1);
});

test("a short or unmarked prompt is not cached", async () => {
  const { body, send } = await converse();
  const uncached = { cache_read_input_tokens: 0, cache_creation_input_tokens: 0 };
  set(body, { messages: body.messages.slice(0, 1), system: "Short." });
  expect(await send()).toMatchObject(uncached);
  set(body, { system: "s".repeat(4000), cache_control: undefined });
  expect(await send()).toMatchObject(uncached);
});
