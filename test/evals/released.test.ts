// Recordings made by release 0.1.0 still replay. RELEASED_BIN, that release's built command, makes them again.
import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";

const dump = { ...use("s__dump"), id: "toolu_dump" };
const CALLS = {
  search: [
    use("search_tools", { query: "weather" }),
    use("search_tools", { query: "an invoice" }),
    use("s__add_invoice"),
  ],
  pages: [use("search_tools", { query: "s.dump" }), dump, use("read_result", { id: dump.id, offset: 9000 })],
  script: [use("run_code", { code: 'await call("files.list", {})' }), use("s__add_invoice")],
  builtins: [
    use("search_tools", { query: "files.read, memory.recall" }),
    use("files__read", { path: "a.txt", offset: 2, limit: 1 }),
    use("memory__recall", { query: "zebra" }),
    use("files__read", { path: "none.txt" }),
  ],
};

function siteFor(settings, words, api = undefined) {
  const described = (text) => ({ description: `${text} ${"More. ".repeat(200)}`, run: () => "ok" });
  const server = scripted({
    tools: {
      add_invoice: described(words),
      list_customers: described("Those who have had an invoice."),
      dump: { ...described("The log."), run: () => "line\n".repeat(5000) },
    },
  });
  const mcpServers = {
    s: server.entry,
    files: { builtin: "files", args: ["."] },
    memory: { builtin: "memory" },
  };
  const cases = Object.keys(CALLS).map((name) => ({
    name,
    task: name,
    memory: ["Use metres."],
    expect: { answer: { contains: "Done" } },
  }));
  const config = {
    mcpServers,
    permissions: { allow: ["*"], ask: ["files.list"] },
    limits: { maxTurns: 5 },
    ...settings,
  };
  const files = {
    "suite/suite.json": { config: "../agent.config.json", fixture: "fixture", cases },
    "suite/fixture/a.txt": "1\n2\n3\n",
  };
  return project(config, { api, files });
}

test.each([
  ["loaded", {}],
  ["deferred", { context: { deferAboveTokens: 0 } }],
  ["plain", { context: { deferAboveTokens: 0 }, plain: true }],
])("with tools %s, they replay until the user's own tool changes", async (name, settings) => {
  const fixture = join(import.meta.dirname, "fixtures", name);
  if (process.env.RELEASED_BIN) {
    const script = ({ messages }, { turn }) => CALLS[messages[0].content[0].text][turn] ?? "Done.";
    const { dir, env } = siteFor(settings, "Bill someone.", await standIn(script, { thinking: false }));
    const args = [process.env.RELEASED_BIN, "eval", "suite", "--record"];
    await promisify(execFile)(process.execPath, args, { cwd: dir, env });
    cpSync(join(dir, "suite/recordings"), fixture, { recursive: true });
  }
  const replay = (words) => {
    const { dir, cli } = siteFor(settings, words);
    cpSync(fixture, join(dir, "suite/recordings"), { recursive: true });
    return cli("eval", "suite", "--replay");
  };
  const same = await replay("Bill someone.");
  expect(same.stdout, same.stderr).toContain("4 of 4 trials passed");
  const changed = await replay("Bill someone twice.");
  expect([changed.code, changed.stdout + changed.stderr]).toEqual([
    1,
    expect.stringContaining("in its tools"),
  ]);
});
