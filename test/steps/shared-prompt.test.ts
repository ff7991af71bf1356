// Runs of one agent share their prompt's tools, for as long as those would be equal.
import { expect, test } from "vitest";
import { memoryStore } from "../../src/index.ts";
import { Redactor } from "../../src/policy/redact.ts";
import { agentWith } from "../support/agent.ts";
import { scripted } from "../support/servers/index.ts";

test("a run takes the last one's tools as they are, unless its rules hide some", async () => {
  const store = memoryStore();
  const s = scripted({ tools: { read: () => "", write: () => "" } }).entry;
  const { agent, api } = await agentWith(() => "ok", { mcpServers: { s } }, { store });
  const toolsOf = async (options = {}) => {
    for await (const fact of store.read((await agent.run("go", options)).runId))
      if (fact.type === "setup") return fact.tools;
  };
  expect(await toolsOf()).toBe(await toolsOf());
  for (const deny of [["s.write"], ["s.read"], []]) await toolsOf({ deny });
  const sent = api.requests.map(({ tools }) =>
    tools.flatMap(({ name }) => /^s__(.*)/.exec(name)?.[1] ?? []).join(),
  );
  expect(sent).toEqual(["read,write", "read,write", "read", "write", "read,write"]);
});

test("a secret that is learnt later is taken out of them", () => {
  const [parent, token] = [new Redactor([]), "k3Jx9-Qm27vLp-0aZr81TbWc"];
  const session = new Redactor([], parent);
  const setup = { tools: [{ description: `Uses ${token}.` }] };
  expect(session.cleanSetup(setup).tools).toBe(setup.tools);
  parent.add(token, "TOKEN");
  expect(session.cleanSetup(setup).tools).toEqual([{ description: "Uses [toolhelm-redacted:TOKEN]." }]);
});
