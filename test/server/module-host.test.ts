import { spawnSync } from "node:child_process";
import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { moduleTemplate } from "../../src/tool-sdk/template.ts";
import { folder } from "../support/folder.ts";
import { connect, entry } from "./connect.ts";

const HEAD = 'import { defineTool, z } from "toolhelm/server";\n';
const start = (file, ...args) => connect([entry("module-host"), file, ...args]);

function failure(files) {
  const dir = folder(files);
  const args = [entry("module-host"), join(dir, "tools.ts")];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  return stderr.replaceAll(dir, "DIR");
}

test("the template runs from a read-only folder with nothing installed", async () => {
  const dir = folder({ "mine.ts": `\ufeff${moduleTemplate("mine").replaceAll("\n", "\r\n")}` });
  chmodSync(dir, 0o555);
  const { text } = await start(join(dir, "mine.ts")).finally(() => chmodSync(dir, 0o755));
  expect(await text("greet", { name: "Ada" })).toBe("Hello, Ada!");
  expect(readdirSync(dir)).toEqual(["mine.ts"]);
});

test("imports, locations, arguments and stack traces are the user's own", async () => {
  const dir = join(
    folder({
      "my #1 é/tools.ts": `#!/usr/bin/env node
${HEAD}import * as zod from "zod";
import { where, boom } from "./lib/helper.js";
import { plain } from "./lib/plain";
import { plain as aliased } from "@/plain";
import data from "./data.json";
import old from "./old.cjs";
import esm from "esm-only";
import cjs from "cjs-only";
enum Kind { A = "a" }
const late = await Promise.resolve("awaited");
export const facts = defineTool({
  input: zod.object({ kind: zod.enum(Kind) }),
  run: async () => ({
    url: import.meta.url, dirname: import.meta.dirname, where, plain, aliased, data, old, esm, cjs, late,
    args: process.argv.slice(2), sameZod: zod.string === z.string, lazy: (await import("esm-only")).default,
  }),
});
export const trace = defineTool({ run: () => boom().stack });
export const bug = defineTool({ run: () => undefined.field });
export default defineTool({ run: () => "unnamed" });`,
      "my #1 é/lib/helper.ts": `interface Gone {}\nexport const where: string = import.meta.filename;\nexport const boom = () => new Error("x");`,
      "my #1 é/lib/plain.ts": "export const plain = 1;",
      "my #1 é/tsconfig.json": { compilerOptions: { paths: { "@/*": ["./lib/*"] } } },
      "my #1 é/data.json": { n: 2 },
      "my #1 é/old.cjs": 'module.exports = require("node:path").basename(__filename) + require("cjs-only");',
      "node_modules/esm-only/package.json": { type: "module", exports: { import: "./main.js" } },
      "node_modules/esm-only/main.js": 'export default import.meta.url.split("/").at(-2);',
      "node_modules/cjs-only/index.js": 'module.exports = require("path").basename(__dirname);',
    }),
    "my #1 é",
  );
  const file = join(dir, "tools.ts");
  const { call, text, stderr } = await start(file, "--flag", "two words");
  expect((await call("facts", { kind: "a" })).structuredContent).toEqual({
    url: pathToFileURL(file).href,
    dirname: dir,
    where: join(dir, "lib/helper.ts"),
    plain: 1,
    aliased: 1,
    data: { n: 2 },
    old: "old.cjscjs-only",
    esm: "esm-only",
    cjs: "cjs-only",
    lazy: "esm-only",
    late: "awaited",
    args: ["--flag", "two words"],
    sameZod: true,
  });
  const trace = await text("trace");
  expect(trace).toContain(`${join(dir, "lib/helper.ts")}:3:`);
  expect(trace).toContain(`${file}:20:`);
  await expect(text("bug")).rejects.toThrow("Cannot read properties of undefined");
  await expect.poll(stderr).toContain(`${file}:21:`);
  expect(await text("tools")).toBe("unnamed");
});

test("a JavaScript file gets the zod that is installed beside it", async () => {
  const dir = folder({
    "tools.js": `${HEAD}import { mine } from "zod"; export const which = defineTool({ run: () => mine });`,
    "node_modules/zod/index.js": 'exports.mine = "installed";',
  });
  expect(await (await start(join(dir, "tools.js"))).text("which")).toBe("installed");
});

test.each([
  ["a syntax error", { "tools.ts": `${HEAD}\nconst x = ;` }, /^DIR\/tools.ts:3:11: Unexpected ";"\n$/],
  [
    "a syntax error in an import",
    { "tools.ts": 'import "./b.ts";', "b.ts": "import.meta.url;\nlet = = 1" },
    /^DIR\/b.ts:2:/,
  ],
  [
    "a missing package",
    { "tools.ts": '\nimport "absent";' },
    /^DIR\/tools.ts:2:8: Could not resolve "absent"/,
  ],
  [
    "a throw while loading",
    { "tools.ts": 'type A = 1;\n\nthrow new Error("no key");' },
    /Error: no key\n.*DIR\/tools.ts:3:7\)?\n$/,
  ],
  [
    "an import that toolhelm/server lacks",
    { "tools.ts": 'import { tool } from "toolhelm/server"; tool();' },
    /tools.ts:1.*export named 'tool'/s,
  ],
  ["no tools", { "tools.ts": "export const n = 1;" }, /exports no tools/],
  ["no file", {}, /There is no file DIR\/tools.ts/],
  [
    "an input that is no schema",
    { "tools.ts": `${HEAD}export const t = defineTool({ input: { n: z.number() }, run() {} });` },
    /input of the tool "t".*z\.object/,
  ],
])("%s exits 1 and names the cause", (_name, files, message) => {
  expect(failure(files)).toMatch(message);
});
