// The stand-in's replies and faults, as the real SDK sees them.
import Anthropic from "@anthropic-ai/sdk";
import { expect, test } from "vitest";
import {
  resultsOf,
  serverToolResult,
  serverToolUse,
  standIn,
  text,
  textOf,
  thinking,
  use,
} from "./vitest.ts";

const go = { role: "user", content: "Go." };
const base = { model: "claude-sonnet-5-6", max_tokens: 1000, messages: [go] };
const client = (api) => new Anthropic({ baseURL: api.url, apiKey: api.env.ANTHROPIC_API_KEY, maxRetries: 0 });
const ask = (api, more = {}) =>
  client(api)
    .messages.stream({ ...base, ...more })
    .finalMessage();

test("plays a tool loop, streamed and not", async () => {
  const call = use("add", { n: 1 });
  const api = await standIn([[text("Adding 😀😀."), call], "Done."]);
  const first = await ask(api);
  expect(first).toMatchObject({
    stop_reason: "tool_use",
    content: [{ type: "thinking" }, text("Adding 😀😀."), call],
  });
  const results = [{ type: "tool_result", tool_use_id: call.id, content: "2" }];
  const messages = [
    go,
    { role: "assistant", content: first.content },
    { role: "user", content: results },
    go,
  ];
  const second = await client(api).messages.create({ ...base, messages });
  expect(second).toMatchObject({ stop_reason: "end_turn", content: [{ type: "thinking" }, text("Done.")] });
  expect(resultsOf(api.requests[1]).map(textOf)).toEqual(["2"]);
  expect(api.usage[1]).toEqual(second.usage);
});

test("holds a thread for the SDK's tool runner", async () => {
  const api = await standIn([use("add"), "Done."]);
  const tools = [{ name: "add", input_schema: { type: "object" }, parse: (input) => input, run: () => "2" }];
  await client(api).beta.messages.toolRunner({ ...base, tools });
  expect(api.headers[1]["anthropic-beta"]).toContain("message-threads");
  expect(api.requests[1]).toMatchObject({
    tools: [{ name: "add" }],
    messages: [go, { role: "assistant" }, {}],
  });
});

test("counts tokens without using the script", async () => {
  const api = await standIn([], { bytesPerToken: 1 });
  expect(await client(api).messages.countTokens({ model: base.model, messages: [go] })).toEqual({
    input_tokens: 3,
  });
});

test("cuts a reply at max_tokens, and at the window", async () => {
  const call = use("write", { path: "a", content: "x".repeat(99) });
  const api = await standIn([call, "é".repeat(99)], { thinking: false, windowTokens: 11 });
  const cut = await ask(api, { max_tokens: 8 });
  expect(cut).toMatchObject({ stop_reason: "max_tokens", usage: { output_tokens: 8 } });
  expect(cut.content[0].input).toEqual({ path: "a" });
  expect(await ask(api)).toMatchObject({
    stop_reason: "model_context_window_exceeded",
    content: [text("é".repeat(20))],
  });
  await expect(ask(api, { system: "x".repeat(99) })).rejects.toThrow("prompt is too long");
  expect(api.tooLong).toHaveLength(1);
});

test("a paused turn goes on with no user message", async () => {
  const api = await standIn([{ content: serverToolUse(), stop: "pause_turn" }, "Done."]);
  const { content, usage } = await ask(api);
  expect(usage.server_tool_use.web_search_requests).toBe(1);
  expect((await ask(api, { messages: [go, { role: "assistant", content }] })).stop_reason).toBe("end_turn");
});

test("signs thinking between blocks, and plays a server tool's result", async () => {
  const search = serverToolUse();
  const reply = [thinking(""), search, serverToolResult(search), thinking("So."), text("Found.")];
  const api = await standIn([reply, "Done."]);
  const { content } = await ask(api);
  expect(content).toMatchObject(reply);
  expect((await ask(api, { messages: [go, { role: "assistant", content }, go] })).stop_reason).toBe(
    "end_turn",
  );
});

test("sends scripted HTTP errors", async () => {
  const api = await standIn([{ status: 429, headers: { "retry-after": "7" }, errorCode: "spent" }]);
  const error = await ask(api).catch((error) => error);
  expect(error).toMatchObject({ status: 429, type: "rate_limit_error", errorCode: "spent" });
  expect(error.headers.get("retry-after")).toBe("7");
});

const call = use("write", { a: 1, content: "x".repeat(40) });

test.each([
  ["drop", /connection|terminated/i],
  ["eof", /ended/],
  ["error", /Overloaded/],
  ["bad-json", /JSON/],
])("the fault %s breaks the stream", async (fault, message) => {
  await expect(ask(await standIn([{ content: call, fault }]))).rejects.toThrow(message);
});

test("cut JSON and unknown events pass the SDK unnoticed", async () => {
  const api = await standIn(["cut-json", "unknown-event"].map((fault) => ({ content: call, fault })));
  expect((await ask(api)).content[1].input).toEqual({ a: 1 });
  expect((await ask(api)).content[1].input).toEqual(call.input);
});

test("a stalled stream stays open after half of the text", async () => {
  const api = await standIn([{ content: "abcd", fault: "stall" }]);
  const stream = client(api).messages.stream(base);
  expect(await stream.emitted("text")).toContain("ab");
  stream.abort();
  await expect(stream.done()).rejects.toThrow(/abort/);
});

test.fails("a refusal fails the test even when the caller swallows it", async () => {
  await ask(await standIn([])).catch(() => {});
});
