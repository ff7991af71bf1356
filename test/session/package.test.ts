// The built package, as other programs load it.
import { execFile, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { RawClient } from "../../src/mcp/client.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { reference } from "../support/servers/index.ts";

const WORK = `
  const agent = createAgent({ mcpServers: { f: { builtin: "files", trust: true } } });
  agent.run("Go").then(({ answer, calls }) => console.log(answer, calls)).finally(() => agent.close());`;

async function site(files) {
  const api = await standIn([use("run_code", { code: 'return call("f.list", {})' }), "Done."]);
  const { dir, env } = project(undefined, { api, files });
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(resolve("."), join(dir, "node_modules/toolhelm"));
  return { dir, node: (file) => promisify(execFile)(process.execPath, [file], { cwd: dir, env }) };
}

test("it works from CommonJS", async () => {
  const { node } = await site({ "main.cjs": `const { createAgent } = require("toolhelm");${WORK}` });
  expect((await node("main.cjs")).stdout).toBe("Done. 2\n");
});

test.each(["cjs", "esm"])(
  "in an esbuild bundle (%s) it says to mark it external, and then works",
  async (format) => {
    const { dir, node } = await site({ "main.mjs": `import { createAgent } from "toolhelm";${WORK}` });
    const outfile = join(dir, `out/app.${format === "cjs" ? "cjs" : "mjs"}`);
    const options = {
      entryPoints: [join(dir, "main.mjs")],
      outfile,
      bundle: true,
      platform: "node",
      format,
      logLevel: "error",
    };
    await build(options);
    await expect(node(outfile)).rejects.toThrow("--external:toolhelm");
    await build({ ...options, external: ["toolhelm"] });
    expect((await node(outfile)).stdout).toBe("Done. 2\n");
  },
);

test("the library imports its dependencies, and declares each one", async () => {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const { metafile } = await build({
    entryPoints: ["dist/index.js"],
    bundle: true,
    packages: "external",
    format: "esm",
    write: false,
    metafile: true,
  });
  const paths = Object.values(metafile.inputs).flatMap(({ imports }) =>
    imports.filter((it) => it.external).map((it) => it.path),
  );
  const names = new Set(
    paths.filter((path) => !isBuiltin(path)).map((path) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]),
  );
  expect([...names]).toEqual(
    expect.arrayContaining(["@anthropic-ai/sdk", "@modelcontextprotocol/client", "zod"]),
  );
  expect([...names].filter((name) => !(name in { ...dependencies, ...peerDependencies }))).toEqual([]);
});

test("the bundles come with their packages' licences", () => {
  const notices = readFileSync("dist/THIRD-PARTY-NOTICES.txt", "utf8");
  expect(notices).toContain(readFileSync("node_modules/commander/LICENSE", "utf8").trim());
  expect(notices.match(/^\S+ \d+\.\d+\.\d+\S* \(/gm).length).toBeGreaterThan(40);
});

test("the MCP client's own methods give what the SDK's client gives", async () => {
  const listed = [];
  for (const client of [new RawClient({}), new Client({ name: "plain", version: "1" })]) {
    onTestFinished(() => client.close());
    await client.connect(new StdioClientTransport({ ...reference("memory"), stderr: "ignore" }));
    listed.push((await client.listTools()).tools);
  }
  expect(listed[0]).toEqual(listed[1]);
  expect(listed[0]).not.toEqual([]);
});

test.each([
  [
    {
      "a/x.ts": 'import "../b/y.ts";',
      "b/y.ts": 'import "../c/z.ts";',
      "c/z.ts": 'await import("../a/x.ts");',
    },
    /import each other/,
  ],
  [{ "commands/run.ts": 'import { Run } from "../runtime/steps/run.ts";' }, /Go through the agent/],
])("the linter refuses %j", (files, words) => {
  const { status, stderr } = spawnSync(process.execPath, ["scripts/check-imports.mjs", folder(files)], {
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([1, expect.stringMatching(words)]);
});
