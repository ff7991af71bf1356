// Behind a gateway, the API may finish and bill a reply that never arrives.
import { expect, test } from "vitest";
import { HIGHEST } from "../../src/model/prices.ts";
import { PRICED } from "../batch/support.ts";
import { agentWith } from "../support/agent.ts";
import { text } from "../support/api/vitest.ts";
import { listen } from "../support/servers/index.ts";

test("a request that is read and dropped at once counts as a whole reply", async () => {
  let sent = 0;
  const gateway = await listen((request, response) => {
    if (request.url !== "/v1/messages") return response.writeHead(404).end();
    sent++;
    request.resume().on("end", () => request.socket.destroy());
  });
  const { agent } = await agentWith([], { ...PRICED, baseURL: gateway.origin });
  expect(await agent.run("go", { maxCostUsd: 1.5 })).toMatchObject({ limit: "cost" });
  expect(sent).toBe(1);
});

test.each([
  ["drop", "limit"],
  ["eof", "limit"],
  ["error", "done"],
])("a stream's %s counts as a whole reply unless the API ended it: %s", async (fault, outcome) => {
  const config = { prices: { "claude-sonnet-5-6": { input: 0, output: 50 } } };
  const { agent } = await agentWith([{ content: [text("Some words.")], fault }, "ok"], config);
  // All that is left is set aside for the first try.
  expect((await agent.run("go", { maxCostUsd: 1 })).outcome).toBe(outcome);
});

test("two lost replies of the dearest model end no run under the default limits", async () => {
  const lost = { content: [text("Some words.")], fault: "drop" };
  const prices = { "claude-sonnet-5-6": { input: HIGHEST.input, output: HIGHEST.output } };
  const { agent } = await agentWith([lost, lost, "ok"], { prices });
  expect((await agent.run("go")).answer).toBe("ok");
});
