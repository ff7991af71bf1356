// The suite in config/evals/. After a change to the prompt or the tools, make its recordings again with
//   UPDATE_RECORDINGS=1 npx vitest run --project default test/evals/shipped
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "../../src/platform/paths.ts";
import { resultsOf, standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";

const SUITE = packageFile("config", "evals", "organizer");
const NOTE =
  "These recordings were made with a scripted model, not with Claude. They test the suite and the tools, and say nothing of how a real model does.";

/** Lists, reads each loose file, moves it by what it holds, and says what it did. */
function organizer(body, { turn }) {
  const results = (index) => resultsOf({ messages: body.messages.slice(0, 2 * index + 3) }).map(textOf);
  if (turn === 0) return use("files__list", { recursive: true });
  const paths = results(0)[0]
    .split("\n")
    .map((line) => line.split("\t")[0]);
  const loose = paths.filter((path) => !/^\.|\//.test(path));
  if (loose.length === 0) return "The folder is already tidy, so I moved nothing.";
  if (turn === 1) return loose.map((path) => use("files__read", { path }));
  const moves = loose.map((from, i) => {
    const text = results(1)[i];
    const to = `${/^Invoice/.test(text) ? "Invoices" : /Recipe/.test(text) ? "Recipes" : "Notes"}/${from}`;
    return { from, to: paths.includes(to) ? to.replace(".", "-2.") : to };
  });
  if (turn === 2) return moves.map((move) => use("files__move", move));
  return moves.map(({ from, to }) => `- ${from} went to ${to}`).join("\n");
}

test.runIf(process.env.UPDATE_RECORDINGS)("is recorded again", async () => {
  const api = await standIn(organizer, { thinking: false });
  const { code, stderr } = await project(undefined, { api }).cli("eval", SUITE, "--record");
  expect(code, stderr).toBe(0);
  const folder = join(SUITE, "recordings");
  for (const path of readdirSync(folder).map((name) => join(folder, name)))
    writeFileSync(path, JSON.stringify({ note: NOTE, ...JSON.parse(readFileSync(path, "utf8")) }, null, 2));
  execFileSync("npx", ["biome", "format", "--write", folder]);
});

test("passes from its recordings in another folder, with no key, and says how they were made", async () => {
  const { dir, cli } = project(undefined);
  cpSync(packageFile("config"), join(dir, "config"), { recursive: true });
  const { code, stdout, stderr } = await cli("eval", "config/evals/organizer", "--replay");
  expect(code, `${stderr}\nThe head of this test's file says how to record the suite again.`).toBe(0);
  expect(stdout).toContain("4 of 4 trials passed");
  expect(stderr).toContain("made with a scripted model");
});

test("refuses to run while FOLDER names a real folder", async () => {
  const { dir, start } = project(undefined);
  const { code, stderr } = await start(["eval", SUITE, "--replay"], { env: { FOLDER: dir } }).done;
  expect(code).toBe(2);
  expect(stderr).toContain(`The server "files" is given ${dir}`);
});
