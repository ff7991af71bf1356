// Each refusal of the stand-in fires, and the nearest legal request passes.
import { expect, onTestFinished, test } from "vitest";
import { serverToolUse, startApi, text } from "./index.ts";

const user = (...content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const go = user(text("Go."));
const call = { type: "tool_use", id: "a", name: "t", input: {} };
const result = (more = {}) => ({ type: "tool_result", tool_use_id: "a", content: "ok", ...more });
const says = (...messages) => ({ messages });
const answers = (...content) => says(go, assistant(call), user(...content));
const tool = (more = {}, schema = {}) => ({
  name: "t",
  input_schema: { type: "object", ...schema },
  ...more,
});
const offers = (...tools) => ({ tools });
const takes = (schema, more = {}) => offers(tool(more, schema));
const strict = (properties) => takes({ additionalProperties: false, properties }, { strict: true });
const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const fields = (count, schema) => Object.fromEntries(many(count, (i) => [`p${i}`, schema]));
const marked = (ttl = "5m") => ({ ...text("x"), cache_control: { type: "ephemeral", ttl } });
const reference = { type: "tool_reference", tool_name: "t" };
const media = (type, media_type, bytes) => ({
  type,
  source: { type: "base64", media_type, data: Buffer.from(bytes).toString("base64") },
});
const gif = (width, type = "image/gif") =>
  media("image", type, [...Buffer.from("GIF89a"), width & 255, width >> 8, 1, 0, 0, 0, 0]);
const pdf = (source) => media("document", "application/pdf", source);
const system = { role: "system", content: "Note." };

async function post(more, options = {}, headers = { "x-api-key": "dummy" }) {
  const api = await startApi(["Done."], options);
  onTestFinished(api.close);
  const response = await fetch(`${api.url}/v1/messages`, {
    method: "POST",
    headers: { "anthropic-version": "2026-10-21", ...headers },
    body: JSON.stringify({ model: "claude-sonnet-5-6", max_tokens: 99, messages: [go], ...more }),
  });
  return { status: response.status, body: await response.json(), refused: api.refused };
}

test.each([
  ["without `tool_result`", answers(text("No."))],
  ["without `tool_result`", answers(text("First."), result())],
  ["without `tool_result`", says(go, assistant(call))],
  ["unexpected `tool_use_id`", says(user(result()))],
  ["a single result", answers(result(), result())],
  ["ids must be unique", says(go, assistant(call, call), user(result()))],
  ["id: String should match", says(go, assistant({ ...call, id: "a.b" }), user(result()))],
  ["input: Input should be a valid dictionary", says(go, assistant({ ...call, input: [] }), user(result()))],
  ["only `tool_result` blocks", says(go, assistant(serverToolUse(), call), user(result(), text("x")))],
  ["must be non-empty", says(user(text("")))],
  ["non-whitespace", { system: " " }],
  ["non-whitespace", answers(result({ content: [text("\n")] }))],
  ["cannot be empty if", answers(result({ content: "", is_error: true }))],
  ["must be type `text`", answers(result({ content: [gif(1)], is_error: true }))],
  ["cannot be mixed", answers(result({ content: [reference, text("x")] }))],
  ["`status` and `is_error`", answers(result({ status: "failed", is_error: true }))],
  ["user messages must have", says(user())],
  ["all messages must have", says(go, assistant(), go)],
  ["final block", says(go, assistant({ type: "thinking", thinking: "", signature: "s" }), go)],
  [
    "Invalid `signature`",
    says(go, assistant({ type: "thinking", thinking: "", signature: "s" }, text("x")), go),
  ],
  ["trailing whitespace", { ...says(go, assistant(text("x "))), model: "claude-haiku-4-5" }],
  ["annotations: Extra inputs", says(user({ ...text("x"), annotations: {} }))],
  ["citations: Extra inputs", says(user({ ...text("x"), citations: [] }))],
  ["type: Input should be one of", says(go, assistant(pdf("%PDF-")), go)],
  ["no low surrogate", says(user(text("\ud83d")))],
  ["name: String should match", offers(tool({ name: "a.b" }))],
  ["name: String should match", offers(tool({ name: "a".repeat(65) }))],
  ["title: Extra inputs", offers(tool({ title: "T" }))],
  ["names must be unique", offers(tool(), tool())],
  ["should be 'object'", takes({ type: "string" })],
  ["at the top level", takes({ anyOf: [{}] })],
  ["Property keys", takes({ properties: { a: { properties: { $top: {} } } } })],
  ["draft 2020-12", takes({ properties: { a: { items: [{}] } } })],
  ["draft 2020-12", takes({ properties: { a: { pattern: "(" } } })],
  ["keyword 'nullable'", takes({ $defs: { a: { nullable: true } } })],
  ["All tools cannot be deferred", offers(tool({ defer_loading: true }))],
  ["Tool reference 't' not found", answers(result({ content: [reference] }))],
  ["cannot have cache_control", offers(tool({ defer_loading: true, cache_control: { type: "ephemeral" } }))],
  ["at most 10000", offers(...many(10_002, (i) => tool({ name: `t${i}`, defer_loading: i > 0 })))],
  ["explicitly set to false", takes({}, { strict: true })],
  [
    "explicitly set to false",
    { output_config: { format: { type: "json_schema", schema: { type: "object" } } } },
  ],
  ["'minimum' is not", strict({ a: { minimum: 1 } })],
  ["lookarounds", strict({ a: { pattern: "(?=a)" } })],
  ["recursive", strict({ a: { $ref: "#" } })],
  ["optional: 25", strict(fields(25, {}))],
  ["unions: 17", strict(fields(17, { type: ["string", "null"] }))],
  ["tools: 21", offers(...many(21, (i) => ({ ...strict({}).tools[0], name: `t${i}` })))],
  ["media_type: Input should be", says(user(gif(1, "image/svg+xml")))],
  ["valid png image", says(user(gif(1, "image/png")))],
  ["image cannot be empty", says(user(media("image", "image/png", "")))],
  ["invalid base64", says(user({ ...gif(1), source: { ...gif(1).source, data: "data:,x" } }))],
  ["exceeds 10 MB", says(user(media("image", "image/png", Buffer.alloc(8e6))))],
  ["8000 pixels", says(user(gif(8001)))],
  ["2000 pixels", says(user(...many(21, () => gif(2001))))],
  ["601 images", says(user(...many(601, () => gif(1))))],
  ["PDF specified was not valid", says(user(pdf("hello")))],
  ["600 PDF pages", says(user(pdf(`%PDF-${"/Type /Page ".repeat(601)}`)))],
  ["at least one message", says()],
  ["at most 100000", { messages: many(100_001, () => 0) }],
  ["temperature: Extra inputs", { temperature: 0 }],
  ["context_management: Extra inputs", { context_management: {} }],
  ["max_tokens: Field required", { max_tokens: undefined }],
  ["valid integer", { max_tokens: 1.5 }],
  ["128001 > 128000", { max_tokens: 128_001 }],
  ["64001 > 64000", { max_tokens: 64_001, model: "claude-haiku-4-5" }],
  ["prefill", says(go, assistant(text("x")))],
  ['"tool" and "any"', { tool_choice: { type: "any" } }],
  ["thinking.type.enabled", { thinking: { type: "enabled", budget_tokens: 1024 } }],
  ["thinking.type.disabled", { thinking: { type: "disabled" } }],
  ["thinking.type.adaptive", { thinking: { type: "adaptive" }, model: "claude-haiku-4-5" }],
  ["block_binding", { thinking: { type: "adaptive", block_binding: {} } }],
  ["effort", { output_config: { effort: "huge" } }],
  ["maximum of 4", { system: many(4, () => marked()), cache_control: { type: "ephemeral" } }],
  ["must not come after", { system: [marked(), marked("1h")] }],
  ["different ttl", { ...says(user(marked("1h"))), cache_control: { type: "ephemeral" } }],
  ["within `tool_result.content`", answers(result({ content: [marked()] }))],
  ["must follow a user message", says(go, system, go)],
  ["role 'system' is not", { ...says(go, system), model: "claude-sonnet-5" }],
])("refuses: %s", async (message, request) => {
  const { status, body, refused } = await post(request);
  expect(body.error).toMatchObject({
    type: "invalid_request_error",
    message: expect.stringContaining(message),
  });
  expect([status, refused]).toEqual([400, [body.error.message]]);
});

test.each([
  ["text after results, in a message of its own", says(go, go, assistant(call), user(result()), go)],
  ["an empty result", answers(result({ content: undefined }))],
  ["a reference", { ...answers(result({ content: [reference] })), ...offers(tool()) }],
  [
    "nested unions and any property name",
    takes({ properties: { nullable: { anyOf: [{ default: { x: 1 } }] } } }),
  ],
  ["null for `properties` and `required`", takes({ properties: null, required: null })],
  ["a server tool", offers({ type: "web_search_20250305", name: "web_search", max_uses: 1 })],
  ["media at the limits", says(user(gif(8000), pdf("%PDF-")))],
  ["a system message", says(go, system)],
  ["an escape that only looks like a surrogate", says(user(text("\\ud83d 😀")))],
])("accepts %s", async (_, request) => {
  expect(await post(request)).toMatchObject({ status: 200, refused: [] });
});

test.each([
  ["defer_loading", offers(tool(), tool({ name: "u", defer_loading: true }))],
  ["tool_reference", answers(result({ content: [reference] }))],
  ["document", says(user(pdf("%PDF-")))],
  ["is_error", answers(result({ is_error: true }))],
  ["cache_control", { system: [marked()] }],
  ["output_config", { output_config: { effort: "low" } }],
])("a plain server lacks %s", async (what, request) => {
  expect((await post(request, { plain: true })).refused).toEqual([`${what} is not supported by this server`]);
});

test("a missing key, a huge request and bad media each have their own shape", async () => {
  expect(await post({}, {}, {})).toMatchObject({
    status: 401,
    body: { error: { type: "authentication_error" } },
  });
  expect((await post({ system: "x".repeat(2 ** 25) })).status).toBe(413);
  expect((await post(answers(result({ content: [gif(9000)] })))).body.error.details).toEqual({
    error_code: "image_dimensions_too_large",
    paths: ["messages.2.content.0.content.0"],
  });
});
