// Near a limit the model is told to give an account, which never passes for a finished task.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { agentWith } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const ACCOUNT = "Some are done, and more are left.";
const lastWords = (body) => JSON.stringify(body.messages.at(-1));

/** Works until it is told to stop, and finishes when it is resumed. */
function worker(body, { turn }) {
  if (lastWords(body).includes("resumed with new limits")) return "All done.";
  return lastWords(body).includes("Wrap up") ? ACCOUNT : use("s__step", { turn });
}

async function configWith(step) {
  const server = await scriptedHttp({ tools: { step } });
  return { mcpServers: { s: { ...server.entry, stateless: true } }, permissions: { allow: ["s.*"] } };
}

test("the last turn gives an account with exit 4, and resume goes on from it", async () => {
  const api = await standIn(worker, { confirm: "NO" });
  const { cli } = project(await configWith(() => "ok"), { api });
  const stopped = await cli("run", "go", "--max-turns", "3");
  expect(stopped).toMatchObject({ code: 4, stdout: `${ACCOUNT}\n` });
  expect(stopped.stderr).toContain("limit of 3 turns");
  expect(api.requests.map((body) => lastWords(body).includes("your last turn"))).toEqual([
    false,
    false,
    true,
  ]);
  expect(await cli("resume")).toMatchObject({ code: 0, stdout: "All done.\n" });
  expect(api.confirmations).toHaveLength(1);
  expect((await cli("replay")).code).toBe(0);
});

test.each([
  ["YES", "done"],
  ["I think so.", "limit"],
  [{ status: 400 }, "limit"],
])("an answer on the last turn, and then %j, is %s", async (confirm, outcome) => {
  const { agent } = await agentWith(worker, await configWith(() => "ok"), { api: { confirm } });
  expect(await agent.run("go", { maxTurns: 2 })).toMatchObject({ outcome, answer: ACCOUNT });
});

test.each([0.03, 0.1, 0.3])("a limit of $%d leaves room for an account", async (maxCostUsd) => {
  const config = await configWith(() => "word ".repeat(400));
  const { agent } = await agentWith(worker, config, { api: { confirm: "NO" } });
  const result = await agent.run("go", { maxCostUsd, maxTurns: 500 });
  expect(result).toMatchObject({ outcome: "limit", limit: "cost", answer: ACCOUNT });
  expect(result.costUsd).toBeLessThanOrEqual(maxCostUsd);
  expect(result.costUsd).toBeGreaterThan(maxCostUsd / 4);
});

test("so does the time limit", async () => {
  const { agent } = await agentWith(worker, await configWith(() => sleep(200, "ok")), {
    api: { confirm: "NO" },
  });
  const result = await agent.run("go", { maxSeconds: 15, maxTurns: 500 });
  expect(result).toMatchObject({ outcome: "limit", limit: "time", answer: ACCOUNT });
});

test("an answer that must fit a schema is not hurried", async () => {
  const { agent } = await agentWith(worker, await configWith(() => "ok"));
  const result = await agent.run("go", { maxTurns: 2, outputSchema: { type: "object" } });
  expect(result).toMatchObject({ outcome: "limit", answer: "", calls: 2 });
});
