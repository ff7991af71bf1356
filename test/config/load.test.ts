import { homedir } from "node:os";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { packageFile, stateDir } from "../../src/platform/paths.ts";
import { folder } from "../support/folder.ts";
import { load, refusal, server, setEnv } from "./helpers.ts";

test("an empty config gets the defaults", () => {
  expect(load({})).toMatchObject({
    model: "claude-sonnet-5-6",
    limits: { maxTurns: 50, maxCostUsd: 5, maxSeconds: 1800, maxRepeats: 3, maxDiskMb: 500 },
    servers: [],
    warnings: [],
  });
});

test("a missing file says to run init", () => {
  expect(refusal(() => loadConfig(join(folder(), "agent.config.json")))).toContain("toolhelm init");
});

test("comments, trailing commas, CRLF and a byte-order mark change nothing", () => {
  const text =
    '\uFEFF{\r\n// a\r\n"//": "b", "//": "c", /* d */ "model": "m",\r\n"mcpServers": {"_comment": "e"},\r\n}';
  expect(load(text)).toMatchObject({ model: "m", servers: [] });
});

test("an object is relative to dir, and is left as it was", () => {
  const dir = folder({ ".env": "WHO=me" });
  const input = { mcpServers: { b: { command: "x", args: ["${WHO}"] }, a: { url: "http://localhost/mcp" } } };
  const before = structuredClone(input);
  const config = loadConfig(input, { dir });
  expect(config).toMatchObject({
    path: undefined,
    dir,
    servers: [{ name: "a" }, { launch: { args: ["me"], cwd: dir } }],
  });
  expect(input).toEqual(before);
});

describe("launching", () => {
  test("modules and builtins become Node command lines that know what to protect", () => {
    const mcpServers = {
      files: { builtin: "files", args: ["."], env: { TOOLHELM_HOME: "/own", TOOLHELM_PROTECTED: "[]" } },
      mine: { module: "./tools.ts", args: ["-v"], envFile: "mine.env" },
      off: { command: "${UNSET}", args: ["${workspaceFolder}/off.py"], disabled: true },
      own: { command: "./bin/run", args: ["--db", "data.db"] },
      script: { command: "node", args: ["--import=./later.js", "main"], cwd: "srv" },
    };
    const { dir, servers } = load(
      { mcpServers },
      { "mine.env": "A=1", "data.db": "", "srv/main": "", ".env": "" },
    );
    const [files, mine, own] = servers.map(({ launch }) => launch);
    expect(files).toMatchObject({
      command: process.execPath,
      args: [packageFile("dist", "builtin-files.js"), "."],
    });
    expect(files.env.TOOLHELM_HOME).toBe("/own");
    expect(mine.args).toEqual([packageFile("dist", "module-host.js"), join(dir, "tools.ts"), "-v"]);
    expect(mine.env).toMatchObject({ A: "1", TOOLHELM_PROJECT: dir, TOOLHELM_HOME: stateDir() });
    expect(own).toMatchObject({ command: join(dir, "bin/run") });
    expect(own.env).toEqual({});
    const names = [
      "agent.config.json",
      ".env",
      "tools.ts",
      "mine.env",
      "off.py",
      "bin/run",
      "srv/later.js",
      "srv/main",
    ];
    expect(JSON.parse(files.env.TOOLHELM_PROTECTED)).toEqual(names.map((name) => join(dir, name)));
  });

  test("dir moves the project, and leaves code beside the config", () => {
    const mcpServers = {
      a: { command: "node", args: ["srv.js", "notes.md", "${workspaceFolder}"], roots: ["docs"] },
      b: { module: "tools.ts", sandbox: { write: ["out"], read: ["~/lib"] } },
    };
    const home = folder({ "c.json": { mcpServers }, "srv.js": "", "notes.md": "" });
    const dir = folder();
    const [a, b] = loadConfig(join(home, "c.json"), { dir }).servers;
    expect(a.launch).toMatchObject({ cwd: dir, args: [join(home, "srv.js"), "notes.md", dir] });
    expect(a.roots).toEqual([join(dir, "docs")]);
    expect(b.launch).toMatchObject({
      args: [expect.anything(), join(home, "tools.ts")],
      env: { TOOLHELM_PROJECT: dir },
    });
    expect(b.sandbox).toEqual({ write: [join(dir, "out")], read: [join(homedir(), "lib")], network: [] });
  });

  test("a login in a URL becomes a header", () => {
    expect(server({ url: "https://me:p%40ss@example.com/mcp" }).launch).toEqual({
      transport: "http",
      url: "https://example.com/mcp",
      headers: { Authorization: `Basic ${btoa("me:p@ss")}` },
    });
  });
});

describe("variables", () => {
  test.each([
    ["${A}/${env:A}", "one/one"],
    ["${UNSET:-two} ${EMPTY:-three} ${A:-no} [${EMPTY}] [${UNSET:-}]", "two three one [] []"],
    ["${UNSET:-${A}}", "one"],
    ["$${A} $A $$ 5$", "${A} $A $$ 5$"],
    ["${TRICKY}", "${A} $& $1"],
    ["${input:api-key}", "typed"],
    ["${file:token.txt}", "from file"],
    ["a${pathSeparator}b${/}c", "a/b/c"],
  ])("%s gives %s", (text, expected) => {
    setEnv({ A: "one", EMPTY: "", TRICKY: "${A} $& $1", INPUT_API_KEY: "typed" });
    expect(server({ command: "x", args: [text] }, { "token.txt": "from file\n" }).launch.args).toEqual([
      expected,
    ]);
  });

  test("folders", () => {
    const { dir, system } = load({ system: "${workspaceFolder} ${workspaceFolderBasename} ${userHome}" });
    expect(system).toBe(`${dir} ${basename(dir)} ${homedir()}`);
  });

  test("the environment wins over .env, which never reaches process.env", () => {
    setEnv({ BOTH: "real" });
    expect(load({ system: "${BOTH} ${ONLY}" }, { ".env": "BOTH=file\nONLY=file" }).system).toBe("real file");
    expect(process.env.ONLY).toBeUndefined();
  });

  test(".env is read as people type it", () => {
    const text =
      "\uFEFF# a\r\n  # B=no\r\n \r\nexport A = 1 # c\r\n\tB=\t2\t\r\nC=\"x\r\n  y\"\r\nD=\r\nE='#$'\r\n#A=no";
    expect(load({ system: "${A}|${B}|${C}|${D}|${E}" }, { ".env": text })).toMatchObject({
      system: "1|2|x\n  y||#$",
      warnings: [],
    });
  });

  test("a .env line that may be misread is named, and its value is not", () => {
    const { warnings } = load({}, { ".env": 'M="a\nb"\n\nA: hidden\nB=hid#den\nC="hid"den"\nD=\'hidden' });
    expect(warnings.map((warning) => /\.env:(\d)/.exec(warning)[1])).toEqual(["4", "5", "6", "7"]);
    expect(warnings.join()).not.toContain("hid");
  });

  test("a folder named .env is no obstacle", () => {
    expect(load({}, { ".env/bin/python": "" }).warnings).toEqual([]);
  });

  test("a shell-style variable is pointed out", () => {
    setEnv({ TOKEN: "t" });
    const { warnings } = load({ mcpServers: { s: { command: "x", env: { T: "$TOKEN" } } } });
    expect(warnings).toEqual([expect.stringContaining("Write ${TOKEN}")]);
  });
});
