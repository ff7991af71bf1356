import { expect, test } from "vitest";
import { mendArguments } from "../../src/bridge/mend.ts";
import { simpleSchema } from "../../src/bridge/simple-schema.ts";
import { bridgeTool } from "../../src/bridge/tool.ts";
import { agentWith } from "../support/agent.ts";
import { use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const ANY = ["string", "number", "boolean", "object", "array", "null"];
const string = { type: "string" };
const simple = (x, $defs?) =>
  simpleSchema(
    bridgeTool({ name: "t", inputSchema: { type: "object", properties: { x }, $defs } }).inputSchema,
  ).properties.x;

test.each([
  [true, { type: ANY }],
  [
    { type: "string", pattern: "\\d+", maxLength: 5000, default: "1" },
    { type: "string", description: "pattern: \\d+\nmaxLength: 5000\ndefault: 1" },
  ],
  [
    { type: "integer", minimum: -Number.MAX_SAFE_INTEGER, maximum: 9 },
    { type: "integer", description: "maximum: 9" },
  ],
  [{ const: "a" }, { enum: ["a"] }],
  [{ anyOf: [string, { type: "null" }], default: null }, { type: ["string", "null"] }],
  [{ oneOf: [string, { type: "number" }] }, { anyOf: [string, { type: "number" }] }],
  [{ type: "object", properties: {} }, { type: "object" }],
  [
    { type: "array", prefixItems: [string, { type: "number" }] },
    { type: "array", items: { anyOf: [string, { type: "number" }] } },
  ],
])("%j becomes %j", (given, wanted) => expect(simple(given)).toEqual(wanted));

test("a recursive definition is spelled out once", () => {
  const node = { type: "object", properties: { name: string, next: { $ref: "#/$defs/node" } } };
  expect(simple({ $ref: "#/$defs/node" }, { node })).toEqual({
    type: "object",
    properties: { name: string, next: { type: "object" } },
  });
});

test("definitions that double at each level stay small", () => {
  const level = (i) => ({
    properties: { a: { $ref: `#/$defs/d${i + 1}` }, b: { $ref: `#/$defs/d${i + 1}` } },
  });
  const $defs = Object.fromEntries(
    Array.from({ length: 31 }, (_, i) => [`d${i}`, i < 30 ? level(i) : string]),
  );
  expect(JSON.stringify(simple({ $ref: "#/$defs/d0" }, $defs)).length).toBeLessThan(100_000);
});

const inputSchema = {
  type: "object",
  properties: {
    name: string,
    id: { type: "integer" },
    on: { type: "boolean" },
    due: { type: ["string", "null"] },
    tags: { type: "array", items: string },
    where: { type: "object", properties: { row: { type: "integer" }, note: string } },
  },
  required: ["name"],
};

test.each([
  [
    { name: "a", where: '{"row": "3", "note": null}' },
    { name: "a", where: { row: 3 } },
  ],
  [
    { name: "12", id: "12", on: "true", tags: '["x"]' },
    { name: "12", id: 12, on: true, tags: ["x"] },
  ],
  [
    { name: "a", id: null, due: null },
    { name: "a", due: null },
  ],
  // Each of these has another reading, or would change on the way.
  [{ name: null }, undefined],
  [{ name: 12 }, undefined],
  [{ name: "a", id: "007" }, undefined],
  [{ name: "a", where: '{"row": 1, "row": 2}' }, undefined],
  [{ name: "a", on: "yes" }, undefined],
  [{ name: "a", tags: "x, y" }, undefined],
])("the arguments %j reach the server as %j", async (input, arrived) => {
  const server = await scriptedHttp({ tools: { t: { inputSchema, run: () => "ran" } } });
  const { agent, results } = await agentWith([use("s__t", input), "done"], {
    mcpServers: { s: server.entry },
  });
  await agent.run("go");
  expect(server.calls()[0]?.arguments).toEqual(arrived);
  expect(results()[0].text).toMatch(arrived ? /^ran/ : /^Bad arguments/);
});

test("the fields of a tool's one argument are put inside it", () => {
  const item = { type: "object", properties: { name: string } };
  const taking = (properties) => ({ type: "object", properties });
  const list = { type: "array", items: item };
  expect(mendArguments({ name: "a" }, taking({ entities: list }))).toEqual({ entities: [{ name: "a" }] });
  expect(mendArguments({ name: "a" }, taking({ entity: item }))).toEqual({ entity: { name: "a" } });
  expect(mendArguments({ name: "a" }, taking({ add: list, remove: list }))).toEqual({ name: "a" });
  expect(mendArguments({ title: "a" }, taking({ entities: list }))).toEqual({ title: "a" });
});
