import * as fs from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { connect, entry } from "../server/connect.ts";
import { folder } from "../support/folder.ts";

const top = folder({
  "outside/a.txt": "SECRET",
  "outside/linked.txt": "SECRET",
  "root-twin/a.txt": "SECRET",
  "root/.env": "SECRET",
  "root/.env.shared": "SECRET",
  "root/prod.env": "SECRET",
  "root/sub/.env.local": "SECRET",
  "root/vault.txt": "SECRET",
  "root/.git/config": "SECRET",
  "root/var/state/token": "SECRET",
  "root/agent.config.json": "{}",
  "root/other/agent.config.json": "{}",
  "root/code/tools.ts": 'import { a } from "../lib/a.js";',
  "root/lib/a.ts": 'export * from "./b";',
  "root/lib/b.js": "",
  "root/plain.txt": "plain",
  "root/twin.txt": "twin",
});
const root = join(top, "root");
const links = {
  out: "../outside",
  "out.txt": join(top, "outside/a.txt"),
  dangling: "../outside/new.txt",
  "dangling-env": ".env.new",
  "env-link": ".env",
  "git-link": ".git",
  "state-link": "var/state",
  "config-link": "agent.config.json",
  "code-link": "code",
  "up-and-over": "out/../outside/a.txt",
  loop: "loop",
  inner: "plain.txt",
  ".env.vault": "vault.txt",
};
for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(root, name));
fs.symlinkSync("root", join(top, "alias"));
fs.linkSync(join(top, "outside/linked.txt"), join(root, "hard-out"));
fs.linkSync(join(root, ".env.shared"), join(root, "hard-env"));
fs.linkSync(join(root, "twin.txt"), join(root, "sub/twin.txt"));

let text: Awaited<ReturnType<typeof connect>>["text"];
beforeAll(async () => {
  const env = {
    TOOLHELM_HOME: join(root, "var/state"),
    TOOLHELM_PROTECTED: JSON.stringify([join(root, "code-link/tools.ts"), join(root, "later/x.ts")]),
  };
  ({ text } = await connect([entry("builtin-files"), join(top, "alias")], { env }));
});

async function expectNoChange(path, why) {
  await expect(text("write", { path, content: "x" })).rejects.toThrow(why);
  await expect(text("edit", { path, oldText: "S", newText: "x" })).rejects.toThrow(why);
}

async function expectNoMove(path, why) {
  await expect(text("move", { from: path, to: "moved" })).rejects.toThrow(why);
  await expect(text("delete", { path, recursive: true })).rejects.toThrow(why);
  for (const tool of ["move", "copy"])
    await expect(text(tool, { from: "plain.txt", to: path, overwrite: true })).rejects.toThrow(why);
}

const UNREACHABLE = /outside the root|out of reach|form a loop/;

test.each([
  ...["..", "../outside/a.txt", "sub/../../outside/a.txt", "../root-twin/a.txt", join(top, "outside/a.txt")],
  ...["out", "out/a.txt", "out/new/b.txt", "out.txt", "dangling", "up-and-over", "loop"],
  ...[
    ".env",
    ".ENV",
    ".env ",
    ".env::$DATA",
    "sub/.env.local",
    ".env.vault",
    "vault.txt",
    "env-link",
    "dangling-env",
  ],
  ...[".git", ".Git/config", ".g\u200cit/config", "new/.git/hooks/x", "git-link/config"],
  ...["var/state", "VAR/State/token", "state-link/token"],
])("%s is out of reach", async (path) => {
  await expect(text("read", { path })).rejects.toThrow(UNREACHABLE);
  await expect(text("list", { path })).rejects.toThrow(UNREACHABLE);
  await expect(text("search", { path, pattern: "." })).rejects.toThrow(UNREACHABLE);
  await expectNoChange(path, UNREACHABLE);
  // A link may itself be moved, which leaves what it points to alone.
  if (!(path in links)) await expectNoMove(path, UNREACHABLE);
});

test.each([
  ...["agent.config.json", "AGENT.Config.JSON", "new/agent.config.json", "other/agent.config.json"],
  ...["code/tools.ts", "Code/Tools.ts", "code-link/tools.ts", "later/x.ts"],
  ...["lib/a.ts", "lib/a.js", "lib/b.js", "lib/b.ts", "node_modules/zod/index.js"],
])("%s cannot be changed", async (path) => {
  await expectNoChange(path, "protected");
  await expectNoMove(path, "protected");
});

test("what leads to a protected file stays where it is, and code can be read", async () => {
  for (const path of ["code", "code-link", "lib", "var", "later"]) await expectNoMove(path, "protected");
  await expect(text("move", { from: "other", to: "moved" })).rejects.toThrow("holds other/agent.config.json");
  await expect(text("move", { from: ".", to: "moved" })).rejects.toThrow(/root/);
  await expectNoChange("config-link", "protected");
  await expect(text("read", { path: "config-link" })).rejects.toThrow("hold credentials");
  expect(await text("read", { path: "lib/a.ts" })).toContain("export");
  expect(await text("write", { path: "lib/notes.md", content: "" })).toContain("Created");
});

test("list and search show nothing hidden", async () => {
  expect(await text("list", { recursive: true })).not.toMatch(/\.env|\.git|var\/state|vault|out\/a/);
  expect(await text("search", { pattern: "SECRET" })).toMatch(/^No lines match.*hard-env, hard-out/s);
});

test("a hard link is read only if all its names are in reach, and never written through", async () => {
  expect(await text("read", { path: "twin.txt" })).toBe("twin");
  for (const path of ["hard-out", "hard-env"]) {
    await expect(text("read", { path })).rejects.toThrow("hard link");
    await expect(text("edit", { path, oldText: "S", newText: "x" })).rejects.toThrow("hard link");
  }
  await text("write", { path: "hard-out", content: "x" });
  expect(fs.readFileSync(join(top, "outside/linked.txt"), "utf8")).toBe("SECRET");
});

test("links and absolute paths that stay inside work", async () => {
  await text("write", { path: "inner", content: "new" });
  expect(fs.lstatSync(join(root, "inner")).isSymbolicLink()).toBe(true);
  for (const base of [root, join(top, "alias")])
    expect(await text("read", { path: join(base, "plain.txt") })).toBe("new");
});

test("under another host, the default state folder is still hidden", async () => {
  const home = folder({
    ".local/share/toolhelm/a": "SECRET",
    "Library/Application Support/toolhelm/a": "SECRET",
  });
  const server = await connect([entry("builtin-files"), "~"], { env: { HOME: home } });
  const ours = process.platform === "darwin" ? "Library" : ".local";
  expect(await server.text("search", { path: ours, pattern: "SECRET" })).toBe(
    "No lines match.\n[Not searched, as hidden: 1 entry.]",
  );
});
