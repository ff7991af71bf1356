import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";

export const FILES = { files: { builtin: "files", trust: true } };

/** A project with a suite and a fixture. `tmp` is where its trials run. */
export async function evalProject(suite, script = () => "Hello.", { config = {}, files = {} } = {}) {
  const api = await standIn(script);
  const tmp = folder();
  const all = { "suite.json": { fixture: "fixture", ...suite }, "fixture/a.txt": "alpha\n", ...files };
  const p = project(config, { api, files: all, env: { TMPDIR: tmp } });
  return { ...p, api, tmp, evaluate: (...flags) => p.cli("eval", "suite.json", ...flags) };
}

export const hello = (name = "greets", more = {}) => ({
  name,
  task: name,
  expect: { answer: { contains: "hello" } },
  ...more,
});
