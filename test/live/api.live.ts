// Tries, on the real Claude API, each assumption that otherwise only the stand-in vouches for.
// `npm run test:live -- --mode stand-in` runs the same checks on the stand-in, from each one's script.
import Anthropic from "@anthropic-ai/sdk";
import sharp from "sharp";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createAgent } from "../../src/index.ts";
import { claudeIn } from "../../src/model/claude.ts";
import { failureOf } from "../../src/model/failures.ts";
import { MODELS } from "../../src/model/prices.ts";
import { serverToolResult, serverToolUse, startApi, text, thinking, use } from "../support/api/index.ts";
import { traitsOf } from "../support/api/models.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const { liveEnv } = globalThis;
const ADDRESS = liveEnv?.ANTHROPIC_BASE_URL ?? "https://api.anthropic.com";
const TOTAL_USD = 0.45;
/** The most that one of the bare requests below can cost. */
const BARE_USD = 0.002;
const CHEAP = "claude-haiku-4-5";
const rows = [];
let spentUsd = 0;

beforeAll(async () => {
  if (!liveEnv) return;
  if (!liveEnv.ANTHROPIC_API_KEY) throw new Error("Set ANTHROPIC_API_KEY. This costs under $0.50.");
  // Otherwise each check would sit out its own retries.
  const { code, stdout, stderr } = await project(
    {},
    { env: { ...liveEnv, ANTHROPIC_BASE_URL: ADDRESS } },
  ).cli("check");
  if (code !== 0) throw new Error(`${ADDRESS} cannot be used.\n${stdout}${stderr}`);
});

afterAll(() => {
  console.table(rows);
  console.log(`$${spentUsd.toFixed(4)} in all, on ${liveEnv ? ADDRESS : "the stand-in"}.`);
});

/** `work` may give a remark for the table. `script` is what the stand-in answers. */
function check(assumption, script, work, options = {}) {
  test(assumption, async () => {
    const api = liveEnv ? undefined : await startApi(script, options);
    Object.assign(process.env, api?.env ?? { ...liveEnv, ANTHROPIC_BASE_URL: ADDRESS });
    const [row, before] = [{ assumption, holds: "NO", usd: 0, remark: "" }, spentUsd];
    rows.push(row);
    try {
      Object.assign(row, { remark: (await work()) ?? "", holds: "yes" });
    } finally {
      row.usd = Number((spentUsd - before).toFixed(4));
      await api?.close();
    }
  });
}

/** A run that must finish with nothing refused. All runs share the total, which none can pass. */
async function run(task, { tools = undefined, config = {}, more = undefined, ...options } = {}) {
  const server = tools && (await scriptedHttp({ tools }));
  const events = [];
  const settings = {
    maxTokens: 3000,
    retry: { attempts: 4 },
    ...(server && { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } }),
    ...config,
  };
  const agent = createAgent(settings, { dir: folder(), onEvent: (event) => events.push(event) });
  onTestFinished(() => agent.close());
  const before = spentUsd;
  const allowance = () => ({ ...options, maxCostUsd: TOTAL_USD - spentUsd, maxTurns: 8 });
  let result = await agent.run(task, allowance());
  spentUsd = before + result.costUsd;
  if (more) result = await agent.resume(result.runId, more, allowance());
  spentUsd = before + result.costUsd;
  const of = (type) => events.filter((event) => event.type === type);
  expect(result.reason).toBeUndefined();
  expect(of("notice").filter((notice) => notice.text.includes("Going on without"))).toEqual([]);
  return { ...result, of, server };
}

function client() {
  const workspace = process.env.ANTHROPIC_WORKSPACE_ID;
  return new Anthropic({ defaultHeaders: workspace ? { "anthropic-workspace-id": workspace } : {} });
}

/** How toolhelm would take the API's refusal of these parameters. Undefined if they are accepted. */
async function refusalOf(params) {
  spentUsd += BARE_USD;
  const messages = [{ role: "user", content: "Hi" }];
  return client()
    .messages.create({ model: CHEAP, max_tokens: 1, messages, ...params })
    .then(
      () => undefined,
      (error) => failureOf(error, { provider: "anthropic", baseURL: undefined }),
    );
}

check("check's free request works", [], async () => {
  expect((await project({}).cli("check", "--json")).json.endpoint.ok).toBe(true);
});

const listed = [...MODELS.keys()].map((id) => {
  const { window, maxOutput, efforts } = traitsOf(id);
  const effort = Object.fromEntries(efforts.map((level) => [level, { supported: true }]));
  return { id, max_input_tokens: window, max_tokens: maxOutput, capabilities: { effort } };
});
check(
  "windows, reply limits and efforts are as in the table",
  [],
  async () => {
    const { data } = await client().models.list({ limit: 1000 });
    const known = data.filter(({ id }) => MODELS.has(claudeIn(id)?.name));
    expect(known).not.toEqual([]);
    for (const { id, max_input_tokens, max_tokens, capabilities } of known) {
      const { name, efforts } = claudeIn(id);
      const { windowTokens, maxTokens } = MODELS.get(name);
      const taken = Object.keys(capabilities.effort).filter((level) => capabilities.effort[level]?.supported);
      expect([id, max_input_tokens, max_tokens, taken.sort()]).toEqual([
        id,
        windowTokens,
        maxTokens,
        efforts.toSorted(),
      ]);
    }
    return `${known.length} models`;
  },
  { pages: { "/v1/models": { data: listed } } },
);

const fail = () => ({ content: [{ type: "text", text: "Out of order." }], isError: true });
check(
  "calls, errors and thinking go back, and the cache is read",
  [[use("s__secret"), use("s__broken"), use("s__silent")], "The word is plum."],
  async () => {
    const { answer, calls, usage } = await run(
      "Call each of the three tools once, then tell me the secret word.",
      {
        tools: { secret: () => "plum", broken: fail, silent: () => "" },
        config: { system: "Be brief and exact. ".repeat(400), thinking: true, effort: "low" },
      },
    );
    expect([/plum/i.test(answer), calls >= 3, usage.cacheRead > 0]).toEqual([true, true, true]);
  },
);

check(
  "a deferred tool loads, also one that came in mid-run",
  [
    use("search_tools", { query: "unlock" }),
    use("s__unlock"),
    use("search_tools", { query: "vault" }),
    use("s__vault"),
    "fig",
  ],
  async () => {
    const unlock = (_, { tools, notify }) => {
      tools.vault = () => "The word is fig.";
      notify("notifications/tools/list_changed");
      return "There is now a tool named vault.";
    };
    const config = { context: { deferAboveTokens: 0 } };
    expect(
      (await run("Call unlock, then vault, and tell me the word.", { tools: { unlock }, config })).answer,
    ).toMatch(/fig/i);
  },
);

check("schemas are taken once they are adapted", ["Ready."], async () => {
  const node = { type: "object", properties: { next: { $ref: "#/definitions/node" } } };
  const schemas = [
    { anyOf: [{ properties: { a: { type: "string" } } }, { properties: { b: true } }] },
    { type: "object", properties: { "filter[name]": { type: "string", nullable: true, "x-order": 1 } } },
    { type: "object", properties: { tree: { $ref: "#/definitions/node" } }, definitions: { node } },
    {
      type: "object",
      properties: { id: { type: "string", pattern: "^(?!x)\\d+$" }, pair: { items: [{}, {}] } },
    },
  ];
  const tools = Object.fromEntries(
    schemas.map((inputSchema, i) => [`t.${i}`, { inputSchema, run: () => "" }]),
  );
  await run('Say "Ready." and call nothing.', { tools });
});

check("an image and a PDF in a result are seen", [use("s__look"), "Red, and quince."], async () => {
  const png = await sharp({ create: { width: 64, height: 64, channels: 3, background: "red" } })
    .png()
    .toBuffer();
  const content = [
    { type: "image", mimeType: "image/png", data: png.toString("base64") },
    { type: "resource", resource: { uri: "file:///a.pdf", blob: pdfOf("quince").toString("base64") } },
  ];
  const task = "Call look. Give the picture's colour and the PDF's word.";
  expect((await run(task, { tools: { look: () => ({ content }) } })).answer).toMatch(
    /red[\s\S]*quince|quince[\s\S]*red/i,
  );
});

function pdfOf(word) {
  const drawn = `BT /F 24 Tf 20 40 Td (${word}) Tj ET`;
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    "<</Type/Pages/Kids[3 0 R]/Count 1>>",
    "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
    `<</Length ${drawn.length}>>\nstream\n${drawn}\nendstream`,
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
  ];
  let [file, table] = ["%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"];
  for (const [i, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${i + 1} 0 obj\n${object}\nendobj\n`;
  }
  return Buffer.from(`${file}${table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF\n`);
}

check(
  "an answer schema holds over a summary, which reads the cache",
  [use("s__count"), use("summarize", { summary: "count gave 7." }), '{"n":7}'],
  async () => {
    const { output, of, usage } = await run("Call count once, and give its number.", {
      tools: { count: () => `The number is 7. ${"Nothing else matters. ".repeat(500)}` },
      config: { system: "Be brief and exact. ".repeat(400), context: { compactAtTokens: 5000 } },
      outputSchema: { type: "object", properties: { n: { type: "integer", minimum: 1 } }, required: ["n"] },
    });
    expect(output).toEqual({ n: 7 });
    expect(of("notice").at(-1).text).toContain("summarized");
    const ofReplies = of("reply").reduce((sum, reply) => sum + reply.usage.cacheRead, 0);
    expect(usage.cacheRead).toBeGreaterThan(ofReplies);
  },
);

check("an answer schema with 24 optional fields is taken", ["{}"], async () => {
  const properties = Object.fromEntries(Array.from({ length: 24 }, (_, i) => [`f${i}`, { type: "string" }]));
  await run("Give an empty object.", { outputSchema: { type: "object", properties } });
});

check("notes between calls can be asked for", [[thinking("Pinging."), use("s__ping")], "Done."], async () => {
  const task = "Say what you are about to do, call ping, and say what came back.";
  const { of } = await run(task, { tools: { ping: () => "pong" }, config: { model: "claude-sonnet-5-5" } });
  return `${of("note").length} shown`;
});

check("an older model takes a thinking budget", ["4"], async () => {
  await run("What is 2 + 2?", { config: { model: CHEAP, thinking: true } });
});

const search = serverToolUse();
check(
  "a web search brings at most 40,000 tokens",
  [[search, serverToolResult(search), text("Found.")]],
  async () => {
    const serverTools = [{ type: "web_search_20250305", name: "web_search", max_uses: 1 }];
    const task = "Search the web once for today's weather in Oslo.";
    const { usage } = await run(task, { config: { model: CHEAP, serverTools } });
    const tokens = usage.input + usage.cacheWrite;
    expect([usage.webSearches, tokens < 45_000]).toEqual([1, true]);
    return `${tokens} tokens`;
  },
);

check(
  "code execution keeps its files over turns",
  [{ content: "Written.", container: "container_1" }, "4913"],
  async () => {
    const serverTools = [{ type: "code_execution_20250825", name: "code_execution" }];
    const { answer } = await run("With one command, write 17**3 to /tmp/n. Do not print or say it.", {
      config: { model: CHEAP, serverTools },
      more: "Print /tmp/n and give me its content. If it is missing, say only that.",
    });
    expect(answer).toMatch(/4,?913/);
  },
);

check("a prompt that is too long is known by its error", [], async () => {
  const messages = [{ role: "user", content: "one two three four ".repeat(60_000) }];
  expect((await refusalOf({ messages }))?.kind).toBe("too_long");
});

check("blank text is taken back, or refused in known words", [], async () => {
  const turn = (role, ...texts) => ({ role, content: texts.map(text) });
  const refusal = await refusalOf({
    messages: [turn("user", "Hi"), turn("assistant", "a", " ", "b"), turn("user", "Hi")],
  });
  if (refusal) expect(refusal.message).toMatch(/text content blocks/);
  return refusal ? "refused" : "taken";
});

check(
  "a wrong model's error has its request id",
  [{ status: 404, message: "model: claude-none" }],
  async () => {
    expect(await refusalOf({ model: "claude-none" })).toMatchObject({
      kind: "fatal",
      message: expect.stringMatching(/404.*request-id req_/),
    });
  },
);
