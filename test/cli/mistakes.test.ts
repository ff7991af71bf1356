// What a newcomer types by mistake gets an answer that names the fix.
import { expect, test } from "vitest";
import { project } from "../support/cli.ts";

test.for([
  [["list my files"], 'toolhelm run "your task"'],
  [["run", "- a list item"], "Put -- before"],
  [["run", "-"], "Give a task"],
  [["call", "files.read", "--path", "a"], "name=value"],
  [["check"], "toolhelm init --from .cursor/mcp.json"],
  [["check", "-c", "sub"], "sub/agent.config.json"],
])("%j", async ([args, advice]) => {
  const { cli } = project(undefined, { files: { ".cursor/mcp.json": {}, "sub/agent.config.json": {} } });
  expect(await cli(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });
});

test("check points out a misspelt model and a missing key, and tools an empty config", async () => {
  const { cli } = project({ model: "claude-sonet-5-6" });
  const keyed = project({}, { files: { ".env": "ANTHROPIC_API_KEY=dummy" } });
  const [check, tools, quiet] = await Promise.all([cli("check"), cli("tools"), keyed.cli("check")]);
  expect(check.stdout).toMatch(/Did you mean "claude-sonnet-5-6".*ANTHROPIC_API_KEY is not set/s);
  expect(quiet.stdout).not.toContain("ANTHROPIC_API_KEY");
  expect(tools.stderr).toContain("no servers");
});
