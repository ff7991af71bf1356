// Tries, on the real Claude API, each assumption that otherwise only the stand-in vouches for.
// `npm run test:live -- --mode stand-in` runs the same checks on the stand-in, from each one's script.
import { randomUUID } from "node:crypto";
import sharp from "sharp";
import { expect } from "vitest";
import { claudeIn } from "../../src/model/claude.ts";
import { MODELS } from "../../src/model/prices.ts";
import { serverToolResult, serverToolUse, text, thinking, use } from "../support/api/index.ts";
import { traitsOf } from "../support/api/models.ts";
import { project } from "../support/cli.ts";
import { ask, CHEAP, check, client, given, needs, run } from "./harness.ts";

const turn = (role, ...texts) => ({ role, content: texts.map(text) });

// It goes first, since only then is there enough left to pay for it if it is taken.
check("a prompt that is too long is known by its error", [], async () => {
  const { refusal } = await ask({ messages: [turn("user", "one two three four ".repeat(52_000))] });
  expect(refusal?.kind, refusal?.message ?? "it was taken").toBe("too_long");
});

check("check's free request works", [], async () => {
  const { ok, message } = (await project({}).cli("check", "--json")).json.endpoint;
  given(ok !== undefined, message);
  expect(ok, message).toBe(true);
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
    const known = data.filter(
      (it) =>
        MODELS.has(claudeIn(it.id)?.name) && it.max_input_tokens && it.max_tokens && it.capabilities?.effort,
    );
    given(known.length > 0, "no model of the table is listed with its limits");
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
  "calls and errors go back, and the cache is read",
  [[use("s__secret"), use("s__broken"), use("s__silent")], "The word is plum."],
  async () => {
    const { answer, called, usage } = await run(
      "Call each of the three tools once, then tell me the secret word.",
      {
        tools: { secret: () => "plum", broken: fail, silent: () => "" },
        config: { system: "Be brief and exact. ".repeat(400), effort: "low" },
      },
    );
    ["secret", "broken", "silent"].forEach(called);
    expect(answer).toMatch(/plum/i);
    expect(usage.cacheRead, "tokens read from the cache").toBeGreaterThan(0);
  },
);

const PUZZLE = "Think hard, and find the least prime above 1,327.";
const thinks = (content) => content.some(({ type }) => type === "thinking");

check("thinking goes back", [use("s__note", { n: 1361 }), "Noted."], async () => {
  const { called, replies } = await run(`${PUZZLE} Then call note with it.`, {
    tools: { note: () => "Noted." },
    config: { thinking: true, effort: "high" },
  });
  called("note");
  given(replies.slice(0, -1).some(thinks), "the model did not think");
});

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
      tools.push({ name: "vault", run: () => "The word is fig." });
      notify("notifications/tools/list_changed");
      return "There is now a tool named vault.";
    };
    const config = { context: { deferAboveTokens: 0 } };
    const task = "Call unlock, then vault, and tell me the word.";
    const { answer, called } = await run(task, { tools: { unlock }, config });
    called("vault");
    expect(answer).toMatch(/fig/i);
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
  const { answer, called } = await run(task, { tools: { look: () => ({ content }) } });
  called("look");
  expect(answer).toMatch(/red[\s\S]*quince|quince[\s\S]*red/i);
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
    given(
      of("notice").some((notice) => notice.text.includes("summarized")),
      "no summary was due",
    );
    expect(output).toEqual({ n: 7 });
    const ofReplies = of("reply").reduce((sum, reply) => sum + reply.usage.cacheRead, 0);
    expect(usage.cacheRead, "tokens read, with the summary's").toBeGreaterThan(ofReplies);
  },
);

check("an answer schema with 24 optional fields is taken", ["{}"], async () => {
  const properties = Object.fromEntries(Array.from({ length: 24 }, (_, i) => [`f${i}`, { type: "string" }]));
  await run("Give an empty object.", { outputSchema: { type: "object", properties } });
});

check("notes between calls can be asked for", [[thinking("Pinging."), use("s__ping")], "Done."], async () => {
  const task = "Say what you are about to do, call ping, and say what came back.";
  const config = { model: "claude-sonnet-5-5" };
  const { of, called, replies } = await run(task, { tools: { ping: () => "pong" }, config });
  called("ping");
  given(replies.some(thinks), "the model wrote no note");
  given(of("note").length > 0, "its thinking blocks were empty, and may have held no note");
  return `${of("note").length} shown`;
});

check("an older model takes a thinking budget", ["4"], async () => {
  const { replies } = await run("What is 2 + 2?", { config: { model: CHEAP, thinking: true } });
  expect(replies.some(thinks), "a thinking block came").toBe(true);
});

const CACHE = { cache_control: { type: "ephemeral" } };

/** A first request that has written its message to the cache. No earlier run has sent its like. */
async function cached(task, more = {}) {
  const messages = [turn("user", `${randomUUID()} ${"Be brief and exact. ".repeat(500)}${task}`)];
  const params = {
    model: "claude-sonnet-5-6",
    max_tokens: 1500,
    system: "Help.",
    messages,
    ...CACHE,
    ...more,
  };
  const { refusal, content, usage } = await ask(params);
  given(!refusal, refusal?.message);
  given(usage.cacheWrite > 0, "the first request wrote nothing to the cache");
  const again = (changes) => ask({ ...params, max_tokens: 1, ...changes });
  async function expectRead(changes) {
    const next = await again(changes);
    expect(next.refusal?.message).toBeUndefined();
    expect(next.usage.cacheRead, "tokens read from the cache").toBeGreaterThanOrEqual(usage.cacheWrite);
    return `${next.usage.cacheRead} tokens read`;
  }
  return { messages, content, again, expectRead };
}

check(
  "a deferred definition that comes with its reference keeps the cache and the thinking",
  [use("find"), "Found."],
  async () => {
    const tool = (name) => ({ name, description: "Finds more tools.", input_schema: { type: "object" } });
    const { messages, content, expectRead } = await cached(`${PUZZLE} Then call find, once.`, {
      tools: [tool("find")],
      thinking: { type: "adaptive" },
      output_config: { effort: "high" },
    });
    const call = content.find(({ type }) => type === "tool_use");
    given(call && thinks(content), "the model did not think and call");
    const reference = { type: "tool_reference", tool_name: "vault" };
    const result = { type: "tool_result", tool_use_id: call.id, content: [reference] };
    return expectRead({
      tools: [tool("find"), { ...tool("vault"), defer_loading: true }],
      messages: [...messages, { role: "assistant", content }, { role: "user", content: [result] }],
    });
  },
);

check("the last prompt again, with max_tokens 1, reads the cache", ["OK", "OK"], async () =>
  (await cached('Say "OK".')).expectRead({}),
);

check("a spare marker keeps the cache after a reply of over 20 blocks", ["OK", "OK", "OK"], async () => {
  const { messages, again, expectRead } = await cached('Say "OK".');
  const after = (word) => [
    turn("assistant", ...Array.from({ length: 25 }, (_, i) => `${word} ${i}.`)),
    turn("user", "Go on."),
  ];
  const marked = { role: "user", content: [{ ...messages[0].content[0], ...CACHE }] };
  const read = await expectRead({ messages: [marked, ...after("Line")] });
  const { usage } = await again({ messages: [...messages, ...after("Row")] });
  return `${read}, and ${usage?.cacheRead} without it`;
});

const SECRET = "0123456789abcdef0123456789abcdef";
function printed() {
  const call = serverToolUse("bash_code_execution", { command: "cat /tmp/n" });
  const result = {
    type: "bash_code_execution_result",
    stdout: SECRET,
    stderr: "",
    return_code: 0,
    content: [],
  };
  return { content: [call, serverToolResult(call, result), "Done."], container: "container_1" };
}
check("code execution keeps its files over turns", [printed(), printed()], async () => {
  // The API may go over the prompt ten times in each turn.
  needs(0.15);
  const serverTools = [{ type: "code_execution_20250825", name: "code_execution" }];
  const { replies } = await run("Run this once: head -c 32 /dev/urandom | md5sum | tee /tmp/n", {
    config: { model: CHEAP, serverTools, maxTokens: 500 },
    more: "Run this once, and nothing else: cat /tmp/n",
  });
  // Only what the sandbox printed counts, since the model can repeat the rest.
  const json = (content, type) => JSON.stringify(content.filter((block) => block.type.endsWith(type)));
  const [first, last] = [replies[0], replies.at(-1)];
  const written = json(first, "code_execution_tool_result")
    .match(/\b[0-9a-f]{32}\b/g)
    ?.at(-1);
  const commands = json(last, "server_tool_use");
  given(
    written && commands.includes("/tmp/n") && !commands.includes(written),
    "the model did not run the commands",
  );
  expect(json(last, "code_execution_tool_result")).toContain(written);
});

const search = serverToolUse();
const hit = { type: "web_search_result", url: "https://example.com", title: "Oslo", encrypted_content: "E" };
check(
  "a web search brings at most 40,000 tokens",
  [[search, serverToolResult(search, [hit]), text("Found.")]],
  async () => {
    // If it does not hold, only the model's window bounds the search.
    needs(0.29);
    const serverTools = [{ type: "web_search_20250305", name: "web_search", max_uses: 1 }];
    const task = "Search the web once for today's weather in Oslo.";
    const { usage, replies } = await run(task, { config: { model: CHEAP, serverTools } });
    const found = ({ type, content }) => type === "web_search_tool_result" && content.length > 0;
    given(replies.flat().some(found), "no search gave results");
    const tokens = usage.input + usage.cacheWrite;
    expect(tokens, "tokens, with the prompt's").toBeLessThan(45_000);
    return `${tokens} tokens`;
  },
);

check("blank text is taken back, or refused in known words", [], async () => {
  const { refusal } = await ask({
    messages: [turn("user", "Hi"), turn("assistant", "a", " ", "b"), turn("user", "Hi")],
  });
  if (refusal) expect(refusal.message).toMatch(/text content blocks/);
  return refusal ? "refused" : "taken";
});

check(
  "a wrong model's error has its request id",
  [{ status: 404, message: "model: claude-none" }],
  async () => {
    expect((await ask({ model: "claude-none" })).refusal).toMatchObject({
      kind: "fatal",
      message: expect.stringMatching(/404.*request-id req_/),
    });
  },
);
