// The built command with Anthropic's real cloud packages, against mocks on loopback and with dummy credentials.
import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { createAgent } from "../../src/index.ts";
import { idOn } from "../../src/model/claude.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { listen, scriptedHttp } from "../support/servers/index.ts";

const USAGE = {
  input_tokens: 1000,
  output_tokens: 100,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
};
const hello = { content: "Hello.", usage: USAGE };
const JSON_TYPE = { "content-type": "application/json" };

/** One message of AWS's binary event stream. */
function frame(headers, payload) {
  const number = (value, bytes = 4) => Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex");
  const head = Buffer.concat(
    Object.entries(headers).flatMap(([name, value]) => [
      ...[number(name.length, 1), Buffer.from(name)],
      ...[number(7, 1), number(value.length, 2), Buffer.from(value)],
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const sealed = (...parts) => Buffer.concat([...parts, number(crc32(Buffer.concat(parts)))]);
  return sealed(sealed(number(16 + head.length + body.length), number(head.length)), head, body);
}

/** A cloud's front door to the stand-in. `faults` are answered first, each a function of the response. */
async function cloud(provider, script, { faults = [], config = {}, env = {}, tokenStatus = 200 } = {}) {
  // Models before 5 think only when asked to.
  const api = await standIn(script, { thinking: !config.model?.includes("-4-") });
  const seen = [];
  const { origin } = await listen(async (request, response) => {
    const raw = await readAll(request);
    const { headers } = request;
    const path = decodeURIComponent(request.url);
    if (path === "/token") {
      const answer =
        tokenStatus === 200 ? { access_token: "dummy-token", expires_in: 3600 } : { error: "invalid_grant" };
      return response.writeHead(tokenStatus, JSON_TYPE).end(JSON.stringify(answer));
    }
    const { anthropic_version: version, anthropic_beta, ...body } = JSON.parse(raw);
    seen.push({ path, headers, body, version, raw });
    if (faults.length > 0) return faults.shift()(response);
    if (path.endsWith("/count-tokens")) return response.writeHead(200, JSON_TYPE).end('{"inputTokens":9}');
    const counting = /count.tokens/.test(path);
    const answer = await fetch(`${api.url}/v1/messages${counting ? "/count_tokens" : ""}`, {
      method: "POST",
      headers: { "x-api-key": "x", "anthropic-version": "2026-10-21" },
      body: JSON.stringify({
        model: /claude[^/]*/.exec(path)?.[0],
        ...(!counting && { stream: true }),
        ...body,
      }),
    });
    const sent = await answer.text();
    if (provider !== "bedrock" || !answer.ok)
      return response
        .writeHead(answer.status, { "content-type": answer.headers.get("content-type") })
        .end(sent);
    const chunks = [...sent.matchAll(/^data: (.*)$/gm)].map(([, data]) =>
      frame(
        { ":message-type": "event", ":event-type": "chunk" },
        { bytes: Buffer.from(data).toString("base64") },
      ),
    );
    response
      .writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
      .end(Buffer.concat(chunks));
  });

  const google = folder({ subject: "dummy-subject" });
  const credentials = {
    type: "external_account",
    audience: "dummy",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${origin}/token`,
    credential_source: { file: join(google, "subject") },
  };
  const settings = {
    bedrock: {
      ANTHROPIC_BEDROCK_BASE_URL: origin,
      AWS_ACCESS_KEY_ID: "DUMMYKEYID",
      AWS_SECRET_ACCESS_KEY: "dummy-secret-access-key",
      AWS_EC2_METADATA_DISABLED: "true",
    },
    vertex: {
      ANTHROPIC_VERTEX_BASE_URL: `${origin}/v1`,
      GOOGLE_APPLICATION_CREDENTIALS: join(folder({ "key.json": credentials }), "key.json"),
      GOOGLE_CLOUD_PROJECT: "demo",
      METADATA_SERVER_DETECTION: "none",
    },
    foundry: { ANTHROPIC_FOUNDRY_BASE_URL: origin, ANTHROPIC_FOUNDRY_API_KEY: "dummy-foundry-key" },
  }[provider];
  const ambient = {
    ANTHROPIC_API_KEY: "sk-ant-first-party-0000000000",
    ANTHROPIC_WORKSPACE_ID: "first-party",
    ANTHROPIC_CUSTOM_HEADERS: "X-Gateway: first-party",
  };
  const place = project({ provider, ...config }, { env: { ...ambient, ...settings, ...env } });
  return { ...place, seen, origin, run: (...args) => place.cli("run", "go", "--json", ...args) };
}

const httpError = (status, body) => (response) =>
  response.writeHead(status, JSON_TYPE).end(JSON.stringify(body));
const inStream = (type, message) => (response) =>
  response
    .writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
    .end(frame({ ":message-type": "exception", ":exception-type": type }, { message }));

describe.each([
  [
    "bedrock",
    "/model/global.anthropic.claude-sonnet-5-6/invoke-with-response-stream",
    /AWS4-HMAC.*DUMMYKEYID/,
    /AWS/,
  ],
  [
    "vertex",
    "/v1/projects/demo/locations/global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict",
    /Bearer dummy-token/,
    /gcloud/,
  ],
  ["foundry", "/v1/messages", /dummy-foundry-key/, /ANTHROPIC_FOUNDRY_API_KEY/],
])("%s", (provider, path, credential, advice) => {
  test("sends a long number back with its digits", async () => {
    const id = "1234567890123456789";
    const script = [{ ...use("read_result"), cutJson: `{"id":${id}}` }, hello];
    const { run, seen } = await cloud(provider, script, { config: { model: "claude-haiku-4-5" } });
    expect((await run()).json.answer).toBe("Hello.");
    // Bedrock's client parses the body again before it signs it.
    expect(seen.at(-1).raw).toContain(provider === "bedrock" ? `{"id":"${id}"}` : `{"id":${id}}`);
  });

  test("does a task with its own credentials alone, and check tries them", async () => {
    const server = await scriptedHttp({ tools: { ping: () => "pong" } });
    const config = { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } };
    const { run, cli, seen } = await cloud(provider, [{ content: use("s__ping"), usage: USAGE }, hello], {
      config,
    });
    expect((await run()).json).toMatchObject({ answer: "Hello.", calls: 1, costUsd: 0.006, exitCode: 0 });
    expect(seen[0].path).toBe(path);
    expect(JSON.stringify(seen[0].headers)).toMatch(credential);
    expect((await cli("check", "--json")).json).toMatchObject({ exitCode: 0, endpoint: { ok: true } });
    expect(JSON.stringify(seen)).not.toContain("first-party");
  });

  test("says which credentials were refused, once", async () => {
    const { run, seen } = await cloud(provider, [], {
      faults: [httpError(401, [{ error: { message: "Expired." } }])],
    });
    const { exitCode, reason } = (await run()).json;
    expect([exitCode, seen.length]).toEqual([2, 1]);
    expect(reason).toMatch(/^The API answered 401: Expired\.\n/);
    expect(reason).toMatch(advice);
    expect(reason).not.toContain("ANTHROPIC_API_KEY");
  });

  test("keeps its credentials from a config's baseURL", async () => {
    let reached = false;
    const { origin } = await listen((_, response) => {
      reached = true;
      response.end();
    });
    const { json } = await (await cloud(provider, [], { config: { baseURL: origin } })).run();
    expect(json).toMatchObject({ exitCode: 2, reason: expect.stringContaining("never go to baseURL") });
    expect(reached).toBe(false);
  });
});

test.each([
  ["bedrock", "claude-haiku-4-5", "global.anthropic.claude-haiku-4-5-20251001-v1:0"],
  ["bedrock", "claude-opus-4-6", "global.anthropic.claude-opus-4-6-v1"],
  ["bedrock", "eu.anthropic.claude-opus-5", "eu.anthropic.claude-opus-5"],
  ["vertex", "claude-haiku-4-5", "claude-haiku-4-5@20251001"],
  ["vertex", "claude-opus-4-5-20251101", "claude-opus-4-5@20251101"],
  ["foundry", "my-deployment", "my-deployment"],
])("on %s, %s is %s", (provider, model, id) => expect(idOn(provider, model)).toBe(id));

test.each([
  ["bedrock", { model: "global.anthropic.claude-haiku-5-5" }, 0.00015],
  ["bedrock", { model: "us.anthropic.claude-haiku-5-5" }, 0.000165],
  ["vertex", { model: "claude-haiku-4-5@20251001" }, 0.0015],
  ["vertex", { model: "claude-haiku-4-5", region: "europe-west1" }, 0.00165],
])("on %s, %j costs $%d", async (provider, config, usd) => {
  const { json, stderr } = await (await cloud(provider, [hello], { config })).run();
  expect(json.costUsd).toBe(usd);
  expect(stderr).not.toContain("unknown");
});

test("--provider takes the config's place, and a resumed run keeps it", async () => {
  const { run, cli, seen } = await cloud("foundry", [hello, hello], { config: { provider: "anthropic" } });
  await run("--provider", "foundry");
  expect((await cli("resume", "last", "more")).code).toBe(0);
  expect(seen).toHaveLength(2);
});

test("Bedrock's older models get the older version, explicit cache markers and no deferred tools", async () => {
  const server = await scriptedHttp({ tools: { ping: () => "pong" } });
  const config = {
    model: "claude-sonnet-4-6",
    mcpServers: { s: server.entry },
    context: { deferAboveTokens: 0 },
  };
  const { run, seen } = await cloud("bedrock", [use("search_tools", { query: "ping" }), hello], { config });
  expect((await run()).code).toBe(0);
  const { body, version } = seen[1];
  expect(version).toBe("bedrock-2023-05-31");
  expect(body.cache_control).toBeUndefined();
  expect(body.messages.map(({ content }) => "cache_control" in content.at(-1))).toEqual([false, false, true]);
  expect(body.tools.at(-1).name).toBe("s__ping");
  expect(JSON.stringify(body)).not.toMatch(/defer_loading|tool_reference/);
});

test.each([
  [inStream("throttlingException", "Too many tokens."), 0, /429: Too many tokens.*Trying again/],
  [inStream("validationException", "Malformed input."), 1, /400: Malformed input/],
  [httpError(400, { message: "Input is too long for requested model." }), 6, /no room/],
  [httpError(400, { message: "The provided model identifier is invalid." }), 1, /this AWS region offers it/],
])("Bedrock's own errors are understood, case %#", async (fault, code, words) => {
  const result = await (await cloud("bedrock", [hello], { faults: [fault] })).run();
  expect(result.code).toBe(code);
  expect(result.stderr).toMatch(words);
});

test("Bedrock is not sent server tools", async () => {
  const config = { serverTools: [{ type: "web_search_20250305", name: "web_search" }] };
  const { run, seen } = await cloud("bedrock", [], { config });
  expect((await run()).json.reason).toContain('Take "serverTools" out');
  expect(seen).toEqual([]);
});

test("expired Google credentials are not tried again", async () => {
  const { code, stderr } = await (await cloud("vertex", [], { tokenStatus: 400 })).run();
  expect(code).toBe(2);
  expect(stderr).toMatch(/invalid_grant[\s\S]*gcloud auth/);
  expect(stderr).not.toContain("Trying again");
});

test("a caller's own cloud client gets that cloud's ids", async () => {
  const { origin, seen } = await cloud("bedrock", [hello]);
  const { AnthropicBedrock } = await import("@anthropic-ai/bedrock-sdk");
  const client = new AnthropicBedrock({ baseURL: origin, apiKey: "dummy-bearer-token" });
  const agent = createAgent({}, { client, dir: folder() });
  expect(await agent.run("go").finally(() => agent.close())).toMatchObject({
    answer: "Hello.",
    costUsd: 0.003,
  });
  expect(seen[0].path).toContain("global.anthropic.claude-sonnet-5-6");
});
