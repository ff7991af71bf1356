// Installs the last commit outside the checkout, each way that people do, and uses it. This needs git and the registry.
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { standIn, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";

const MINUTES = 60_000;
async function run(command, args, cwd, env = {}) {
  const running = promisify(execFile)(command, args, { cwd, env: { ...process.env, ...env } });
  running.child.stdin.end();
  return (await running).stdout;
}
// npm alone gets the real home, for its registry settings and its cache.
const npm = (args, cwd) =>
  run("npm", [...args, "--no-audit", "--no-fund"], cwd, { HOME: userInfo().homedir });

const PROGRAM = `import { createAgent, type RunResult } from "toolhelm";
import { defineTool, z } from "toolhelm/server";

export const typed = defineTool({ description: "Triples.", input: z.object({ n: z.number() }), run: ({ n }) => n.toFixed() });
// @ts-expect-error n is a number
defineTool({ description: "Wrong.", input: z.object({ n: z.number() }), run: ({ n }) => n.trim() });
// @ts-expect-error no such setting
export const wrong = () => createAgent({ modle: "x" });

const agent = createAgent();
const result: RunResult = await agent.run("Greet Ada");
await agent.close();
console.log(result.calls, result.answer);
`;

const sources = {};
beforeAll(async () => {
  // The clone is packed, since packing builds, and other tests are using this checkout's dist/.
  const [clone, out] = [folder(), folder()];
  await run("git", ["clone", "--quiet", resolve("."), clone]);
  await npm(["ci", "--ignore-scripts"], clone);
  await npm(["pack", "--pack-destination", out], clone);
  sources.tarball = join(out, readdirSync(out)[0]);
  sources.git = `git+file://${clone}`;
}, 5 * MINUTES);

test.each([
  ["tarball", "locally"],
  ["tarball", "globally"],
  ["git", "locally"],
  ["git", "globally"],
])(
  "from the %s, %s: the demo, a one-file server, code mode and a typed import work",
  async (source, where) => {
    const [dir, prefix] = [folder({ "package.json": { type: "module", private: true } }), folder()];
    const global = where === "globally";
    await npm(["install", sources[source], ...(global ? ["--global", "--prefix", prefix] : [])], dir);
    const bin = global ? join(prefix, "bin/toolhelm") : join(dir, "node_modules/.bin/toolhelm");
    expect(await run(bin, ["demo"], dir)).toContain("I moved 4 files");
    await run(bin, ["new", "hello"], dir);
    expect(await run("sh", ["-c", '"$0" call hello.greet name=Ada </dev/null', bin], dir)).toBe(
      "Hello, Ada!",
    );

    if (global) {
      // What `npm link toolhelm` does.
      mkdirSync(join(dir, "node_modules"));
      symlinkSync(join(prefix, "lib/node_modules/toolhelm"), join(dir, "node_modules/toolhelm"));
    }
    writeFileSync(join(dir, "main.ts"), PROGRAM);
    const tsc = [
      resolve("node_modules/typescript/bin/tsc"),
      "main.ts",
      "--strict",
      "--module",
      "nodenext",
      "--target",
      "es2022",
    ];
    await run(
      process.execPath,
      [...tsc, "--types", "node", "--typeRoots", resolve("node_modules/@types")],
      dir,
    ).catch((error) => {
      throw new Error(error.stdout);
    });
    const api = await standIn([
      use("run_code", { code: 'return (await call("hello.greet", { name: "Ada" })).text' }),
      "Greeted.",
    ]);
    expect(await run(process.execPath, ["main.js"], dir, api.env)).toBe("2 Greeted.\n");
    expect(JSON.stringify(api.requests[1].messages.at(-1))).toContain("Hello, Ada!");
  },
  10 * MINUTES,
);
