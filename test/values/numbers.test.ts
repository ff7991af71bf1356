// Long numbers where they are checked, ruled on, shown and answered with.
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { checkValue } from "../../src/bridge/validate.ts";
import { ExactNumber, parseExact, stringifyExact } from "../../src/index.ts";
import { callInput } from "../../src/model/call-input.ts";
import { seeded } from "../bridge/schemas.ts";
import { agentWith } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { anyJson, LONG, meaning, mirror, rawUse, tapped } from "./support.ts";

const api = { thinking: false };
const NEXT = "1234567890123456790";

test("any JSON means the same once it is read and written", () => {
  fc.assert(
    fc.property(anyJson, (json) => {
      expect(meaning(stringifyExact(parseExact(json)))).toEqual(meaning(json));
    }),
    seeded(2000),
  );
  for (const broken of [`{${LONG}:1}`, `0${LONG}`, `${LONG}.`])
    expect(() => parseExact(broken)).toThrow(SyntaxError);
  expect(parseExact("[1.50,0.1,1e21,9007199254740991]")).toEqual([1.5, 0.1, 1e21, 2 ** 53 - 1]);
});

test("a program that takes an exact number for a plain one gets its digits, or an error", () => {
  const id = new ExactNumber(LONG);
  expect([`${id}`, JSON.stringify(id), BigInt(id), id > 100]).toEqual([
    LONG,
    `"${LONG}"`,
    BigInt(LONG),
    true,
  ]);
  expect(() => id + 1).toThrow(TypeError);
  expect(() => new ExactNumber('1,"admin":true')).toThrow("not a JSON number");
});

test.each([
  [{ type: "array", items: { type: "integer" }, uniqueItems: true }, `[${LONG},${NEXT}]`, undefined],
  [parseExact(`{"exclusiveMaximum":${NEXT}}`), LONG, undefined],
  [{ type: "string" }, LONG, `(top level): must be string, not ${LONG}`],
  [{ type: "object" }, LONG, `(top level): must be object, not ${LONG}`],
  [{ maximum: 100 }, LONG, `(top level): must be at most 100, not ${LONG}`],
])("a check against %j neither refuses nor quotes %s rounded", async (schema, json, problem) => {
  expect(await checkValue(schema, parseExact(json))).toBe(problem);
});

test("a schema's own long numbers reach the model, and one given as a string is mended", async () => {
  const schema = `{"type":"object","properties":{"v":{"type":"integer","enum":[${LONG},${NEXT}]}}}`;
  const server = await mirror("stdio", [], [`{"name":"pick","inputSchema":${schema}}`]);
  const standing = await standIn([use("s__pick", { v: NEXT }), "Done."]);
  const tap = await tapped(standing);
  const { cli } = project(
    { mcpServers: { s: server.entry } },
    { api: standing, env: { ANTHROPIC_BASE_URL: tap.origin } },
  );
  expect((await cli("run", "go", "--allow", "s.*")).code).toBe(0);
  expect(tap.bodies[0]).toContain(`"enum":[${LONG},${NEXT}]`);
  expect(server.lines()).toEqual([expect.stringContaining(`{"v":${NEXT}}`)]);
});

test("rules tell neighbouring ids apart, and a deny holds for what a server may round", async () => {
  const server = await mirror("stdio");
  const calls = [LONG, NEXT, "100.00000000000000000001"].map((v, n) =>
    rawUse("s__take", `{"n":${n},"v":${v}}`),
  );
  const permissions = { allow: [`s.take(v=${LONG})`, "s.take(n=2)"], deny: ["s.take(v=100)"] };
  const { agent } = await agentWith(
    [calls, "Done."],
    { mcpServers: { s: server.entry }, permissions },
    { api, approve: () => false },
  );
  await agent.run("go");
  expect([...server.taken().keys()]).toEqual([0]);
});

test("a person is shown the digits that will be sent", async () => {
  const server = await mirror("stdio");
  const standing = await standIn([rawUse("s__take", `{"id":${LONG}}`), "Done."], api);
  const { cli } = project({ mcpServers: { s: server.entry } }, { api: standing });
  expect((await cli("run", "go")).stderr).toContain(`id: ${LONG}`);
  expect((await cli("resume", "last", "--allow", "s.take", "--events")).stdout).toContain(`"id":${LONG}`);
  expect((await cli("show", "last")).stdout).toContain(LONG);
  expect((await cli("replay", "last")).code).toBe(0);
  expect(server.lines()).toEqual([expect.stringContaining(`{"id":${LONG}}`)]);
});

test("an answer keeps its numbers, or goes back to the model", async () => {
  const script = ['{"n":1,"n":2}', `{"n":${LONG}}`, `{"n":${LONG}}`, '{"n":1}'];
  const { agent } = await agentWith(script);
  const outputSchema = { type: "object", properties: { n: { type: "integer" } } };
  expect((await agent.run("go", { outputSchema })).output).toEqual({ n: new ExactNumber(LONG) });
  expect((await agent.run("go", { outputSchema: z.object({ n: z.number() }) })).output).toEqual({ n: 1 });
});

test("arguments of any depth, or that the SDK has parsed, are refused and never changed", () => {
  const deep = `{"a":${"[".repeat(50_000)}${LONG}${"]".repeat(50_000)}}`;
  expect(callInput(deep, {})).toEqual({ input: {}, flaw: expect.stringContaining("256 levels") });
  expect(callInput(undefined, JSON.parse(`{"id":${LONG}}`))?.flaw).toContain("rounds integers");
  expect(callInput(JSON.stringify(`{"id":${LONG}}`), {})).toEqual({ input: { id: new ExactNumber(LONG) } });
});

test("a tool of toolhelm/server gets a long integer as a bigint, or is not run", async () => {
  const module = `import { defineTool, z } from "toolhelm/server";
    const taking = (v) => defineTool({ input: z.object({ v }), run: ({ v }) => typeof v + " " + v });
    export const [number, coerced, bigint, any] = [z.number(), z.coerce.number(), z.coerce.bigint(), z.any()].map(taking);`;
  const refusal = (number) => expect.stringContaining(`cannot take the number ${number} without rounding`);
  const cases = [
    ["bigint", LONG, `bigint ${LONG}`],
    ["any", LONG, `bigint ${LONG}`],
    ["number", "1000000000000000000", "number 1000000000000000000"],
    ["number", LONG, refusal(LONG)],
    ["coerced", LONG, refusal(LONG)],
    ["number", "0.1234567890123456789", refusal("0.1234567890123456789")],
    ["any", "[1e400]", refusal("1e400")],
  ];
  const calls = cases.map(([tool, v]) => rawUse(`s__${tool}`, `{"v":${v}}`));
  const dir = folder({ "tools.ts": module });
  const { agent, results } = await agentWith(
    [calls, "Done."],
    { mcpServers: { s: { module: "tools.ts" } } },
    { api, dir },
  );
  await agent.run("go");
  expect(results().map(({ text }) => text)).toEqual(cases.map(([, , text]) => text));
});
