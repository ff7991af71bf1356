// Needs bubblewrap, socat and ripgrep.
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { writePrivate } from "../../src/platform/files.ts";
import { packageFile, projectStateDir, stateDir } from "../../src/platform/paths.ts";
import { open, textOf } from "../mcp/support.ts";
import { folder } from "../support/folder.ts";
import { listen, reference, scripted } from "../support/servers/index.ts";

const tools = {
  read: ({ path }, { require }) => require("node:fs").readFileSync(path, "utf8"),
  write: ({ path }, { require }) => require("node:fs").writeFileSync(path, "new") ?? "written",
  about: () => JSON.stringify({ env: process.env, cwd: process.cwd(), args: process.argv.slice(2) }),
  // Through the proxy that the environment names, as curl and most HTTP libraries would go.
  get: ({ url, direct }, { require }) =>
    new Promise((resolve, reject) => {
      const { port, username, password } = new URL(process.env.HTTP_PROXY);
      const login = btoa(decodeURIComponent(`${username}:${password}`));
      const headers = { host: new URL(url).host, "proxy-authorization": `Basic ${login}` };
      const target = direct ? url : { host: "127.0.0.1", port, path: url, headers };
      require("node:http")
        .get(target, ({ statusCode }) => resolve(String(statusCode)))
        .on("error", reject);
    }),
};

function confined({ read = [], write = [], network = [] }, settings = {}) {
  const { entry, dir, pids } = scripted({ tools });
  const sandbox = { read: [packageFile("test/support/servers"), ...read], write: [dir, ...write], network };
  const server = open({ ...entry, ...settings, args: [...entry.args, ...(settings.args ?? [])], sandbox });
  const call = async (tool, args = {}) => {
    const outcome = await server.call(tool, args);
    return outcome.kind === "rejected" ? "refused" : textOf(outcome);
  };
  return { server, call, pids };
}

test("a server reads and writes only what it is given", async () => {
  const root = folder({ "docs/a.txt": "open", "out/.git/config": "", "secret.txt": "closed" });
  const at = (path) => join(root, path);
  symlinkSync(at("secret.txt"), at("docs/link"));
  const { call, server } = confined({ read: [at("docs")], write: [at("out")] }, { cwd: at("out") });

  expect(await call("read", { path: at("docs/a.txt") })).toBe("open");
  expect(await call("write", { path: "b.txt" })).toBe("written");
  for (const path of [at("secret.txt"), at("docs/link"), packageFile("package.json")]) {
    expect(await call("read", { path }), path).toBe("refused");
  }
  for (const path of ["docs/a.txt", "secret.txt", "other.txt", "out/.git/config"]) {
    expect(await call("write", { path: at(path) }), path).toBe("refused");
  }
  expect(readdirSync(at("out"))).toEqual([".git", "b.txt"]);
  await server.close();
  expect(readdirSync(at("out"))).toEqual([".git", "b.txt"]);
  expect(readFileSync(at("out/b.txt"), "utf8")).toBe("new");
});

test("stored logins stay closed inside an open folder", async () => {
  const [token, note] = [join(stateDir(), "logins", "a.json"), join(process.env.HOME, "note")];
  for (const path of [token, note]) writePrivate(path, "text");
  for (const access of ["read", "write"]) {
    const { call } = confined({ [access]: [process.env.HOME] });
    expect([await call("read", { path: note }), await call("read", { path: token })]).toEqual([
      "text",
      "refused",
    ]);
  }
});

test("arguments and variables arrive as written, and the temporary folder works and is removed", async () => {
  const awkward = `it's "$HOME" \`id\` ! \\ \n *`;
  const outside = join(folder(), "ran");
  const hook = folder({
    "hook.cjs": `try { require("node:fs").writeFileSync(${JSON.stringify(outside)}, "") } catch {}`,
  });
  const env = { WORDS: awkward, NODE_OPTIONS: `--require ${hook}/hook.cjs` };
  const cwd = folder();
  const { call, server } = confined({ read: [hook] }, { args: [awkward, ""], env, cwd });
  const about = JSON.parse(await call("about"));
  expect(about).toMatchObject({ args: [awkward, ""], env, cwd });
  expect(existsSync(outside)).toBe(false);
  expect(await call("write", { path: "lost.txt" })).toBe("refused");
  expect(await call("write", { path: join(about.env.TMPDIR, "a") })).toBe("written");
  await server.close();
  expect(readdirSync(tmpdir()).filter((name) => !/^(f|home)-/.test(name))).toEqual([]);
});

test("each server reaches only its own hosts", async () => {
  const { origin } = await listen((_, response) => response.end());
  const [allowed, shut] = [confined({ network: [new URL(origin).host] }), confined({})];
  expect(await allowed.call("get", { url: `${origin}/` })).toBe("200");
  expect(await shut.call("get", { url: `${origin}/` })).toBe("403");
  expect(await shut.call("get", { url: `${origin}/`, direct: true })).toBe("refused");
});

test("an installed server, a module and the bundled memory server need no grant for their own code", async () => {
  const dir = folder({
    "tools.ts": `import { defineTool, z } from "toolhelm/server";
      export const triple = defineTool({ description: "x", input: z.object({ n: z.number() }), run: ({ n }) => n * 3 });`,
  });
  const node = (...args) => ({
    command: process.execPath,
    args,
    cwd: dir,
    env: { TOOLHELM_HOME: stateDir(), TOOLHELM_PROJECT: dir },
    sandbox: {},
  });
  const installed = open({ ...reference("everything", "stdio"), sandbox: {} });
  expect(textOf(await installed.call("echo", { message: "hi" }))).toBe("Echo: hi");
  const module = open(node(packageFile("dist/module-host.js"), join(dir, "tools.ts")));
  expect(textOf(await module.call("triple", { n: 2 }))).toBe("6");
  const memory = open(node(packageFile("dist/builtin-memory.js")));
  expect(await memory.call("remember", { text: "tides" })).not.toMatchObject({ result: { isError: true } });
  expect(readFileSync(join(projectStateDir(dir), "memory/notes.md"), "utf8")).toContain("tides");
});

test("the bundled files server works inside its folder", async () => {
  const dir = folder({ "a.txt": "tides" });
  const args = [packageFile("dist/builtin-files.js"), dir];
  const server = open({ command: process.execPath, args, cwd: dir, sandbox: { write: [dir] } });
  expect(textOf(await server.call("read", { path: "a.txt" }))).toContain("tides");
});

test("a built-in server reaches the folder that it is given, and writes no more of it than the lists say", async () => {
  const dir = folder({ "notes/notes.md": "- tides\n", "docs/a.txt": "", "docs/out/b.txt": "" });
  const builtin = (name, given, sandbox) =>
    open({
      command: process.execPath,
      args: [packageFile(`dist/builtin-${name}.js`), given],
      cwd: dir,
      sandbox,
    });
  const memory = builtin("memory", "./notes", {});
  expect(textOf(await memory.call("recall", {}))).toContain("tides");
  expect(textOf(await memory.call("remember", { text: "moon" }))).toContain("Saved");
  const write = async (server, path) => textOf(await server.call("write", { path, content: "" }));
  expect(await write(builtin("files", "docs", {}), "c.txt")).toContain("Created");
  const narrow = builtin("files", "docs", { write: [join(dir, "docs/out")] });
  expect(textOf(await narrow.call("list", {}))).toContain("a.txt");
  expect(await write(narrow, "out/d.txt")).toContain("Created");
  expect(existsSync(join(dir, "docs/out/d.txt"))).toBe(true);
  expect(await write(narrow, "d.txt")).toContain("read-only");
  expect(await write(builtin("files", "docs", { read: [dir] }), "d.txt")).toContain("read-only");
});

test("a server that cannot be confined is not started", async () => {
  vi.stubEnv("PATH", folder());
  const bare = confined({});
  const { failure } = await bare.server.list();
  vi.unstubAllEnvs();
  expect(failure).toContain("apt install bubblewrap socat ripgrep");
  const others = [
    confined({ read: ["/no/such/folder"] }),
    confined({ write: [join(folder(), "*")] }),
    confined({ network: ["not a host"] }),
  ];
  const failures = await Promise.all(others.map(async ({ server }) => (await server.list()).failure));
  expect(failures).toEqual(
    [/does not exist/, /cannot hold/, /allowedDomains/].map((text) => expect.stringMatching(text)),
  );
  expect([bare, ...others].flatMap(({ pids }) => pids())).toEqual([]);
});
