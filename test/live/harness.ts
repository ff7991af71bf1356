// Runs the live checks within their dollars, and tells a broken assumption from one that could not be tried.
import Anthropic from "@anthropic-ai/sdk";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createAgent, memoryStore } from "../../src/index.ts";
import { failureOf } from "../../src/model/failures.ts";
import { costOf, MODELS, REGIONAL_FACTOR, WEB_SEARCH_USD } from "../../src/model/prices.ts";
import { BYTES_PER_TOKEN, jsonBytes } from "../../src/model/size.ts";
import { billingOf, usageOf } from "../../src/model/usage.ts";
import { startApi } from "../support/api/index.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const { liveEnv } = globalThis;
const ADDRESS = liveEnv?.ANTHROPIC_BASE_URL ?? "https://api.anthropic.com";
/** Under the promised $0.50. */
const TOTAL_USD = 0.48;
export const CHEAP = "claude-haiku-4-5";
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
  const count = (word) => rows.filter(({ holds }) => holds === word).length;
  console.log(
    `$${spentUsd.toFixed(4)} in all, on ${liveEnv ? ADDRESS : "the stand-in"}: ${count("yes")} hold, ${count("NO")} broken, ${count("untried")} untried.`,
  );
});

/**
 * `work` may give a remark for the table. `script` is what the stand-in answers. Only a failed `expect` breaks an
 * assumption: anything else that is thrown kept it from being tried.
 */
export function check(assumption, script, work, options = {}) {
  test(assumption, async ({ skip }) => {
    const api = liveEnv ? undefined : await startApi(script, options);
    Object.assign(process.env, api?.env ?? { ...liveEnv, ANTHROPIC_BASE_URL: ADDRESS });
    const [row, before] = [{ assumption, holds: "", usd: 0, remark: "" }, spentUsd];
    rows.push(row);
    try {
      Object.assign(row, { remark: (await work()) ?? "", holds: "yes" });
    } catch (error) {
      const broken = error.name === "AssertionError";
      Object.assign(row, { holds: broken ? "NO" : "untried", remark: error.message.slice(0, 100) });
      // The stand-in's script leaves nothing to chance.
      if (broken || !liveEnv) throw error;
      skip(error.message);
    } finally {
      row.usd = Number((spentUsd - before).toFixed(4));
      await api?.close();
    }
  });
}

/** What must have happened for the assumption to have been tried. */
export function given(happened, otherwise) {
  if (!happened) throw new Error(otherwise);
}

export function needs(usd) {
  given(spentUsd + usd <= TOTAL_USD, `it could cost $${usd.toFixed(2)}, which is not left`);
}

/** A run that must finish with nothing refused. `replies` holds the blocks of each reply. */
export async function run(task, { tools = undefined, config = {}, more = undefined, ...options } = {}) {
  const server = tools && (await scriptedHttp({ tools }));
  const [events, store] = [[], memoryStore()];
  const settings = {
    maxTokens: 3000,
    retry: { attempts: 4 },
    ...(server && { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } }),
    ...config,
  };
  const agent = createAgent(settings, { dir: folder(), store, onEvent: (event) => events.push(event) });
  onTestFinished(() => agent.close());
  const before = spentUsd;
  const allowance = () => {
    needs(0.001);
    return { ...options, maxCostUsd: TOTAL_USD - spentUsd, maxTurns: 8 };
  };
  let result = await agent.run(task, allowance());
  spentUsd = before + result.costUsd;
  if (more && result.outcome === "done") result = await agent.resume(result.runId, more, allowance());
  spentUsd = before + result.costUsd;
  const facts = [];
  for await (const fact of store.read(result.runId)) facts.push(fact);
  spentUsd += facts.reduce((sum, fact) => sum + (fact.lostUsd ?? 0), 0);

  const refused = facts.find(({ type, drop }) => type === "repair" && drop !== "blanks");
  if (refused) expect.fail(refused.reason);
  if (["bad_request", "output_schema"].includes(result.cause)) expect.fail(result.reason);
  // A model that calls a failed tool's task undone has still shown how the API takes it.
  given(result.answer, result.reason ?? "the model gave no answer");
  return {
    ...result,
    of: (type) => events.filter((event) => event.type === type),
    called: (name) =>
      given(
        server.calls().some((call) => call.name === name),
        `the model did not call ${name}`,
      ),
    replies: facts.flatMap(({ type, content }) => (type === "reply" ? [content] : [])),
  };
}

export function client() {
  const workspace = process.env.ANTHROPIC_WORKSPACE_ID;
  return new Anthropic({ defaultHeaders: workspace ? { "anthropic-workspace-id": workspace } : {} });
}

/** One request, as `{ content, usage }`, or as `{ refusal }` in the form that toolhelm would take it. */
export async function ask(params) {
  const body = { model: CHEAP, max_tokens: 1, messages: [{ role: "user", content: "Hi" }], ...params };
  const rates = MODELS.get(body.model) ?? MODELS.get(CHEAP);
  const inputRate = body.cache_control ? rates.cacheWrite : rates.input;
  needs(
    (((jsonBytes(body) / BYTES_PER_TOKEN) * inputRate + body.max_tokens * rates.output) * REGIONAL_FACTOR) /
      1e6,
  );
  try {
    const message = await client().messages.create(body);
    const usage = usageOf(message.usage);
    const price = { ...rates, factor: 1, worstFactor: 1, webSearchUsd: WEB_SEARCH_USD };
    spentUsd += costOf({ usage, billing: billingOf(message.usage) }, price);
    return { content: message.content, usage };
  } catch (error) {
    const refusal = failureOf(error, { provider: "anthropic", baseURL: undefined });
    given([400, 404, 413].includes(refusal.status) && refusal.cause !== "billing", refusal.message);
    return { refusal };
  }
}
