import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { listen, scriptedHttp } from "../support/servers/index.ts";

const counting = (answer) => standIn([], { pages: { "/v1/messages/count_tokens": answer } });

test("check tries the key and the model without a paid request", async () => {
  const api = await standIn([]);
  const { code, stdout } = await project({}, { api }).cli("check");
  expect(stdout).toContain("✓ claude-sonnet-5-6 answers on the Claude API: a window of 1000000 tokens");
  expect([code, api.requests]).toEqual([0, []]);
});

test.each([
  [{ status: 401, message: "invalid x-api-key" }, 2, /✗ .*401: invalid x-api-key[\s\S]*ANTHROPIC_API_KEY/],
  [{ status: 404, message: "model: claude-sonnet-5-6" }, 1, /✗ .*404[\s\S]*Check the model's name/],
  [{ status: 400, message: "Your credit balance is too low." }, 1, /✗ .*credit balance/],
])("%j is reported", async (answer, exitCode, words) => {
  const { cli } = project({}, { api: await counting(answer) });
  const { code, stdout } = await cli("check");
  expect(stdout).toMatch(words);
  expect(code).toBe(exitCode);
  expect((await cli("check", "--offline")).code).toBe(0);
});

test("a gateway that cannot count is called untried, not working", async () => {
  const { url, refused } = await counting({ status: 404 });
  const { code, stdout } = await project({ baseURL: url }).cli("check");
  expect(stdout).toMatch(/! .*the model is untried/);
  expect([code, stdout.includes("✓")]).toEqual([0, false]);
  expect(refused.splice(0)).toHaveLength(1);
});

test("such a gateway is sent nothing that it could bill", async () => {
  const bodies = [];
  const { origin } = await listen(async (request, response) => {
    if (request.url === "/v1/messages") bodies.push(await json(request));
    response.writeHead(request.url === "/v1/messages" ? 400 : 404).end();
  });
  await project({ baseURL: origin, model: "gpt-x" }).cli("check");
  expect(bodies).toMatchObject([{ max_tokens: 0, system: "", messages: [] }]);
});

const listing = (entry) => ({ object: "list", data: [{ id: "q", ...entry }] });
const VLLM = { "/v1/models": listing({ owned_by: "vllm", max_model_len: 4096 }) };

test.each([
  ["a model that it lacks", "typo", () => ({ status: 404 }), /does not list typo\. It offers q\./],
  ["no Messages API", "q", () => ({ status: 404 }), /✗ .*404/],
  [
    "no parser for calls",
    "q",
    ({ tools }) => (tools ? { status: 400, message: "It requires --enable-auto-tool-choice." } : "Hi."),
    /✗ .*--enable-auto-tool-choice/,
  ],
])("vLLM with %s does not pass", async (_, model, script, words) => {
  const { url } = await standIn(script, { plain: true, pages: VLLM });
  const mcpServers = { s: (await scriptedHttp({ tools: { ping: () => "" } })).entry };
  const { code, stdout } = await project({ baseURL: url, model, mcpServers }).cli("check");
  expect(stdout).toMatch(words);
  expect(code).toBe(1);
});

test.each([
  ["typo", 1, "✗ LiteLLM does not list typo. It offers q, openai/*."],
  ["openai/any", 0, "✓ openai/any answers on LiteLLM"],
])("LiteLLM is asked whether it has %s, and not billed", async (model, exitCode, words) => {
  const groups = { data: [{ model_group: "q" }, { model_group: "openai/*" }] };
  const api = await standIn([], {
    plain: true,
    pages: { "/v1/models": listing({}), "/model_group/info": groups },
  });
  const { code, stdout } = await project({ baseURL: api.url, model }).cli("check");
  expect(stdout).toContain(words);
  expect([code, api.requests]).toEqual([exitCode, []]);
});

test.each([
  [404, /Check the model's name and the endpoint/],
  [200, /not a stream of the Messages API/],
])("an address that answers everything with a page and %i does not pass", async (status, words) => {
  const { origin } = await listen((_, response) => response.writeHead(status).end("<h1>Hello</h1>"));
  const { code, stdout } = await project({ baseURL: origin }).cli("check");
  expect(stdout).toMatch(words);
  expect(code).toBe(1);
});

test("a missing key is a warning", async () => {
  const { code, stdout } = await project({}).cli("check");
  expect(stdout).toContain("! ANTHROPIC_API_KEY is not set");
  expect(code).toBe(0);
});
