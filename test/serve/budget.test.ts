import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { DOLLAR_REPLY, PRICED } from "../batch/support.ts";
import { standIn } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { errorOf, overHttp, TOKEN, until } from "./support.ts";

const MOST_BYTES = 8192;

test("a task whose journal cannot be written gives back what it held of --max-total-cost", async () => {
  const api = await standIn(() => DOLLAR_REPLY);
  const { dir, env, journalPath } = project(PRICED, { api, env: { TOOLHELM_SERVE_TOKEN: TOKEN } });
  const script = `trap "" XFSZ; ulimit -f ${MOST_BYTES / 512}; exec "$@"`;
  const serve = [process.execPath, BIN, "serve", "--port", "0", "--max-total-cost", "2.5"];
  const child = spawn("sh", ["-c", script, "sh", ...serve], { cwd: dir, env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  const { call } = await overHttp(await until(() => /Serving MCP at (\S+)\n/.exec(log)[1]));
  const run = (padding) => call("run", { task: `Hello\n${"x".repeat(padding)}` }, { timeout: 30_000 });

  await run(1);
  // The disk fills between the hold and the request.
  const padding = MOST_BYTES - readFileSync(journalPath()).indexOf('"type":"request"') - 30;
  expect(errorOf(await run(padding))).toContain("The disk is full");
  expect(readFileSync(journalPath(), "utf8").split("\n").at(-1)).toContain('"type":"request"');
  expect(api.requests).toHaveLength(1);

  expect((await run(1)).structuredContent.answer).toBe("ok");
  expect(errorOf(await run(1))).toContain("total cost limit");
});
