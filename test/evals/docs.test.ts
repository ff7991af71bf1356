// Runs the examples in docs/evals.md and docs/replay.md as they are written.
import { exec } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { passTest } from "../../src/commands/eval/statistics.ts";
import { packageFile } from "../../src/platform/paths.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";

const page = (name) => readFileSync(packageFile("docs", name), "utf8");
const blocks = (name) => [...page(name).matchAll(/^```(\w+)(?: title="(.+)")?\n([^`]*)```/gm)];
const files = Object.fromEntries(
  blocks("evals.md").flatMap(([, , title, text]) => (title ? [[title, text]] : [])),
);

async function follow(name, fixture) {
  const api = await standIn((_, { turn }) =>
    turn === 0
      ? use("files__move", { from: "invoice.txt", to: "Invoices/invoice.txt" })
      : "The invoice is in Invoices.",
  );
  const p = project(undefined, { api, files: { ...files, [fixture]: "Invoice 1\n" } });
  const lines = blocks(name).flatMap(([, language, , text]) => (language === "sh" ? text : []));
  const script = `set -e; toolhelm() { "${process.execPath}" "${BIN}" "$@" </dev/null; }\n${lines.join("")}`;
  return { ...p, api, ...(await promisify(exec)(script, { cwd: p.dir, env: p.env })) };
}

test("evals.md", async () => {
  const { stdout, api, read } = await follow("evals.md", "fixture/invoice.txt");
  expect(stdout.match(/Passed: 3 of 3 trials/g)).toHaveLength(3);
  expect(stdout).toContain("was 3/3: same");
  expect(api.requests).toHaveLength(12);
  expect(read("junit.xml")).toContain('tests="1" failures="0"');
});

test("the falls that evals.md says can be told from noise", () => {
  const falls = [5, 10, 20].map((scored) => {
    let passed = scored;
    while (passTest([{ before: { passed: scored, scored }, now: { passed, scored } }]).worse > 0.05) passed--;
    return `${passed} of ${scored}`;
  });
  expect(page("evals.md")).toContain(`a fall to ${falls[0]}, ${falls[1]} or ${falls[2]}.`);
});

test("replay.md", async () => {
  const { stderr, api, read } = await follow("replay.md", "invoice.txt");
  expect(stderr.match(/The replay matches the journal/g)).toHaveLength(2);
  expect([api.requests.length, read("Invoices/invoice.txt")]).toEqual([2, "Invoice 1\n"]);
});
