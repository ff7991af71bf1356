// An "always" that is taken back holds for no further call.
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { createAgent } from "../../src/index.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";

test.each(["an earlier run", "the same run"])(
  'a run pauses at its next call once an "always" from %s is forgotten',
  async (given) => {
    const server = scripted({ tools: { write: () => "written" } });
    let forgets = given === "the same run";
    const api = await standIn(async (_, { turn }) => {
      if (turn === 2 && forgets) await here.cli("tools", "--forget", "s.*");
      return turn < 3 ? use("s__write", { turn }) : "done";
    });
    const here = project({ mcpServers: { s: server.entry } }, { api });
    for (const [name, value] of Object.entries({ ...api.env, TOOLHELM_HOME: here.state }))
      vi.stubEnv(name, value);
    const agent = createAgent(join(here.dir, "agent.config.json"));
    onTestFinished(() => agent.close().finally(vi.unstubAllEnvs));
    const answers = ["always", "later"];
    const approve = () => answers.shift();
    if (!forgets) await agent.run("go", { approve });
    const before = server.calls().length;

    forgets = true;
    expect((await agent.run("go", { approve })).outcome).toBe("paused");
    expect(server.calls().length - before).toBe(2);
  },
);
